"""A network's weights as they were learnt, kept in the model so that training can go on from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import torch

from flawline.errors import SettingsError
from flawline.methods.detector.cells import CLASSES
from flawline.models.card import ModelCard
from flawline.models.folder import read_model_files
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline_tools.train.detector.network import DetectorNetwork
from flawline_tools.train.detector.recipe import Shape

WEIGHTS_NAME = "weights.npz"


def pack_weights(network: DetectorNetwork) -> bytes:
    """The kernels, which are nearly all of it, at half precision."""
    state = network.state_dict()
    return pack_arrays(
        {name: (values.half() if values.dim() == 4 else values).numpy() for name, values in state.items()}
    )


@dataclass(frozen=True)
class SavedDetector:
    card: ModelCard
    weights: bytes

    @classmethod
    def read(cls, model: str | Path) -> "SavedDetector":
        card, payloads = read_model_files(model)
        if card.method != "detector" or WEIGHTS_NAME not in payloads:
            raise SettingsError(
                f"Cannot start from {model}: it was not made by `train detector`. Try --start-from lumber."
            )
        if "outlined" not in card.parameters:
            click.echo(f"{model} has the network of release 0.1.0, so training starts from lumber instead.", err=True)
            return cls.read("lumber")
        return cls(card, payloads[WEIGHTS_NAME])

    @property
    def shape(self) -> Shape:
        return Shape(**self.card.parameters["shape"])

    def network(self, classes: Sequence[str]) -> DetectorNetwork:
        """Ready to learn `classes`; it keeps what it knows of those that it had by the same name."""
        network = DetectorNetwork(self.shape, len(classes))
        state = {name: torch.from_numpy(values) for name, values in unpack_arrays(self.weights).items()}
        for name in ("head.weight", "head.bias"):
            old, new = state[name], network.state_dict()[name].clone()
            new[: CLASSES.start] = old[: CLASSES.start]
            for number, label in enumerate(classes):
                if label in self.card.classes[: len(old) - CLASSES.start]:  # adapting adds classes beyond these
                    new[CLASSES.start + number] = old[CLASSES.start + self.card.classes.index(label)]
            state[name] = new
        network.load_state_dict(state)
        return network
