"""Which of a series' sequence numbers have not come."""

import bisect
from dataclasses import dataclass, field

MAX_GAPS_A_SERIES = 1000


@dataclass
class SequenceTracker:
    """Which sequence numbers have come since the first."""

    highest: int | None = None
    gaps: list[tuple[int, int]] = field(default_factory=list)  # first and last missing
    forgotten: int = 0  # missing in gaps that are no longer listed

    @property
    def missing(self) -> int:
        return self.forgotten + sum(last - first + 1 for first, last in self.gaps)

    def expect(self, seq: int) -> None:
        """All up to `seq` should have come by now."""
        if self.highest is not None and seq > self.highest:
            self.gaps.append((self.highest + 1, seq))
            if len(self.gaps) > MAX_GAPS_A_SERIES:
                first, last = self.gaps.pop(0)
                self.forgotten += last - first + 1
        self.highest = seq if self.highest is None else max(seq, self.highest)

    def arrive(self, seq: int) -> bool:
        """False for one that was sent again."""
        self.expect(seq - 1)
        if seq - 1 == self.highest:
            self.highest = seq
            return True
        at = bisect.bisect(self.gaps, seq, key=lambda gap: gap[0]) - 1
        if at < 0 or self.gaps[at][1] < seq:
            return False
        first, last = self.gaps[at]
        self.gaps[at : at + 1] = [gap for gap in ((first, seq - 1), (seq + 1, last)) if gap[0] <= gap[1]]
        return True
