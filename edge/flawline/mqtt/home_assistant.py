"""Discovery messages, by which a station appears in Home Assistant as one device."""

import json
from collections.abc import Collection, Iterator
from typing import Any, get_args

from flawline.reporting.messages import ROOT_TOPIC, CommandName, Condition

BIRTH_TOPIC = "homeassistant/status"
_BUTTONS: tuple[CommandName, ...] = ("pause", "resume", "trigger")
_COUNT = {"state_class": "total_increasing"}
_MEASURE = {"state_class": "measurement"}
_DIAGNOSTIC = {"entity_category": "diagnostic"}
_RATE = """{% set all = value_json.passed + value_json.rejected + value_json.uninspected %}\
{{ (100 * value_json.COUNT / all) | round(1) if all else None }}"""
_PERCENT = _MEASURE | {"unit_of_measurement": "%"}

_SENSORS: dict[str, tuple[str, dict[str, Any]]] = {
    "state": ("State", {"device_class": "enum", "options": get_args(Condition)}),
    "passed": ("Passed", _COUNT),
    "rejected": ("Rejected", _COUNT),
    "uninspected": ("Uninspected", _COUNT),
    "reject_rate": ("Reject rate", _PERCENT | {"value_template": _RATE.replace("COUNT", "rejected")}),
    "uninspected_rate": ("Uninspected rate", _PERCENT | {"value_template": _RATE.replace("COUNT", "uninspected")}),
    "product": ("Product", {}),
    "lot": ("Lot", {}),
    "belt_mm_s": ("Belt speed", _MEASURE | {"unit_of_measurement": "mm/s"}),
    "backlog": ("Backlog", _MEASURE | _DIAGNOSTIC),
    "temperature_c": (
        "Temperature",
        _MEASURE | _DIAGNOSTIC | {"device_class": "temperature", "unit_of_measurement": "°C"},
    ),
    "verdict": ("Last verdict", {"state_topic": "~/piece"}),
    "grade": ("Last grade", {"state_topic": "~/piece"}),
}
_ALARM = {
    "name": "Alarm",
    "device_class": "problem",
    "state_topic": "~/state",
    "value_template": "{{ 'ON' if value_json.alarms else 'OFF' }}",
    "json_attributes_topic": "~/state",
    "json_attributes_template": "{{ value_json.alarms | tojson }}",
}


def discovery(station: str, firmware: str, commands: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Topics and payloads, to be retained. An empty payload removes the button of a command that is now off."""
    shared = {
        "~": f"{ROOT_TOPIC}/{station}",
        "availability_topic": "~/availability",
        "device": {
            "identifiers": [f"flawline_{station}"],
            "name": station,
            "model": "flawline",
            "sw_version": firmware,
        },
    }
    for component, key, own in _entities(commands):
        config = own and json.dumps(shared | {"unique_id": f"flawline_{station}_{key}"} | own)
        yield f"homeassistant/{component}/{station}/flawline_{key}/config", (config or "").encode()


def _entities(commands: Collection[str]) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    for key, (name, own) in _SENSORS.items():
        yield (
            "sensor",
            key,
            {"name": name, "state_topic": "~/state", "value_template": f"{{{{ value_json.{key} }}}}"} | own,
        )
    yield "binary_sensor", "alarm", _ALARM
    yield "image", "defect", {"name": "Last defect", "image_topic": "~/image/#", "content_type": "image/jpeg"}
    for command in _BUTTONS:
        template = json.dumps({"command": command, "time": "{{ utcnow().isoformat() }}"})
        button = {"name": command.capitalize(), "command_topic": "~/cmd", "command_template": template}
        yield "button", command, button if command in commands else None
