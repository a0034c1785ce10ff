"""Gives a taught model its record of sound surface, without the part that would reject its own good pieces."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.inspection.recording import with_sound_surface
from flawline.methods.anomaly.teaching.pictures import GoodPicture
from flawline.models.card import ModelCard
from flawline.models.folder import unsaved_model
from flawline.models.soundness.check import SoundnessCheck
from flawline.models.soundness.record import SURFACE_NAME, SoundSurface
from flawline.models.soundness.unknown import LABEL as UNKNOWN

_PICTURES_RECORDED, _PICTURES_CHECKED, _PIXELS_CHECKED = 100, 500, 100_000_000
_ODD_PICTURES = 1  # so many may hold a real flaw


def with_fitting_surface(
    card: ModelCard, payloads: Mapping[str, bytes], samples: Sequence[GoodPicture]
) -> dict[str, bytes]:
    """The check of colours takes a picture to be mostly of one. Where good ones are not, the heads must judge alone."""
    card = card.model_copy(update={"parameters": card.parameters | {"has_second_look": False}})  # only to save time
    recorded = with_sound_surface(card, payloads, (each.read() for each in samples[:_PICTURES_RECORDED]))
    if card.parameters["grey"]:  # then nothing else would see a coloured patch
        return recorded
    surface = SoundSurface.model_validate_json(recorded[SURFACE_NAME])
    inspecting = Inspecting(replace(unsaved_model(card, payloads), check=SoundnessCheck(surface, card.threshold)))
    flagged = pixels = 0
    for sample in samples[:_PICTURES_CHECKED]:
        piece = sample.read()
        flagged += any(found.label == UNKNOWN for found in inspect_piece(piece, inspecting).findings)
        if flagged > _ODD_PICTURES:
            return recorded | surface.model_copy(update={"colours": None}).pack()
        if (pixels := pixels + piece.pixels.shape[0] * piece.pixels.shape[1]) > _PIXELS_CHECKED:
            break
    return recorded
