"""Where a drawn board's knots, cracks, resin pockets, wane and stain lie, and how they look."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.imaging.noise import Field, ragged_radius, smooth_noise
from flawline.imaging.outlines import cropped
from flawline.types import Finding, Image, Mask

MM_PER_PX = 0.24
KNOTS = ("live_knot", "dead_knot", "missing_knot")

_SHARES = {"live_knot": 0.42, "dead_knot": 0.3, "missing_knot": 0.06, "crack": 0.1, "resin": 0.12}
_AREA_SHARES = {"wane": 0.15, "blue_stain": 0.12}  # of the boards that have other defects
_USUAL_KNOT_MM = {"live_knot": 11.0, "dead_knot": 8.0, "missing_knot": 12.0}
_GAP_PX = 15 / MM_PER_PX
_RIM_PX = 5 / MM_PER_PX
_TRIES_PER_FLAW = 60


@dataclass(frozen=True)
class Flaw:
    label: str
    x: float
    y: float
    width_px: float
    length_px: float

    def is_clear_of(self, other: "Flaw") -> bool:
        gap_across = abs(self.x - other.x) - (self.width_px + other.width_px) / 2
        gap_along = abs(self.y - other.y) - (self.length_px + other.length_px) / 2
        return max(gap_across, gap_along) > _GAP_PX


@dataclass(frozen=True, eq=False)
class _Stain:
    """Darkens the wood to `tint` (a share of B, G and R) where `cover` is 1."""

    cover: Field
    tint: tuple[float, float, float]


_Look = tuple[list[_Stain], Mask]


def plan_flaws(random: np.random.Generator, shape: tuple[int, int], count: int) -> list[Flaw]:
    """Up to `count` flaws, apart from one another and from the board's edges."""
    flaws: list[Flaw] = []
    for _ in range(count * _TRIES_PER_FLAW):
        label = str(random.choice(list(_SHARES), p=list(_SHARES.values())))
        size_px = np.array(_size_mm(random, label)) / MM_PER_PX
        room_px = shape[::-1] - size_px - 2 * _RIM_PX
        x, y = (size_px / 2 + _RIM_PX + random.random(2) * room_px).tolist()
        flaw = Flaw(label, x, y, *size_px.tolist())
        if room_px.min() > 0 and all(flaw.is_clear_of(other) for other in flaws):
            flaws.append(flaw)
        if len(flaws) == count:
            break
    return flaws


def plan_areas(random: np.random.Generator, shape: tuple[int, int], flaws: list[Flaw]) -> list[Flaw]:
    """Now and then wane, whose middle lies on an edge, or a streak of stain; neither touches another flaw."""
    areas: list[Flaw] = []
    for label, share in _AREA_SHARES.items():
        width_px, length_px = random.uniform((18, 90), (40, 260)) / MM_PER_PX
        x = shape[1] * (int(random.integers(2)) if label == "wane" else random.uniform(0.25, 0.75))
        area = Flaw(label, x, random.uniform(0.2, 0.8) * shape[0], width_px, length_px)
        fits = width_px < shape[1] / 2 and length_px < shape[0]
        if random.random() < share and fits and all(area.is_clear_of(other) for other in (*flaws, *areas)):
            areas.append(area)
    return areas


def paint(random: np.random.Generator, pixels: Image, flaw: Flaw) -> Finding:
    """Draw the flaw into `pixels`, and return the truth about it."""
    left, top = max(int(flaw.x - flaw.width_px * 0.8 - 4), 0), max(int(flaw.y - flaw.length_px * 0.8 - 4), 0)
    patch = pixels[top : int(flaw.y + flaw.length_px * 0.8 + 4), left : int(flaw.x + flaw.width_px * 0.8 + 4)]
    dy, dx = np.indices((len(patch), patch.shape[1]), np.float32)
    stains, mask = _LOOKS[flaw.label](random, flaw, dx + (left - flaw.x), dy + (top - flaw.y))
    colours = patch.astype(np.float32)
    for stain in stains:
        cover = cv2.GaussianBlur(stain.cover.astype(np.float32), (3, 3), 0.7)
        colours *= cv2.merge([1 - cover * (1 - share) for share in stain.tint])
    patch[:] = colours.clip(0, 255)
    return Finding(flaw.label, 1.0, *cropped(mask, left, top))


def _size_mm(random: np.random.Generator, label: str) -> tuple[float, float]:
    if label == "crack":
        return random.uniform(2, 4), random.uniform(35, 110)
    if label == "resin":
        return random.uniform(1.8, 3.5), random.uniform(15, 45)
    length_mm = float(np.clip(random.lognormal(np.log(_USUAL_KNOT_MM[label]), 0.5), 4, 35))
    return length_mm * random.uniform(0.75, 1), length_mm


def _knot_radius(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field, raggedness: float) -> Field:
    """0 at the knot's middle and 1 on its outline."""
    u, v = 2 * dx / flaw.width_px + random.uniform(-0.2, 0.2) * 2 * dy / flaw.length_px, 2 * dy / flaw.length_px
    return np.hypot(u, v) / ragged_radius(random, np.arctan2(v, u), raggedness)


def _end_grain(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field, radius: Field) -> list[_Stain]:
    """The branch's own rings and pith."""
    x, y = random.normal(0, 0.06, 2) * flaw.width_px
    from_pith_px = np.hypot(dx - x, (dy - y) * flaw.width_px / flaw.length_px)
    rings = np.sin(from_pith_px * random.uniform(0.8, 1.2) + 0.7 * smooth_noise(random, dx.shape, (8, 8)))
    mottle = 0.3 * rings + 0.3 * smooth_noise(random, dx.shape, (2.5, 2.5))
    pith = np.exp(-((from_pith_px / (1.5 + 0.05 * flaw.width_px)) ** 2))
    return [_Stain(mottle * _inside(radius, 0.2), (0.8, 0.8, 0.83)), _Stain(pith, (0.52, 0.5, 0.56))]


def _live_knot(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """Grown together with the wood around it, so it has no sharp edge."""
    radius = _knot_radius(random, flaw, dx, dy, 0.06)
    body = _Stain(_inside(radius, 0.45) * random.uniform(0.8, 1.1), (0.68, 0.7, 0.78))
    heart = _Stain(_inside(radius / random.uniform(0.45, 0.7), 0.6) * random.uniform(0.5, 1), (0.76, 0.74, 0.77))
    return [body, heart, *_end_grain(random, flaw, dx, dy, radius)], radius < 1


def _dead_knot(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """Darker, and ringed with bark."""
    radius = _knot_radius(random, flaw, dx, dy, 0.08)
    bark_share = 0.03 + 3.2 / flaw.width_px
    bark = np.exp(-(((radius - 1 + bark_share) / bark_share) ** 2))
    bark *= (0.95 + 0.2 * smooth_noise(random, dx.shape, (9, 9))).clip(0, 1.1)
    body = _Stain(_inside(radius, 0.1) * random.uniform(0.75, 1.15), (0.52, 0.5, 0.57))
    return [body, _Stain(bark, (0.33, 0.27, 0.28)), *_end_grain(random, flaw, dx, dy, radius)], radius < 1


def _missing_knot(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """A hole, with a little light on its wall."""
    radius = _knot_radius(random, flaw, dx, dy, 0.1) + 0.02 * smooth_noise(random, dx.shape, (4, 4))
    hole = _inside(radius, 0.08) * (0.97 + 0.02 * smooth_noise(random, dx.shape, (3, 7)) - 0.06 * radius**4)
    return [_Stain(_inside(radius / 1.1, 0.25), (0.8, 0.78, 0.8)), _Stain(hole, (0.15, 0.11, 0.11))], radius < 1


def _crack(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """A hairline that wanders with the fibres and closes at both ends."""
    along = 2 * dy[:, :1] / flaw.length_px
    path = along * random.uniform(-0.3, 0.3) * flaw.width_px + 0.8 * smooth_noise(random, along.shape, (60, 1))
    opening = np.sqrt((1 - along**2).clip(0)) * (1 + 0.2 * smooth_noise(random, along.shape, (14, 1)))
    cover = (random.uniform(0.8, 1.3) * opening + 0.5 - np.abs(dx - path)).clip(0, 1) * (4 * opening).clip(0, 1)
    return [_Stain(cover, (0.36, 0.38, 0.44))], cover > 0.25


def _resin(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """An amber lens between two rings, darkest along one side."""
    along = 2 * dy / flaw.length_px
    across = 2 * dx / flaw.width_px + random.uniform(-0.3, 0.3) * along + 0.1 * smooth_noise(random, dx.shape, (9, 4))
    radius = np.abs(across) + along**2
    amber = _inside(radius, 0.4) * (1 + 0.2 * smooth_noise(random, dx.shape, (5, 2)))
    seam = _inside(radius, 0.4) * np.exp(-(((across - random.uniform(-0.4, 0.4)) / 0.4) ** 2))
    return [_Stain(amber, (0.58, 0.74, 0.87)), _Stain(seam * random.uniform(0.5, 1), (0.6, 0.58, 0.68))], radius < 1


def _wane(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """The log's round surface, with the bark on."""
    radius = np.abs(2 * dx / flaw.width_px) + (2 * dy / flaw.length_px) ** 2
    radius += 0.04 * smooth_noise(random, dx.shape, (40, 10))
    scales = 1 + 0.09 * smooth_noise(random, dx.shape, (14, 4)) + 0.06 * smooth_noise(random, dx.shape, (4, 2))
    return [_Stain(_inside(radius, 0.04) * scales, (0.45, 0.42, 0.52))], radius < 1


def _blue_stain(random: np.random.Generator, flaw: Flaw, dx: Field, dy: Field) -> _Look:
    """Slate grey, and frayed along the fibres that the fungus follows."""
    radius = np.hypot(2 * dx / flaw.width_px, 2 * dy / flaw.length_px) + 0.09 * smooth_noise(random, dx.shape, (90, 5))
    return [_Stain(_inside(radius, 0.35), (1.0, 0.74, 0.62))], radius < 1


def _inside(radius: np.ndarray, softness: float) -> Field:
    return ((1 - radius) / softness + 0.5).clip(0, 1)


_LOOKS: dict[str, Callable[[np.random.Generator, Flaw, Field, Field], _Look]] = {
    "live_knot": _live_knot,
    "dead_knot": _dead_knot,
    "missing_knot": _missing_knot,
    "crack": _crack,
    "resin": _resin,
    "wane": _wane,
    "blue_stain": _blue_stain,
}
