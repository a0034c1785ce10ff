"""Cuts a time into the minutes, hours, days, weeks, months or years of a wall clock."""

from datetime import datetime, timedelta, timezone, tzinfo
from itertools import pairwise

_MOST_BARS = 120
# A little over each period's length, so that one step from its start lands in the next.
_STEPS = {
    "minute": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(hours=26),
    "week": timedelta(days=7, hours=2),
    "month": timedelta(days=31, hours=2),
    "year": timedelta(days=367),
}


def periods(since: datetime, until: datetime, zone: tzinfo | None) -> tuple[str, list[tuple[datetime, datetime]]]:
    """The shortest step that a chart can show, and each period's start and end."""
    step = next((name for name, length in _STEPS.items() if until - since <= length * _MOST_BARS), "year")
    starts = [_start(since, step, zone)]
    while starts[-1] < until:
        landed = starts[-1].astimezone(timezone.utc) + _STEPS[step]
        following = _start(landed, step, zone)
        starts.append(following if following > starts[-1] else landed)
    return step, list(pairwise(starts))


def _start(time: datetime, step: str, zone: tzinfo | None) -> datetime:
    """With a fixed offset, so that the hour which comes twice in autumn compares and subtracts rightly."""
    local = time.astimezone(zone).replace(second=0, microsecond=0)
    if step == "hour":
        local = local.replace(minute=0)
    elif step != "minute":
        days_in = {"day": 0, "week": local.weekday(), "month": local.day - 1, "year": local.timetuple().tm_yday - 1}
        local = (local.replace(hour=0, minute=0, tzinfo=zone) - timedelta(days=days_in[step])).astimezone(zone)
    return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()))
