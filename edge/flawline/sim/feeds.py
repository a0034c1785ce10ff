"""What the simulated belt can carry: a drawn material, or the user's pictures."""

import importlib
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType

import numpy as np

from flawline.errors import InputError
from flawline.files.images import image_size, list_images, read_image
from flawline.imaging.compiled import flat_rows
from flawline.imaging.presence import piece_edges
from flawline.sim.belt import DARK_BELT
from flawline.sim.materials.drawing import Drawing
from flawline.sim.wear import Wear
from flawline.types import Image

_BLUE_BELT = (200, 90, 20)
_DARK_PICTURE = 70
_PICTURES_SAMPLED = 12


@dataclass(frozen=True)
class Feed:
    drawings: Iterator[Drawing]
    mm_per_px: float
    width_px: int  # of the widest drawing
    is_web: bool = False
    belt_colour: tuple[int, int, int] = DARK_BELT
    wear: Wear = field(default_factory=Wear)


def _material(name: str) -> ModuleType:
    return importlib.import_module(f"flawline.sim.materials.{name}")


def drawn_mm_per_px(material: str) -> float:
    return _material(material).MM_PER_PX


def drawn_feed(material: str, seed: int = 0, is_web: bool = False, **size_mm: float) -> Feed:
    """Endless drawings from the module of that name in `materials`."""
    draw = _material(material).draw
    random = np.random.default_rng(seed)
    first = draw(random, **size_mm)
    rest = (draw(random, **size_mm) for _ in itertools.count())
    return Feed(itertools.chain([first], rest), first.mm_per_px, first.pixels.shape[1], is_web)


def with_backs(feed: Feed, backs: Feed) -> Feed:
    return replace(
        feed, drawings=(replace(front, back=back) for front, back in zip(feed.drawings, backs.drawings, strict=False))
    )


def turned_over(feed: Feed) -> Feed:
    """Each front, and then its back."""
    return replace(feed, drawings=(face for each in feed.drawings for face in (each, each.back) if face))


def drawn_ahead(feed: Feed) -> Feed:
    """For a belt in real time, whose camera would lose frames while it waits for a drawing."""

    def drawings(drawing: Drawing | None) -> Iterator[Drawing]:
        with ThreadPoolExecutor(1, "draw") as pool:
            while drawing:
                coming = pool.submit(lambda: next(feed.drawings, None))
                yield drawing
                drawing = coming.result()

    return replace(feed, drawings=drawings(next(feed.drawings, None)))


def picture_feed(folder: Path, mm_per_px: float, repeat: bool) -> Feed:
    """Each picture as one piece, in name order."""
    paths = list_images(folder)
    if not paths:
        raise InputError(f"{folder}: holds no pictures. Give a folder with JPEG or PNG files.")
    width_px = max(image_size(path)[0] for path in paths)
    sampled = paths[:: max(len(paths) // _PICTURES_SAMPLED, 1)]
    # Black around a board is the belt that it was photographed on; a dark material needs a belt that it shows on.
    dark = min(np.median(read_image(path)[::16, ::16].max(axis=2)) for path in sampled) < _DARK_PICTURE
    drawings = (_laid_down(read_image(path), mm_per_px, dark) for path in (itertools.cycle(paths) if repeat else paths))
    return Feed(drawings, mm_per_px, width_px, belt_colour=_BLUE_BELT if dark else DARK_BELT)


def _laid_down(pixels: Image, mm_per_px: float, is_dark: bool) -> Drawing:
    """Without the black around a board, which would lie on the simulated belt like a mat."""
    edges = piece_edges(flat_rows(pixels), DARK_BELT)
    rows = np.flatnonzero(edges[:, 1])
    if is_dark or not rows.size:
        return Drawing(pixels, mm_per_px)
    span, columns = np.arange(rows[0], rows[-1] + 1), np.arange(pixels.shape[1])
    edges = edges[rows[np.searchsorted(rows, span)]]  # a black band is as wide as what follows it
    mask = np.zeros(pixels.shape[:2], bool)
    mask[span] = (columns >= edges[:, :1]) & (columns < edges[:, 1:])
    return Drawing(pixels, mm_per_px, mask=None if mask.all() else mask)
