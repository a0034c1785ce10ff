"""Options that several commands share."""

import math
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from flawline.types import Scale


class Positive(click.FloatRange):
    """A number above zero; click's own range lets `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            float(value)
        except ValueError:
            self.fail(f"{value} is not a number. Write digits and a decimal point, with no unit.", param, ctx)
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


class Length(click.ParamType):
    """Millimetres, from a length in any unit."""

    name = "LENGTH"

    def __init__(self, least_mm: float, most_mm: float) -> None:
        self._range_mm = least_mm, most_mm

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from flawline.files.lengths import UnreadableNumber, parse_length

        try:
            return parse_length(value, "mm", *self._range_mm) if isinstance(value, str) else value
        except UnreadableNumber as error:
            self.fail(f"{value} {error}.", param, ctx)


SCALE = Positive(0.001, 100)


class PixelSize(click.ParamType):
    """One scale, or two for pixels that are not square."""

    name = "X|ACROSS,ALONG"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> "Scale":
        from flawline.types import Scale

        sides = str(value).split(",")
        if len(sides) > 2 or (len(sides) == 2 and "." not in value):
            self.fail(
                f"{value} is unclear. Write a decimal point: 0.24, or 0.27,0.69 for across and along.", param, ctx
            )
        return Scale(*(SCALE.convert(side, param, ctx) for side in (sides[0], sides[-1])))


THREADS = click.IntRange(1, 64)
