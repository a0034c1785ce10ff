"""Saves a model as a folder, and loads one only if it is whole and computes as it did when saved."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from flawline.errors import InputError, SettingsError
from flawline.files.bundled import bundled
from flawline.files.durable import write_durably
from flawline.imaging.survey import is_mosaic
from flawline.imaging.visibility import visibility
from flawline.models.card import CARD_NAME, FORMAT, ModelCard
from flawline.models.model import Model
from flawline.models.registry import INSPECTORS, build_inspector, completed
from flawline.models.self_test import SELF_TEST_NAME, make_self_test, passes_self_test, plain_pictures
from flawline.models.soundness.cells import Cells, SeenTile
from flawline.models.soundness.check import SoundnessCheck
from flawline.models.soundness.patches import sharp_patches
from flawline.models.soundness.record import EVEN_SURFACE, SURFACE_NAME, SoundSurface
from flawline.types import Inspection

MAX_FILE_MB = 256
_REMEDY = "Copy the model's folder again, or train it again."


def bundled_models() -> list[str]:
    return sorted(card.parent.name for card in bundled("models").glob(f"*/{CARD_NAME}"))


def find_model(name: str | Path) -> Path:
    """The folder of a bundled name or of a path; a model folder of the user's own wins."""
    if (Path(name) / CARD_NAME).is_file():
        return Path(name)
    if str(name) in bundled_models():
        return bundled("models") / name
    raise SettingsError(
        f"There is no model {name}. Give a folder that holds {CARD_NAME}, or one of: {', '.join(bundled_models())}."
    )


def read_card(name: str | Path) -> ModelCard:
    return _read_card(find_model(name) / CARD_NAME)


def read_model_files(name: str | Path) -> tuple[ModelCard, dict[str, bytes]]:
    folder = find_model(name)
    card = _read_card(folder / CARD_NAME)
    payloads = {file: _read(folder / file) for file in card.payloads}
    for file, content in payloads.items():
        if hashlib.sha256(content).hexdigest() != card.payloads[file]:
            raise InputError(f"{folder / file}: damaged, or changed since the model was saved. {_REMEDY}")
    return card, payloads


def load_model(name: str | Path) -> Model:
    card, payloads = read_model_files(name)
    try:
        inspector = build_inspector(card, payloads)
        recorded = payloads.get(SURFACE_NAME)
        surface = SoundSurface.model_validate_json(recorded) if recorded else inspector.assumed_surface
        agrees = passes_self_test(inspector, card, payloads[SELF_TEST_NAME])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{name}: the model cannot be used ({error}). {_REMEDY}") from error
    if not agrees:
        raise InputError(
            f"{name}: the model fails its self-test: this machine computes other results than the one that saved it, "
            f"or {CARD_NAME} was edited. Reinstall flawline, or train the model again."
        )
    _compile_checks(surface)
    digest = hashlib.sha256(card.model_dump_json(exclude_unset=True).encode()).hexdigest()[:12]
    check = SoundnessCheck(surface, card.threshold)
    return Model(find_model(name).resolve().name, digest, completed(card, inspector), inspector, card.threshold, check)


def unsaved_model(card: ModelCard, payloads: Mapping[str, bytes]) -> Model:
    """For trainers, which choose the threshold through the station's own pipeline; soundness is not checked."""
    inspector = build_inspector(card, payloads)
    return Model("unsaved", "", completed(card, inspector), inspector, card.threshold)


def save_model(folder: Path, card: ModelCard, payloads: Mapping[str, bytes]) -> Model:
    """Add the self-test and the hashes, write the folder, and load it as a station would."""
    inspector = build_inspector(card, payloads)
    files = {**payloads, SELF_TEST_NAME: make_self_test(inspector, card)}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    card = completed(card, inspector).model_copy(update={"format": FORMAT, "payloads": hashes})
    files[CARD_NAME] = card.model_dump_json(indent=2).encode() + b"\n"
    for name, content in files.items():
        write_durably(folder / name, content)
    return load_model(folder)


def _compile_checks(surface: SoundSurface) -> None:
    """Now, and not on the first picture."""
    picture = plain_pictures()[0]
    visibility(picture)
    is_mosaic(picture)
    is_mosaic(picture[:, 1:])  # as a piece is cut from the belt
    SoundnessCheck(EVEN_SURFACE, 0.5)(SeenTile(picture, None, None), Inspection((), 0.0), 0.5)
    if surface.colours and surface.colours.is_plain:
        sharp_patches(Cells.of(SeenTile(picture, None, None), ()), 1)


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise InputError(f"{path}: over the limit of {MAX_FILE_MB} MB for a model's file. {_REMEDY}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {_REMEDY}") from error


def _read_card(path: Path) -> ModelCard:
    try:
        card = ModelCard.model_validate_json(_read(path).decode("utf-8-sig", "replace"))
    except ValidationError as error:
        problems = error.errors()
        if any(problem["loc"] == ("format",) for problem in problems):
            raise InputError(f"{path}: saved in a format that this flawline does not know. Update flawline.") from error
        place = ".".join(map(str, problems[0]["loc"]))
        raise InputError(f"{path}: {place + ': ' if place else ''}{problems[0]['msg']}. {_REMEDY}") from error
    if card.method not in INSPECTORS:
        raise InputError(f"{path}: this flawline does not know the method {card.method!r}. Update flawline.")
    return card
