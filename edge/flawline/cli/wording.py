"""How verdicts, pieces and alarms look on a terminal."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flawline.reporting.messages import PieceMessage
    from flawline.reports.presentation import Presentation

_COLOURS = {"pass": "green", "reject": "red", "uninspected": "yellow"}


def verdict_word(verdict: str) -> str:
    return click.style(f"{verdict:<11}", fg=_COLOURS[verdict], bold=True)


def print_piece(piece: "PieceMessage", shown: "Presentation") -> None:
    size = f"{piece.length_mm:7.1f} x {piece.width_mm:5.1f} mm"
    if shown.units != "mm":
        size = f"{shown.sentence(' '.join(size.split())):>22}"
    grade = f"grade {piece.grade}  " if piece.grade else ""
    defects = f"{piece.defect_count:>3} defect{' ' if piece.defect_count == 1 else 's'}"
    reason = shown.sentence(piece.reason or "")
    file = f"{piece.file}  " if piece.file and piece.file not in reason else ""
    click.echo(f"{piece.seq:>5}  {verdict_word(piece.verdict)} {size}  {defects}  {file}{grade}{reason}")


def print_alarm(message: str, active: bool) -> None:
    click.echo(f"{'Alarm' if active else 'Cleared'}: {message}", err=True)
