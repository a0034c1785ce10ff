"""Builds the real station around a simulated rig, for `demo`, `bench` and tests."""

import hashlib
import json
from pathlib import Path
from typing import Any

from flawline.files.bundled import bundled
from flawline.files.durable import write_durably
from flawline.files.yaml_text import as_typed, new_text
from flawline.hardware.settings import GateSettings, SortingGateSettings
from flawline.sim.rig import PROFILE_NAME, Rig
from flawline.station.settings import RunSettings
from flawline.station.station import Station

MATERIALS: dict[str, dict[str, Any]] = {
    "lumber": {"model": "lumber", "rules": "softwood", "cutting": {"parts": bundled("examples") / "parts.csv"}},
    "steel": {"model": "steel", "rules": "steel", "pieces": {"kind": "continuous", "length_mm": 500}},
    "pulp": {
        "model": "pulp",
        "rules": "pulp",
        "dirt": {"grammage_g_m2": 200},
        "pieces": {"kind": "continuous", "length_mm": 200},
    },
}
"""The demo's product for each drawn material."""


def demo_file(state: Path, station: str, material: str, product: dict[str, Any], **belt: Any) -> Path:
    """A station file for the page to edit. Edits last for as long as the demo is started with the same options."""
    products = {material: {"profile": PROFILE_NAME, **product}}
    values = {"station": station, "state": ".", "belt": {"travel": "encoder", **belt}, "products": products}
    options = hashlib.sha256(json.dumps(as_typed(values)).replace(str(bundled("examples")), "").encode()).hexdigest()
    comment, file = f"The demo's station, for options {options[:8]}.", state / f"demo-{material}.yaml"
    if not (file.exists() and comment.encode() in file.read_bytes()):
        write_durably(file, new_text(values, comment))
    return file


def simulated_station(
    rig: Rig,
    state: Path,
    products: dict[str, dict[str, Any]],
    gate: GateSettings | None = None,
    gates: dict[str, SortingGateSettings] | None = None,
    **settings: Any,
) -> Station:
    """`products` need no profile; `settings` are any others of a station's file. The belt starts when all is ready."""
    with_profiles = {name: {"profile": PROFILE_NAME, **product} for name, product in products.items()}
    defaults = {"station": "demo", "belt": {"travel": "encoder"}}
    checked = RunSettings.model_validate({**defaults, "state": state, "products": with_profiles, **settings})
    station = Station(checked, rig.devices, rig.clock, gate, find_profile=rig.find_profile, gates=gates)
    rig.start_belt()
    return station
