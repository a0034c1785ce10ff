# Runs the bundled models as a Pi 4 would: Bookworm's Python and the aarch64 wheels, under qemu as a Cortex-A72.
# Needs apt and Debian's archive keys, but not root. All that it fetches stays in build/arm.
ARM := build/arm

.PHONY: test-arm

test-arm: station $(ARM)/python
	$(BIN)/python -m bench.same_verdicts $(ARM)/python $(MODELS)

$(ARM)/python: tools/arm.sh pyproject.toml | station
	bash tools/arm.sh $(BIN)/python $(ARM)
