"""Finds the stations that are set up unlike the others."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from flawline.reporting.messages import StateMessage

_OF_A_PRODUCT = ("model_hash", "rules_hash", "parts_hash", "sensitivity")


def differences(states: Mapping[str, StateMessage]) -> dict[str, list[str]]:
    """By station, the fields in which it departs from most. Where no value has the lead, all depart.

    Versions are compared among all stations, the rest among those that run a product of one name.
    """
    groups: dict[tuple[str, str | None], dict[str, object]] = defaultdict(dict)
    for name, state in states.items():
        groups["firmware", None][name] = state.firmware
        for field in _OF_A_PRODUCT if state.model_hash else ():  # version 0.1.0 does not tell
            groups[field, state.product][name] = getattr(state, field)
    found: dict[str, list[str]] = {name: [] for name in states}
    for (field, _), values in groups.items():
        (usual, lead), *others = Counter(values.values()).most_common(2)
        is_tie = bool(others) and others[0][1] == lead
        for name, value in values.items():
            found[name] += [field] * (is_tie or value != usual)
    return found
