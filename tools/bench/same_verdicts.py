"""Inspects the same drawn pictures with this Python and with another, such as an emulated Pi's, and compares."""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from flawline.files.bundled import bundled
from flawline.files.images import encode_image
from flawline.models.card import CARD_NAME
from flawline.sim.feeds import drawn_feed

_DRAWINGS, _PICTURES, _SIDE_PX = 8, 12, 512
_SCORE_TOLERANCE = 0.02
_DESCRIBE = (
    "import platform, numpy, cv2; print(platform.machine(), 'numpy', numpy.__version__, 'OpenCV', cv2.__version__)"
)


@click.command()
@click.argument("other_python")
@click.argument("models", nargs=-1)
def main(other_python: str, models: tuple[str, ...]) -> None:
    subprocess.run([other_python, "-c", _DESCRIBE], check=True)
    names = models or sorted(card.parent.name for card in bundled("models").glob(f"*/{CARD_NAME}"))
    agreed = [_compare(name, other_python) for name in names]
    sys.exit(0 if agreed and all(agreed) else 1)


def _compare(model: str, other_python: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        mm_per_px = _draw(model.split("-")[0], Path(folder))
        arguments = ["-m", "flawline", "inspect", "-m", model, "--json", "--threads", "1"]
        arguments += ["--mm-per-px", str(mm_per_px), folder]
        pairs = list(zip(_results([sys.executable, *arguments]), _results([other_python, *arguments]), strict=True))
    same = sum(_essence(here) == _essence(there) for here, there in pairs)
    rejected = sum(here["verdict"] == "reject" for here, _ in pairs)
    apart = max(abs(here["score"] - there["score"]) for here, there in pairs)
    click.echo(
        f"{model}: same verdict and defects on {same} of {len(pairs)} pictures ({rejected} rejected); "
        f"scores differ by {apart:.4f} at most"
    )
    return same == len(pairs) and rejected > 0 and apart <= _SCORE_TOLERANCE


def _draw(material: str, folder: Path) -> float:
    """Cuts that show a defect and cuts that show none, half and half as far as there are both."""
    feed = drawn_feed(material)
    cuts: dict[bool, list[Any]] = {True: [], False: []}
    for drawing in itertools.islice(feed.drawings, _DRAWINGS):
        for top in range(0, max(len(drawing.pixels) - _SIDE_PX, 1), _SIDE_PX):
            boxes = (defect.box_px for defect in drawing.defects)
            is_flawed = any(box[1] < top + _SIDE_PX and box[3] > top for box in boxes)
            cuts[is_flawed].append(drawing.pixels[top : top + _SIDE_PX])
    for number, pixels in enumerate((cuts[False][: _PICTURES // 2] + cuts[True])[:_PICTURES]):
        (folder / f"{number:02}.png").write_bytes(encode_image(pixels, ".png"))
    return feed.mm_per_px


def _results(command: list[str]) -> list[dict[str, Any]]:
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def _essence(result: dict[str, Any]) -> tuple[str, list[str]]:
    return result["verdict"], sorted(defect["class"] for defect in result["defects"])


if __name__ == "__main__":
    main()
