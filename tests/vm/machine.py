"""The image that image.sh made, under qemu with no network, driven through a root shell on its second serial port."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

_PATIENCE_S = 3600  # an emulated processor is twenty times slower, and may have to share its core
# The guest's clock counts instructions, a nanosecond each, so that a slow or busy host trips none of its timeouts.
_EMULATION = {"-accel": "tcg", "-icount": "shift=0"}
_END = "command-ended-with"


class Machine:
    def __init__(self, folder):
        self._folder, self._qemu = folder, None

    def boot(self):
        boot = self._folder / "root/boot"
        self._channel, far_end = socket.socketpair()
        options = {
            **({"-accel": "kvm"} if _has_kvm() else _EMULATION),
            "-cpu": "Nehalem",
            "-m": "2048",
            "-nic": "none",
            "-display": "none",
            "-kernel": max(boot.glob("vmlinuz-*")),
            "-initrd": max(boot.glob("initrd.img-*")),
            "-append": "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
            "-drive": f"file={self._folder / 'disk.img'},format=raw,if=virtio",
            "-chardev": f"socket,id=shell,fd={far_end.fileno()}",
        }
        ports = ["-serial", f"file:{self._folder / 'console.log'}", "-serial", "chardev:shell"]
        with far_end:
            self._qemu = subprocess.Popen(
                ["qemu-system-x86_64", *(str(word) for option in options.items() for word in option), *ports],
                pass_fds=[far_end.fileno()],
            )
        self._channel.settimeout(_PATIENCE_S)
        self._lines = self._channel.makefile(errors="replace")
        assert "booted" in self._lines.readline()

    def cut_power(self):
        """What the guest has not flushed to its disk is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._lines.close()
            self._channel.close()
            self._qemu = None

    def follow(self, command):
        """Yields the lines as they come, and fails if the command does."""
        self._channel.sendall(f"( {command}\n) </dev/null 2>&1; echo {_END} $?\n".encode())
        lines = []
        for line in self._lines:
            line, has_ended, status = line.rstrip().partition(_END)
            lines.append(line)
            if has_ended:
                assert int(status) == 0, "\n".join([command, *lines])
                yield line
                return
            yield line
        raise AssertionError("The machine has stopped.")

    def run(self, command):
        return "\n".join(self.follow(command)).strip()

    def wait_for(self, command, pattern):
        deadline_s = time.monotonic() + _PATIENCE_S / 3
        while not (found := re.search(pattern, output := self.run(f"{command} || true"))):
            assert time.monotonic() < deadline_s, f"{command} never gave {pattern}:\n{output}"
            self.run("sleep 1")
        return found


def _has_kvm():
    return os.access("/dev/kvm", os.W_OK) and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
