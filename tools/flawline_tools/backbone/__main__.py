"""Converts the published weights."""

import hashlib
import json
from pathlib import Path

import click
import numpy as np

from flawline.files.durable import write_durably
from flawline.models.backbone import DINOV2_NAME, MOBILENET_NAME
from flawline_tools.backbone.dinov2 import Dinov2
from flawline_tools.backbone.mobilenet import MobileNet

_BY_SHA256: dict[str, tuple[str, type[MobileNet | Dinov2]]] = {
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85": (MOBILENET_NAME, MobileNet),
    "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081": (DINOV2_NAME, Dinov2),
}


@click.command()
@click.argument("weights", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default="models/backbone")
def command(weights: Path, output: Path) -> None:
    """Build a backbone from WEIGHTS: model.safetensors of timm/mobilenetv3_large_100.ra_in1k or of
    timm/vit_small_patch14_dinov2.lvd142m on Hugging Face.
    """
    content = weights.read_bytes()
    if not (known := _BY_SHA256.get(hashlib.sha256(content).hexdigest())):
        raise click.ClickException(f"{weights}: not the weights of a network that --help names. Download them again.")
    name, builder = known
    network = builder(_tensors(content)).serialised()
    write_durably(output / name, network)
    click.echo(f"Wrote {output / name}, SHA-256 {hashlib.sha256(network).hexdigest()}.")


def _tensors(content: bytes) -> dict[str, np.ndarray]:
    """A safetensors file is the length of a JSON table, that table, and the values."""
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.frombuffer(
            content[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], "<f4"
        ).reshape(entry["shape"])
        for name, entry in json.loads(content[8:start]).items()
        if entry.get("dtype") == "F32"
    }


command()
