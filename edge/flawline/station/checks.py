"""Finds what would keep a station from running, without switching any output."""

import importlib.metadata
import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from flawline.calibration.profile import Profile, check_lamps, check_size, load_profile
from flawline.errors import DeviceError, SettingsError
from flawline.files.settings import suggestion
from flawline.hardware.contract import Result, Skipped, attempt
from flawline.hardware.devices import CameraControls
from flawline.hardware.frames import frame_rate
from flawline.hardware.pi_camera import import_picamera2
from flawline.hardware.pin_survey import jetson_cautions, survey_pins
from flawline.hardware.settings import CameraSettings, GateSettings, LampSettings
from flawline.hardware.streams import check_gstreamer
from flawline.hardware.wiring import build_camera
from flawline.inspection.pipeline import Inspecting
from flawline.mqtt.client import MqttClient
from flawline.species.library import Library, is_library
from flawline.station.choices import Changes, Choices
from flawline.station.gates import destination
from flawline.station.jobs import other_classes
from flawline.station.product import Product, load_product
from flawline.station.settings import ProductSettings, RunSettings, StationSettings
from flawline.tracking.background import Background
from flawline.tracking.conveyor import REACH, Conveyor
from flawline.types import Face, Verdict

_VERDICT_S = 0.3  # from a piece's end being seen to its verdict, with room for a busy Pi
_USUAL_SPEED_MM_S = 500.0
_SHORT_PIECE_MM = 300.0
_FIRST_FRAME_S = 5.0
_TIMED_FRAMES = 12
_BROKER_S = 8.0
_OF: dict[Face, str] = {"front": "", "back": "back "}


@dataclass(frozen=True)
class Demands:
    """What the station's file need not say."""

    belt_mm_s: float | None = None
    longest_piece_mm: float | None = None


def run_checks(settings: StationSettings, demands: Demands) -> Iterator[Result]:
    yield attempt("libraries", partial(_libraries, settings))
    yield attempt("state folder", partial(_state_folder, settings))
    products: list[Product] = []
    for name in settings.products:
        yield attempt(f"product {name}", partial(_product, settings, name, products))
    frames_per_s: dict[Face, float | None] = {}
    for face, (camera, lamps) in settings.cameras().items():
        times_s: list[float] = []
        profiles = [product.profile_of(face) for product in products]
        yield attempt(f"{_OF[face]}camera", partial(_camera, camera, profiles, times_s))
        frames_per_s[face] = nominal = _nominal_rate(camera, lamps)
        if len(times_s) == _TIMED_FRAMES:
            frames_per_s[face] = measured = frame_rate(times_s)
            yield attempt(f"{_OF[face]}frame rate", partial(_frame_rate, measured, nominal))
    if any(settings.pins()):
        yield attempt("pins", partial(survey_pins, settings))
        yield from (Result(subject, "mind", advice) for subject, advice in jetson_cautions(settings))
    for product in products:
        if product.pieces.kind != "triggered":
            yield attempt(f"belt speed for {product.name}", partial(_speed, settings, product, demands, frames_per_s))
        for name, gate in settings.all_gates().items():
            yield attempt(f"{name} for {product.name}", partial(check_gate, settings, gate, product, demands))
        if settings.gates:
            yield attempt(f"sorting of {product.name}", partial(check_sorting, settings, product))
    if settings.gates and len(products) == len(settings.products):
        yield attempt("grades of the gates", partial(_gate_grades, settings, products))
    yield attempt("broker", partial(check_broker, settings))
    if settings.modbus:
        from flawline.plc.server import check_listening

        yield attempt("modbus", partial(check_listening, settings.modbus))
    if settings.web.enabled:
        yield attempt("page", partial(_page, settings))


def product_in_force(settings: StationSettings, name: str) -> ProductSettings:
    """As the file has it, but for what was chosen on the page since."""
    return _changes(settings, name).applied_to(settings.products[name])


def _libraries(settings: StationSettings) -> str:
    kinds = {camera.kind for camera, _ in settings.cameras().values()}
    if "picamera" in kinds:
        import_picamera2()
    if "jetson" in kinds:
        check_gstreamer()
    names = {str(found.metadata["Name"]).lower() for found in importlib.metadata.distributions()}
    if len(opencvs := sorted(name for name in names if name.startswith("opencv-"))) > 1:
        raise DeviceError(
            f"{' and '.join(opencvs)} overwrite each other. Uninstall both, then install the headless one."
        )
    return f"numpy {np.__version__}, OpenCV {cv2.__version__}."


def _state_folder(settings: StationSettings) -> str:
    existing = next(folder for folder in (settings.state, *settings.state.parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise DeviceError(f"{settings.state} cannot be written. Run `sudo install -d -o $USER {settings.state}`.")
    free_mb = shutil.disk_usage(existing).free / 1e6
    if free_mb < settings.store.keep_free_mb:
        raise DeviceError(f"{settings.state} has only {free_mb:.0f} MB free. Make room, or move `state`.")
    return f"{settings.state}, with {free_mb / 1000:.1f} GB free."


def _changes(settings: StationSettings, name: str) -> Changes:
    return Choices.read(settings.state).settled(settings).of(name)


def _product(settings: StationSettings, name: str, loaded: list[Product]) -> str:
    in_file, chosen = settings.products[name], product_in_force(settings, name)
    if is_library(folder := Path(in_file.model)):
        check_lamps(profile := load_profile(in_file.profile), settings.lamps)
        return f"A library of {Library(folder).edition.species_count} species; profile {profile.name}."
    changes = _changes(settings, name)
    product = load_product(name, chosen, other_classes(settings, name, changes), load_profile)
    for face, (_, lamps) in settings.cameras().items():
        check_lamps(product.profile_of(face), lamps)
    loaded.append(product)
    text = (
        f"Model {product.model.name}; profile {product.profile.name} at {product.profile.mm_per_px:.4g} mm per pixel."
    )
    changed = [key for key in ("profile", "model") if getattr(chosen, key) != getattr(in_file, key)]
    return text + (f" The {' and '.join(changed)} chosen on the page replaced the file's." if changed else "")


def _camera(settings: CameraSettings, profiles: list[Profile], times_s: list[float]) -> str:
    with closing(build_camera(settings)) as camera:
        camera.open()
        if getattr(settings, "external_trigger", False):
            raise Skipped("It opens, and waits for the strobe: use --hardware.")
        frame = camera.read(_FIRST_FRAME_S if camera.live else 0)
        if frame and camera.live:
            camera.apply(profiles[0].controls if profiles else CameraControls())  # a long exposure slows it
            times_s += (
                timed.time_s for timed in islice(iter(partial(camera.read, _FIRST_FRAME_S), None), _TIMED_FRAMES)
            )
    if frame is None and not camera.live:
        raise Skipped("No picture is waiting.")
    if frame is None:
        raise DeviceError("It opens, but gives no pictures. Check its cable and power.")
    for profile in profiles:
        check_size(profile, frame.pixels)
    return f"{frame.pixels.shape[1]} x {frame.pixels.shape[0]} pixels."


def _nominal_rate(camera: CameraSettings, lamps: dict[str, LampSettings]) -> float | None:
    rate = getattr(camera, "frames_per_s", None)
    strobes = [lamp.flashes_per_s for lamp in lamps.values() if lamp.kind == "strobe"]
    return min(filter(None, (rate, *strobes))) if getattr(camera, "external_trigger", False) else rate


def _frame_rate(measured: float, asked: float | None) -> str:
    """Cameras take the nearest rate that they have, and do not say so."""
    if asked and measured < 0.9 * asked:
        raise DeviceError(
            f"The camera gives {measured:.3g} frames a second, not {asked:g}. "
            f"Choose a smaller size_px, or set `frames_per_s: {max(round(measured), 1)}`."
        )
    return f"{measured:.3g} a second, measured."


def _speed(settings: StationSettings, product: Product, demands: Demands, rates: dict[Face, float | None]) -> str:
    limits = {}
    for face, frames_per_s in rates.items():
        profile = product.profile_of(face)
        limits[f"the {_OF[face]}exposure blurs"] = profile.max_speed_mm_s
        limits[f"{_OF[face]}frames no longer overlap"] = (
            frames_per_s and REACH * profile.view().length_mm * frames_per_s
        )
    if not any(limits.values()):
        raise Skipped("Neither the exposure nor the frame rate is known.")
    limit_mm_s, cause = min((limit, cause) for cause, limit in limits.items() if limit)
    wanted_mm_s = demands.belt_mm_s or settings.belt.speed_mm_s
    if wanted_mm_s and wanted_mm_s > 1.1 * limit_mm_s:
        raise SettingsError(f"Above {limit_mm_s:.0f} mm/s {cause}. Slow the belt, or set the camera up for more.")
    return f"The camera allows {limit_mm_s:.0f} mm/s; `flawline bench` tells what the processor does."


def gate_reach(gate: GateSettings, product: Product, speed_mm_s: float, demands: Demands) -> tuple[float, float]:
    """A piece's length, and how much further the gate must stand for the verdict to come before the piece does."""
    pieces = product.pieces
    lead_mm = gate.margin_mm + speed_mm_s * (_VERDICT_S + gate.delay_ms / 1000)
    if pieces.kind != "triggered":
        lead_mm += Conveyor(pieces, Inspecting(product.model, pieces.outline), Background(product.view)).verdict_lag_mm
    stated_mm = pieces.longest_mm if "longest_mm" in pieces.model_fields_set else None
    length_mm = {
        "continuous": pieces.length_mm,
        "triggered": product.view.height_px * product.view.mm_per_px,
        "separate": demands.longest_piece_mm or stated_mm or _SHORT_PIECE_MM,
    }[pieces.kind]
    return length_mm, lead_mm


def check_gate(settings: RunSettings, gate: GateSettings, product: Product, demands: Demands) -> str:
    speed_mm_s = demands.belt_mm_s or settings.belt.speed_mm_s or product.profile.max_speed_mm_s or _USUAL_SPEED_MM_S
    length_mm, lead_mm = gate_reach(gate, product, speed_mm_s, demands)
    lead_mm += max(settings.belt.between_cameras_mm or 0, 0)
    if gate.distance_mm < length_mm + lead_mm:
        fate = "be diverted" if gate.takes_unseen else "go by"
        raise SettingsError(
            f"The gate is too near the camera: good pieces of {length_mm:.0f} mm at {speed_mm_s:.0f} mm/s would "
            f"{fate} before their verdict. Move it to {length_mm + lead_mm:.0f} mm or more, and set distance_mm."
        )
    return f"Pieces of up to {gate.distance_mm - lead_mm:.0f} mm get their verdict in time at {speed_mm_s:.0f} mm/s."


def check_sorting(settings: StationSettings, product: Product) -> str:
    """Where each kind of piece ends up. What did not pass must never share a place with what did."""
    grades = product.judge.rules.grades if product.judge.rules else ()
    kinds: dict[str, tuple[Verdict, str | None]] = {f"grade {each.name}": (each.verdict, each.name) for each in grades}
    if not grades:
        kinds["passed pieces"] = "pass", None
    if not grades or grades[-1].rules:
        kinds["rejects"] = "reject", None
    kinds["uninspected pieces"] = "uninspected", None
    places: dict[str, list[str]] = {}
    for words, kind in kinds.items():
        places.setdefault(destination(settings.all_gates(), *kind) or "the end of the belt", []).append(words)
    for place, arriving in places.items():
        if len({kinds[words][0] == "pass" for words in arriving}) > 1:
            raise SettingsError(
                f"Good and bad would mix at {place}: {', '.join(arriving)}. Add a gate for one of them."
            )
    return " ".join(f"To {place}: {', '.join(arriving)}." for place, arriving in places.items())


def _gate_grades(settings: StationSettings, products: list[Product]) -> str:
    known = [grade.name for product in products if product.judge.rules for grade in product.judge.rules.grades]
    for name, gate in settings.gates.items():
        if unknown := [grade for grade in gate.grades if grade not in known]:
            raise SettingsError(f"gates.{name}: no product has a grade {unknown[0]}. {suggestion(unknown[0], known)}")
    return "Each is in the rules."


def check_broker(settings: RunSettings) -> str:
    if settings.mqtt is None:
        raise Skipped("None is named; records stay on this station.")
    deadline_s = time.monotonic() + _BROKER_S
    # Not under the station's own id, which would throw a running station off the broker.
    with closing(MqttClient(settings.mqtt, f"flawline-check-{os.getpid()}")) as client:
        while not client.is_up and not client.trouble and time.monotonic() < deadline_s:
            client.poll(0.1)
        if not client.is_up:
            raise DeviceError(
                client.trouble.sentence
                if client.trouble
                else f"{settings.mqtt.url} does not answer. Check its address and the network."
            )
    return f"{settings.mqtt.url} accepts the connection."


def _page(settings: StationSettings) -> str:
    web = settings.web
    for path in filter(None, (web.certificate, web.key)):
        path.read_bytes()
    try:
        family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
        socket.create_server((web.host, web.port or 0), family=family).close()
    except OSError as error:
        raise DeviceError(
            f"It cannot listen on {web.host}, port {web.port} ({error.strerror}). "
            "Stop what uses the port, or change `web`."
        ) from error
    return f"It can listen on {web.host}."
