# Boots Debian with the installed service under qemu. Needs root, debootstrap and qemu-system-x86; all stays in build/vm.
VM := build/vm

.PHONY: test-vm

test-vm: install
	bash tests/vm/image.sh $(VM)
	VM=$(VM) $(BIN)/pytest -v -x -rP --tb=short -p no:cacheprovider tests/vm/trials.py
