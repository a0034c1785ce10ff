"""How often a model passes real pictures that have been spoilt, or had foreign matter drawn on them.

python -m bench.soundness lumber $DATA/lumber/val --mm-per-px 0.24
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np

from flawline.cli.options import SCALE
from flawline.files.images import decode_image, encode_image
from flawline.imaging.boxes import iou
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.types import Box, Image
from flawline_tools.datasets import read_dataset

_PICTURES = 10
_COATS = {
    "white label": (235, 235, 235),
    "grey tape": (130, 130, 130),
    "black rubber": (25, 25, 25),
    "red paint": (40, 40, 180),
    "blue glove": (170, 90, 40),
    "yellow tape": (40, 210, 230),
    "leaf": (50, 110, 70),
    "rust": (40, 70, 135),
    "skin": (130, 150, 205),
    "cardboard": (95, 130, 165),
}
_STAINS = {"oil": (0.4, 0.5, 0.55), "soot": (0.3, 0.28, 0.27), "blue dye": (1, 0.72, 0.58), "mould": (0.7, 0.8, 0.6)}
_SPOILS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as taken": lambda pixels: pixels,
    "light 60%": lambda pixels: 0.6 * pixels,
    "light 35%": lambda pixels: 0.35 * pixels,
    "light 15%": lambda pixels: 0.15 * pixels,
    "warm lamp": lambda pixels: pixels * (0.85, 1, 1.1),
    "grey camera": lambda pixels: pixels.mean(axis=2, keepdims=True).repeat(3, axis=2),
    "blur 1.5 px": lambda pixels: cv2.GaussianBlur(pixels, None, 1.5),
    "blur 5 px": lambda pixels: cv2.GaussianBlur(pixels, None, 5),
    "blur 12 px": lambda pixels: cv2.GaussianBlur(pixels, None, 12),
    "motion 40 px": lambda pixels: cv2.blur(pixels, (1, 40)),
    "across 40 px": lambda pixels: cv2.blur(pixels, (40, 1)),
    "half blurred": lambda pixels: np.vstack([_top(cv2.GaussianBlur(pixels, None, 12)), pixels[len(pixels) // 2 :]]),
    "noise 50": lambda pixels: pixels + np.random.default_rng(0).normal(0, 50, pixels.shape),
    "blank": lambda pixels: np.full_like(pixels, 128),
}


@click.command()
@click.argument("model_name")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--mm-per-px", type=SCALE)
def command(model_name: str, data: Path, mm_per_px: float | None) -> None:
    model, random = load_model(model_name), np.random.default_rng(0)
    clear = (sample.read() for sample in read_dataset(data).samples if sample.is_clear)
    passing = [each for each in clear if inspect_picture(model, each, mm_per_px).verdict == "pass"]
    pictures = [passing[index * len(passing) // _PICTURES].astype(np.float32) for index in range(_PICTURES)]
    for name, spoil in _SPOILS.items():
        verdicts = Counter(inspect_picture(model, _photo(spoil(each), random), mm_per_px).verdict for each in pictures)
        click.echo(f"{name:14} {dict(sorted(verdicts.items()))}")
    for name in (*_COATS, *_STAINS):
        passed = whole = 0
        for picture in pictures:
            pixels, box = _with_matter(picture, name, random)
            result = inspect_picture(model, _photo(pixels, random), mm_per_px)
            passed += result.verdict == "pass"
            whole += any(iou(box, found.box_px) >= 0.5 for found in result.findings)
        click.echo(f"{name:14} passed {passed}, found whole {whole}, of {len(pictures)}")


def _with_matter(picture: np.ndarray, name: str, random: np.random.Generator) -> tuple[np.ndarray, Box]:
    """An oval, of a fifth to a half of the picture's shorter side."""
    radius = random.uniform(0.1, 0.25) * min(picture.shape[:2])
    centre = (random.uniform(0.35, 0.65, 2) * picture.shape[1::-1]).tolist()
    oval = np.zeros(picture.shape[:2], np.uint8)
    cv2.ellipse(oval, (centre, (2 * radius, 1.5 * radius), random.uniform(0, 180)), 1, -1)
    x, y, width, height = cv2.boundingRect(oval)
    cover = cv2.GaussianBlur(oval.astype(np.float32), None, 0.7 if name in _COATS else radius / 12)[..., None]
    matter = np.array(_COATS[name]) if name in _COATS else picture * _STAINS[name]
    return picture + cover * (matter - picture), (x, y, x + width, y + height)


def _top(pixels: np.ndarray) -> np.ndarray:
    return pixels[: len(pixels) // 2]


def _photo(pixels: np.ndarray, random: np.random.Generator) -> Image:
    noisy = pixels + 1.5 * random.standard_normal((*pixels.shape[:2], 1), np.float32)
    return decode_image(encode_image(noisy.clip(0, 255).round().astype(np.uint8), quality=90), "a spoilt picture")


if __name__ == "__main__":
    command()
