"""The registers through which a PLC gives orders. It may write them in every cycle, so only a new value acts."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from flawline.errors import FlawlineError
from flawline.plc.registers import LOT, PRODUCT, RUN, TRIGGER, CommandResult
from flawline.reporting.messages import Command, CommandName

_NAMES: dict[int, CommandName] = {TRIGGER: "trigger", PRODUCT: "product", LOT: "lot"}
_RUN: dict[int, CommandName] = {1: "resume", 2: "pause"}


class NotAllowed(Exception):
    pass


class NoSuchValue(Exception):
    pass


class Busy(Exception):
    pass


class Commands:
    """They run on a thread of their own, since a product takes seconds to load."""

    def __init__(
        self, allowed: Collection[str], products: Callable[[], Sequence[str]], obey: Callable[[Command], None]
    ) -> None:
        self.written = dict.fromkeys((RUN, TRIGGER, PRODUCT, LOT), 0)
        self._allowed, self._products, self._obey = allowed, products, obey
        self._worker = ThreadPoolExecutor(1, "plc-commands")
        self._latest: Future[CommandResult] | None = None

    @property
    def result(self) -> CommandResult:
        if self._latest is None:
            return CommandResult.NONE
        return self._latest.result() if self._latest.done() else CommandResult.BUSY

    def write(self, values: Mapping[int, int]) -> None:
        """Takes all of them or none."""
        if not values.keys() <= self.written.keys() or (values and not self._allowed):
            raise NotAllowed
        new = [
            self._command(address, value)
            for address, value in values.items()
            if value not in (0, self.written[address])
        ]
        if new and self.result == CommandResult.BUSY:
            raise Busy
        self.written |= values
        if new:
            # A trigger goes last, so that its piece belongs to the product and lot that came with it.
            self._latest = self._worker.submit(self._carry_out, sorted(new, key=lambda each: each.command == "trigger"))

    def close(self) -> None:
        self._worker.shutdown()

    def _command(self, address: int, value: int) -> Command:
        name, products = _RUN.get(value) if address == RUN else _NAMES[address], self._products()
        if name and name not in self._allowed:
            raise NotAllowed
        if name is None or (name == "product" and value > len(products)):
            raise NoSuchValue
        if name == "product":
            return Command(command=name, name=products[value - 1])
        return Command(command=name, name=str(value) if name == "lot" else None)

    def _carry_out(self, commands: Sequence[Command]) -> CommandResult:
        try:
            for command in commands:
                self._obey(command)
        except Exception as error:  # the PLC must get its answer
            logging.getLogger(__name__).warning(
                "The PLC's command was refused: %s", error, exc_info=not isinstance(error, FlawlineError)
            )
            return CommandResult.REFUSED
        return CommandResult.DONE
