"""The time zone and the units in which a person reads what is stored in UTC and mm."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from flawline.files.lengths import MM_PER_UNIT, format_length
from flawline.types import Units

_IN_TEXT = re.compile(r"(?<![\d.])(?:(\d+(?:\.\d+)?) x )?(\d+(?:\.\d+)?(?:e[+-]\d+)?) mm(/s)?(?![\w²/])")
_INCH_COLUMNS = {"_mm": ("_in", 1 / MM_PER_UNIT["in"]), "_m": ("_ft", 1000 / MM_PER_UNIT["ft"])}


@dataclass(frozen=True)
class Presentation:
    zone: ZoneInfo | None = None  # None: this computer's
    units: Units = "mm"

    def time(self, when: str | datetime) -> datetime:
        moment = datetime.fromisoformat(when.replace("Z", "+00:00")) if isinstance(when, str) else when
        return moment.astimezone(self.zone)

    def zone_name(self, moment: datetime) -> str:
        offset = moment.isoformat()[-6:]
        name = self.zone.key if self.zone else moment.tzname()
        return "UTC" if name == "UTC" else f"{name} (UTC{offset})"

    def distance(self, length_m: float, places: int) -> str:
        value, unit = (length_m * 1000 / MM_PER_UNIT["ft"], "ft") if self.units == "inch" else (length_m, "m")
        return f"{value:,.{places}f} {unit}".replace(",", " ")

    def length(self, length_mm: float, places: int = 1) -> str:
        """Millimetres come without their unit."""
        if self.units == "inch":
            return format_length(length_mm, "in", denominator=32 if places else 16)
        return f"{round(length_mm, places):g}"

    def sentence(self, text: str) -> str:
        """With its millimetres in these units."""
        values = {float(found[2]) for found in _IN_TEXT.finditer(text)}
        # Fractions could make a defect read the same as the limit that it breaks.
        is_too_close = len(set(map(_fraction, values))) < len(values)

        def one(text_mm: str) -> str:
            return f'{float(text_mm) / MM_PER_UNIT["in"]:.3f}"' if is_too_close else _fraction(float(text_mm))

        def converted(found: re.Match[str]) -> str:
            if self.units == "mm":
                return found[0].replace(found[2], f"{float(found[2]):.0f}") if "e" in found[2] else found[0]
            if found[3]:
                return f"{float(found[2]) * 60 / MM_PER_UNIT['ft']:.0f} ft/min"
            return " x ".join(map(one, filter(None, found.groups()[:2])))

        return _IN_TEXT.sub(converted, text)

    def table(self, rows: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        """Fills `local_time` from `time`, and appends the zone's name and, for inches, each length once more."""
        titles = list(next(rows))
        times = (titles.index("time"), titles.index("local_time")) if "local_time" in titles else None
        lengths = [
            (index, title.removesuffix(ending) + new_ending, factor)
            for index, title in enumerate(titles)
            for ending, (new_ending, factor) in _INCH_COLUMNS.items()
            if self.units == "inch" and title.endswith(ending) and not title.startswith(("count_", "grade_"))
        ]
        yield *titles, *(title for _, title, _ in lengths), *(["time_zone"] if times else [])
        for row in map(list, rows):
            row += [row[index] and round(row[index] * factor, 3) for index, _, factor in lengths]
            if times:
                moment = self.time(row[times[0]])
                row[times[1]] = f"{moment:%Y-%m-%d %H:%M:%S}"
                row.append(self.zone_name(moment))
            yield row


AS_STORED = Presentation()


def _fraction(length_mm: float) -> str:
    if 0 < length_mm < MM_PER_UNIT["in"] / 32:
        return f'{length_mm / MM_PER_UNIT["in"]:.2g}"'
    return format_length(length_mm, "in", denominator=32 if length_mm < 300 else 16)
