"""Adds the record of sound surface to a model, by showing it pictures through the station's own pipeline."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.models.card import ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.soundness.fit import SurfaceRecorder

ENOUGH_TILES = 400


def with_sound_surface(
    card: ModelCard, payloads: Mapping[str, bytes], pieces: Iterable[PieceImage]
) -> dict[str, bytes]:
    """The payloads with the record. `pieces` may hold defects, and come in random order, since not all may be read."""
    recorder = SurfaceRecorder()
    inspecting = Inspecting(replace(unsaved_model(card, payloads), check=recorder))
    for piece in pieces:
        inspect_piece(piece, inspecting)
        if recorder.tiles >= ENOUGH_TILES:
            break
    return {**payloads, **recorder.fit().pack()}
