"""Measures sound surface: whatever a model leaves unreported in pictures of its own material."""

from collections.abc import Sequence

import numpy as np

from flawline.imaging.colour_cells import dominant_colour
from flawline.imaging.survey import PATCH_PX, Survey, survey
from flawline.models.soundness.cells import Cells, SeenTile
from flawline.models.soundness.judgeability import DIRECTIONLESS, LEAST_PIGMENT, evenness
from flawline.models.soundness.patches import sharp_patches
from flawline.models.soundness.record import DIRECTIONS, Colours, Judgeable, Material, SoundSurface, Span
from flawline.models.soundness.unknown import PER_PATCH_CELL, ColourMap
from flawline.types import Floats, Inspection

_RARE_PERCENT = 2  # of tiles, at each end; they may be faulty themselves
_LEAST_RADII = np.array([0.25, 0.12, 0.08], np.float32)  # what lamps and compression do to any surface
_STRAY_CELLS = 12  # of a tile; small marks are often left unreported
_USUAL_PERCENT, _MARGIN = 95, 1.25
_LEAST_SOUND_CELLS = 4 * _STRAY_CELLS
_DIMMEST_SHARE = 0.45
_NOISIEST_RATIO, _ALWAYS_QUIET = 2, 0.07
_SOFTEST_SHARE, _ALWAYS_SHARP = 0.3, 0.0045
_USUAL_DETAIL = 0, 0.0027  # a little above what noise and compression leave in a blurred picture
_SMEARED_SHARE, _ALWAYS_TEXTURED = 0.7, 0.0025
_ISOTROPY_MARGIN, _ALWAYS_ISOTROPIC = 0.07, 0.35
_PATCHY_SHARE, _ALWAYS_EVEN = 0.6, 0.25
_TILES_FOR_PLAIN, _MOST_PATCHY = 40, 0.01
_LEAST_ROOM = 1.25


class SurfaceRecorder:
    """A `TileCheck` that changes nothing, and remembers the tiles."""

    def __init__(self) -> None:
        self._surveys: list[Survey] = []
        self._cells: list[Cells] = []

    @property
    def tiles(self) -> int:
        return len(self._surveys)

    def __call__(self, tile: SeenTile, result: Inspection, threshold: float) -> Inspection:
        if min(tile.image.shape[:2]) >= PATCH_PX:
            self._surveys.append(survey(tile.image))
            self._cells.append(Cells.of(tile, result.findings))
        return result

    def fit(self) -> SoundSurface:
        """Every limit lies well beyond nearly all of the tiles, since a station meets other lamps, lenses and stock."""
        if not self._surveys:
            return SoundSurface()
        judgeable = _judgeable(self._surveys)
        sound = [cells for cells in self._cells if np.count_nonzero(cells.unexplained) >= _LEAST_SOUND_CELLS]
        if not sound:
            return SoundSurface(tiles=self.tiles, judgeable=judgeable)
        colours = _colours(sound)
        maps = [ColourMap(cells, colours) for cells in self._cells]
        material = Material(
            warmth=_span([each.dominant[1] for each in maps]),
            greenness=_span([each.dominant[2] for each in maps]),
            coherence=_span([each.coherence for each in self._surveys]),
            pigment=_span([each.pigment() for each in maps]),
        )
        patchy = np.mean([bool(sharp_patches(cells, colours.least_evidence / PER_PATCH_CELL)) for cells in sound])
        is_plain = len(sound) >= _TILES_FOR_PLAIN and patchy <= _MOST_PATCHY and material.pigment[1] < LEAST_PIGMENT
        colours = colours.model_copy(update={"is_plain": bool(is_plain)})
        return SoundSurface(tiles=self.tiles, judgeable=judgeable, colours=colours, material=material)


def _judgeable(surveys: Sequence[Survey]) -> Judgeable:
    """A surface that is plainer than the default limits allow lowers them."""
    default = Judgeable()
    detail = np.percentile([each.detail for each in surveys], _RARE_PERCENT, axis=0)
    structures = [each.structure if each.coherence < DIRECTIONLESS else (1, 1) for each in surveys]
    structure = np.percentile(structures, _RARE_PERCENT, axis=0)
    isotropy = _span([each.weak_detail / max(each.detail[1], 1e-6) for each in surveys])[0]
    limits = {
        "least_weak_detail": min(_SMEARED_SHARE * _span([each.weak_detail for each in surveys])[0], _ALWAYS_TEXTURED),
        "least_isotropy": np.clip(isotropy - _ISOTROPY_MARGIN, 0, _ALWAYS_ISOTROPIC),
        "least_evenness": min(_PATCHY_SHARE * _span([evenness(each) for each in surveys])[0], _ALWAYS_EVEN),
        "least_level": min(_DIMMEST_SHARE * _span([each.level for each in surveys])[0], default.least_level),
        "most_noise": max(_NOISIEST_RATIO * _span([each.noise for each in surveys])[1], _ALWAYS_QUIET),
        "least_detail": np.clip(_SOFTEST_SHARE * detail, _if_borne(_USUAL_DETAIL, detail), _ALWAYS_SHARP),
        "least_structure": np.clip(
            _SOFTEST_SHARE * structure, _if_borne(default.least_structure, structure), default.least_structure
        ),
    }
    return Judgeable.model_validate({name: _rounded(values) for name, values in limits.items()})


def _if_borne(limits: Sequence[float], lowest: np.ndarray) -> np.ndarray:
    """Each limit that sound surface stays well above, and 0 for the others."""
    return np.where(lowest >= _LEAST_ROOM * np.array(limits), limits, 0)


def _colours(sound: Sequence[Cells]) -> Colours:
    """Medians give the radii, which the station's own search for the dominant colour needs; that gives the reaches."""
    samples = [cells.colours[:, cells.unexplained] for cells in sound]
    medians = np.array([np.median(each, axis=1, keepdims=True) for each in samples])
    strays = [_strays(np.abs(each - median)) for each, median in zip(samples, medians, strict=True)]
    usual = np.median(medians, axis=0)[:, 0]
    radii = np.maximum(np.percentile(strays, 75, axis=0), _LEAST_RADII).astype(np.float32)
    strays = [
        _strays(DIRECTIONS / radii @ (each - dominant_colour(cells.colours, cells.unexplained, radii, usual)[:, None]))
        for each, cells in zip(samples, sound, strict=True)
    ]
    least = np.linalg.norm(DIRECTIONS * _LEAST_RADII / radii, axis=1)
    reaches = np.maximum(_MARGIN * np.percentile(strays, _USUAL_PERCENT, axis=0), least)
    colours = Colours.model_validate({"usual": _rounded(usual), "radii": _rounded(radii), "reaches": _rounded(reaches)})
    # A small feature that most sound pieces have, such as a hole, is among the strays and must still pass.
    floor = colours.least_evidence
    strongest = [
        max((region.evidence for region in ColourMap(c, colours).regions(floor / 2)), default=0) for c in sound
    ]
    return colours.model_copy(update={"least_evidence": round(max(2 * np.percentile(strongest, 90).item(), floor), 1)})


def _strays(distances: Floats) -> Floats:
    """The highest value of each row, but for a few."""
    return np.partition(distances, -_STRAY_CELLS, axis=1)[:, -_STRAY_CELLS].copy()


def _span(values: Sequence[float] | Floats) -> Span:
    low, high = _rounded(np.percentile(values, [_RARE_PERCENT, 100 - _RARE_PERCENT]))
    return low, high


def _rounded(values: object) -> list[float]:
    return np.round(np.asarray(values, float), 5).tolist()
