"""Options that several commands share."""

import math
from typing import Any

import click


class Positive(click.FloatRange):
    """A number above zero; click's own range lets `nan` through."""

    def __init__(self, least: float, most: float) -> None:
        super().__init__(least, most)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            float(value)
        except ValueError:
            self.fail(f"{value} is not a number. Write digits and a decimal point, with no unit.", param, ctx)
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


SCALE = Positive(0.001, 100)
THREADS = click.IntRange(1, 64)
