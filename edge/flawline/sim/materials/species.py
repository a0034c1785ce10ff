"""End grain of made-up woods, as a hand lens shows it: pores, rays, growth rings and pale parenchyma."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.imaging.noise import Field, smooth_noise
from flawline.types import Image

_SUBPIXEL_BITS = 3


@dataclass(frozen=True)
class Wood:
    colour: tuple[int, int, int]  # B, G, R
    pore_radius_px: float
    pore_spacing_px: float
    ray_spacing_px: float
    ray_width_px: int = 1
    ring_px: float = 400
    ring_porous: bool = False  # large pores in the early wood, small ones after
    halo: float = 1.2  # the pale sheath round a pore, in its radii
    band_spacing_px: float | None = None  # of pale bands along the rings
    pores_per_chain: int = 1
    pore_shade: float = 0.3


WOODS = {
    "drawn oak": Wood((105, 145, 180), 8, 24, 70, ray_width_px=6, ring_px=130, ring_porous=True),
    "drawn maple": Wood((160, 190, 215), 1.8, 11, 13, ring_px=170, pore_shade=0.6),
    "drawn mahogany": Wood((65, 90, 150), 4.5, 34, 9, pores_per_chain=3),
    "drawn merbau": Wood((50, 70, 105), 7, 62, 12, halo=2.5),
    "drawn rosewood": Wood((60, 60, 95), 5.5, 75, 6, band_spacing_px=20),
    "drawn meranti": Wood((110, 130, 170), 8, 42, 18, ray_width_px=2),
    "drawn eucalypt": Wood((90, 115, 165), 3.5, 19, 5, pore_shade=1.5),
}


def draw_end_grain(random: np.random.Generator, wood: Wood, side_px: int = 384) -> Image:
    """Another piece at each call, turned at random."""
    canvas_px = side_px * 3 // 2
    shape = canvas_px, canvas_px
    rows = np.arange(canvas_px, dtype=np.float32)[:, None] + 5 * smooth_noise(random, shape, (150, 120))
    season = (rows / (wood.ring_px * random.uniform(0.9, 1.1)) + random.random()) % 1
    shade = (1.05 - 0.18 * season**3 + 0.03 * smooth_noise(random, shape, (40, 40))).astype(np.float32)
    if wood.band_spacing_px:
        shade += 0.4 * ((rows + 2 * smooth_noise(random, shape, (12, 25))) % wood.band_spacing_px < 3)
    shade += 0.25 * _rays(random, wood, canvas_px)
    halos, pores = _pores(random, wood, season)
    shade = (shade + 0.35 * halos) * (1 + (wood.pore_shade - 1) * pores) + 0.04 * smooth_noise(random, shape, (2, 2))
    matrix = cv2.getRotationMatrix2D((canvas_px / 2, canvas_px / 2), random.uniform(0, 360), random.uniform(0.96, 1.04))
    matrix[:, 2] -= (canvas_px - side_px) / 2
    turned = cv2.warpAffine(shade, matrix, (side_px, side_px), borderMode=cv2.BORDER_REFLECT)
    return np.clip(turned[..., None] * np.array(wood.colour, np.float32) * random.uniform(0.85, 0.95), 0, 255).astype(
        np.uint8
    )


def _rays(random: np.random.Generator, wood: Wood, canvas_px: int) -> Field:
    rays = np.zeros((canvas_px, canvas_px), np.uint8)
    for column in np.arange(0, canvas_px, wood.ray_spacing_px):
        top, bottom = column + random.normal(0, wood.ray_spacing_px / 5) + random.normal(0, 1.5, 2)
        cv2.line(
            rays,
            (int(top), 0),
            (int(bottom), canvas_px),
            int(random.integers(140, 256)),
            wood.ray_width_px,
            cv2.LINE_AA,
        )
    return np.divide(rays, 255, dtype=np.float32)


def _pores(random: np.random.Generator, wood: Wood, season: np.ndarray) -> tuple[Field, Field]:
    halos, pores = np.zeros((2, *season.shape), np.uint8)
    steps = np.arange(0, len(season), wood.pore_spacing_px)
    places = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    places = np.clip(places + random.uniform(-0.45, 0.45, places.shape) * wood.pore_spacing_px, 0, len(season) - 1)
    for x, y in places:
        late = wood.ring_porous and season[int(y), int(x)] > 0.3
        radius = wood.pore_radius_px * random.uniform(0.75, 1.15) * (0.25 if late else 1)
        for link in range(random.integers(wood.pores_per_chain) + 1):
            for layer, half_axes in ((halos, (wood.halo, wood.halo**0.6)), (pores, (0.85, 1))):
                centre, axes = (
                    np.multiply([(x, y + 2 * link * radius), np.multiply(half_axes, radius)], 2**_SUBPIXEL_BITS)
                    .astype(int)
                    .tolist()
                )
                cv2.ellipse(layer, centre, axes, 0, 0, 360, 255, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
    return halos / np.float32(255), pores / np.float32(255)


def under_warm_dim_lamp(image: Image) -> Image:
    return cv2.transform(image, np.diag([0.55, 0.68, 0.8]))
