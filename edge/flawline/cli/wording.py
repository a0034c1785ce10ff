"""How verdicts look on a terminal."""

import click

_COLOURS = {"pass": "green", "reject": "red", "uninspected": "yellow"}


def verdict_word(verdict: str) -> str:
    return click.style(f"{verdict:<11}", fg=_COLOURS[verdict], bold=True)
