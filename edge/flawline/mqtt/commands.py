"""Decides whether a command from the broker is carried out, and words the reply."""

from collections import deque
from collections.abc import Callable, Collection
from typing import Any

from pydantic import ValidationError

from flawline.errors import FlawlineError, InputError
from flawline.reporting.messages import Command, CommandMessage, ReplyMessage, time_text
from flawline.reporting.stamps import Stamper

MAX_BYTES = 4096
MAX_AGE_S = 30
MAX_A_SECOND = 20
_REMEMBERED = 2 * MAX_AGE_S * MAX_A_SECOND  # all that could still count as fresh


class CommandHandler:
    def __init__(self, allowed: Collection[str], stamper: Stamper, obey: Callable[[Command], None]) -> None:
        self._allowed, self._stamper, self._obey = allowed, stamper, obey
        self._replies: dict[str, ReplyMessage] = {}
        self._heard_s: deque[float] = deque(maxlen=MAX_A_SECOND + 1)

    def answer(self, payload: bytes, retained: bool) -> ReplyMessage | None:
        """Nothing for the empty message that clears a retained one, nor for more than the first over the rate."""
        now_s = self._stamper.clock.now_s()
        lately = sum(now_s - then_s < 1 for then_s in self._heard_s)
        if not payload or lately > MAX_A_SECOND:
            return None
        self._heard_s.append(now_s)
        asked = None
        try:
            asked = _parse(payload)
            if lately == MAX_A_SECOND:
                raise InputError(f"Over the limit of {MAX_A_SECOND} commands a second. Send fewer.")
            if asked.id in self._replies and not retained:
                return self._replies[asked.id]
            self._check(asked, retained)
            self._obey(Command(command=asked.command, name=asked.name, supplier=asked.supplier))
        except FlawlineError as error:
            return self._reply(asked, str(error))
        reply = self._reply(asked, None)
        if asked.id:
            self._replies[asked.id] = reply
            if len(self._replies) > _REMEMBERED:
                del self._replies[next(iter(self._replies))]
        return reply

    def _check(self, asked: CommandMessage, retained: bool) -> None:
        if retained:
            raise InputError("A retained command is ignored. Send it without the retain flag.")
        if asked.command not in self._allowed:
            raise InputError(
                f"The command {asked.command} is off. List it under mqtt.commands in the station's file, "
                "or start the demo with --commands."
            )
        now = self._stamper.clock.utc()
        if abs((now - asked.time).total_seconds()) > MAX_AGE_S:
            raise InputError(
                f"The command is stale: its time is over {MAX_AGE_S} s from the station's, {time_text(now)}. "
                "Send it again, and check both clocks."
            )

    def _reply(self, asked: CommandMessage | None, refusal: str | None) -> ReplyMessage:
        names: dict[str, Any] = {"command_id": asked.id, "command": asked.command} if asked else {}
        return ReplyMessage(accepted=refusal is None, reason=refusal, **names | self._stamper.stamp())


def _parse(payload: bytes) -> CommandMessage:
    if len(payload) > MAX_BYTES:
        raise InputError(f"The command is over the limit of {MAX_BYTES} bytes.")
    try:
        return CommandMessage.model_validate_json(payload)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{str(part)[:40]}: " for part in problem["loc"])
        example = '{"command": "lot", "name": "L-7", "time": "2027-01-02T09:00:00Z"}'
        raise InputError(
            f"{place}{problem['msg'].removeprefix('Value error, ')}. A command is like {example}"
        ) from None
