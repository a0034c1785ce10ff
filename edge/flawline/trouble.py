"""What is wrong with a running station: one type for it, and one place where it stands."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

MISHAP_S = 10.0
"""How long an alarm stands for something on the line that is over at once."""

NOTICE_S = 600.0
"""The same for something that nobody at the line would see, such as a damaged record."""


@dataclass(frozen=True)
class Trouble:
    """Programs go by `code`. The sentence is for people, and nothing matches on it."""

    code: str
    sentence: str
    cause: str = ""  # tells apart troubles of one code; an alarm is announced once for each cause


class Alarms:
    """The troubles that stand now, one for each code. Any thread may raise and clear them."""

    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s = now_s
        self._lock = threading.Lock()
        self._standing: dict[str, tuple[Trouble, float]] = {}
        self._raised: dict[tuple[str, str], Trouble] = {}  # since the last `changes`, by code and cause
        self._announced: dict[tuple[str, str], Trouble] = {}

    @property
    def standing(self) -> dict[str, str]:
        """Sentences by code."""
        with self._lock:
            return self._sentences()

    def report(self, trouble: Trouble, for_s: float = math.inf) -> None:
        with self._lock:
            self._standing[trouble.code] = trouble, self._now_s() + for_s
            self._raised.pop((trouble.code, trouble.cause), None)
            self._raised[trouble.code, trouble.cause] = trouble

    def clear(self, code: str) -> None:
        with self._lock:
            self._standing.pop(code, None)

    def set(self, code: str, trouble: Trouble | None) -> None:
        """For a condition that is checked over and over."""
        if trouble:
            self.report(trouble)
        else:
            self.clear(code)

    def changes(self) -> list[tuple[Trouble, bool]]:
        """What was raised (True) and cleared (False) since the last call. One that came and went is both."""
        with self._lock:
            raised, self._raised = self._raised, {}
            news = [(trouble, True) for key, trouble in raised.items() if key not in self._announced]
            announced = {key: trouble for key, trouble in self._announced.items() if key not in raised} | raised
            standing = self._sentences()
            cleared = {trouble.code: trouble for trouble in announced.values() if trouble.code not in standing}
            self._announced = {key: trouble for key, trouble in announced.items() if trouble.code in standing}
        return news + [(trouble, False) for trouble in cleared.values()]

    def _sentences(self) -> dict[str, str]:
        now_s = self._now_s()
        return {code: trouble.sentence for code, (trouble, until_s) in self._standing.items() if now_s <= until_s}
