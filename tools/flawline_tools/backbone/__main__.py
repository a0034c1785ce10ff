"""Converts the published weights."""

import hashlib
import json
from pathlib import Path

import click
import numpy as np

from flawline.files.durable import write_durably
from flawline.models.backbone import NETWORK_NAME
from flawline_tools.backbone.mobilenet import MobileNet

_WEIGHTS_SHA256 = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"


@click.command()
@click.argument("weights", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default="models/backbone")
def command(weights: Path, output: Path) -> None:
    """Build the backbone from WEIGHTS: model.safetensors of timm/mobilenetv3_large_100.ra_in1k on Hugging Face."""
    content = weights.read_bytes()
    if hashlib.sha256(content).hexdigest() != _WEIGHTS_SHA256:
        raise click.ClickException(f"{weights}: not the weights of mobilenetv3_large_100.ra_in1k. Download them again.")
    network = MobileNet(_tensors(content)).serialised()
    write_durably(output / NETWORK_NAME, network)
    click.echo(f"Wrote {output / NETWORK_NAME}, SHA-256 {hashlib.sha256(network).hexdigest()}.")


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
