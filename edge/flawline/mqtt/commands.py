"""Checks commands from the broker, carries them out in order on a thread of their own, and words the replies."""

import logging
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pydantic import ValidationError

from flawline.errors import FlawlineError, InputError
from flawline.reporting.messages import Command, CommandMessage, ReplyMessage, time_text
from flawline.reporting.stamps import Stamper

MAX_BYTES = 4096
MAX_AGE_S = 30
MAX_A_SECOND = 20
MAX_WAITING = 100
_REMEMBERED = 2 * MAX_AGE_S * MAX_A_SECOND  # all that could still count as fresh


class CommandHandler:
    """Loading a product can take longer than the watchdog and the broker wait for the MQTT thread.

    That thread calls `hear` and `replies`. `wake` is called, from another, when a reply has become ready.
    """

    def __init__(
        self, allowed: Collection[str], stamper: Stamper, obey: Callable[[Command], None], wake: Callable[[], None]
    ) -> None:
        self._allowed, self._stamper, self._obey, self._wake = allowed, stamper, obey, wake
        self._worker = ThreadPoolExecutor(1, "commands")
        self._by_id: dict[str, Future[ReplyMessage]] = {}
        self._waiting: deque[Future[ReplyMessage]] = deque()
        self._is_closed = False
        self._refusals: list[ReplyMessage] = []
        self._heard_s: deque[float] = deque(maxlen=MAX_A_SECOND + 1)

    def hear(self, payload: bytes, retained: bool) -> None:
        """No reply to the empty message that clears a retained one, nor to more than the first over the rate."""
        now_s = self._stamper.clock.now_s()
        lately = sum(now_s - then_s < 1 for then_s in self._heard_s)
        if not payload or lately > MAX_A_SECOND or self._is_closed:
            return
        self._heard_s.append(now_s)
        asked = None
        try:
            asked = _parse(payload)
            if lately == MAX_A_SECOND:
                raise InputError(f"Over the limit of {MAX_A_SECOND} commands a second. Send fewer.")
            if len(self._waiting) >= MAX_WAITING:
                raise InputError(f"{MAX_WAITING} commands are waiting already. Wait for their replies.")
            self._waiting.append(self._start(asked, retained))
        except FlawlineError as error:
            self._refusals.append(self._reply(asked, str(error)))

    def replies(self) -> list[ReplyMessage]:
        """Those that have become ready since the last call."""
        ready, self._refusals = self._refusals, []
        while self._waiting and self._waiting[0].done():
            ready.append(reply := self._waiting.popleft().result())
            if not reply.accepted:  # it may be tried again under its id
                self._by_id.pop(reply.command_id or "", None)
        return ready

    def close(self) -> None:
        """Waits for the command in hand. Those behind it get no reply, as from a station that is offline."""
        self._is_closed = True
        self._worker.shutdown(cancel_futures=True)
        self._waiting = deque(outcome for outcome in self._waiting if not outcome.cancelled())

    def _start(self, asked: CommandMessage, retained: bool) -> Future[ReplyMessage]:
        if asked.id in self._by_id and not retained:
            return self._by_id[asked.id]
        self._check(asked, retained)
        outcome = self._worker.submit(self._carry_out, asked)
        outcome.add_done_callback(lambda _: self._wake())
        if asked.id:
            self._by_id[asked.id] = outcome
            if len(self._by_id) > _REMEMBERED:
                del self._by_id[next(iter(self._by_id))]
        return outcome

    def _carry_out(self, asked: CommandMessage) -> ReplyMessage:
        try:
            self._obey(Command(command=asked.command, name=asked.name, supplier=asked.supplier))
        except FlawlineError as error:
            return self._reply(asked, str(error))
        except Exception:  # one odd command must not end the MQTT thread, and with it the station
            logging.getLogger(__name__).exception("The command %s failed", asked.command)
            return self._reply(asked, "The station could not do that. Its log has the details.")
        return self._reply(asked, None)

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
