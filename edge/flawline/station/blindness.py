"""Notices a station that runs on and sees nothing, which a dashboard would take for a shift without rejects."""

from flawline.grading.judgement import Judgement

PIECES_IN_A_ROW = 3  # fewer are a mishap, such as a stop or a dropped frame


class Blindness:
    def __init__(self) -> None:
        self._unseen_in_a_row = 0
        self._reason: str | None = None

    def note(self, judgement: Judgement) -> None:
        self._reason = judgement.reason
        self._unseen_in_a_row = self._unseen_in_a_row + 1 if judgement.verdict == "uninspected" else 0

    def problems(self) -> dict[str, str]:
        if self._unseen_in_a_row < PIECES_IN_A_ROW:
            return {}
        return {"blind": f"Piece after piece is uninspected: {self._reason}."}
