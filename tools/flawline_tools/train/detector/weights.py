"""A network's weights as they were learnt, kept in the model so that training can go on from them."""

from pathlib import Path

import torch

from flawline.errors import SettingsError
from flawline.methods.detector.cells import CLASSES
from flawline.models.card import ModelCard
from flawline.models.folder import read_model_files
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline_tools.networks.architecture import DetectorNetwork
from flawline_tools.train.detector.recipe import Shape

WEIGHTS_NAME = "weights.npz"


def pack_weights(network: DetectorNetwork) -> bytes:
    """The kernels, which are nearly all of it, at half precision."""
    state = network.state_dict()
    return pack_arrays(
        {name: (values.half() if values.dim() == 4 else values).numpy() for name, values in state.items()}
    )


def network_from(model: str | Path, classes: list[str]) -> tuple[DetectorNetwork, Shape, ModelCard]:
    """A saved detector, ready to learn `classes`; it keeps what it knows of those that it had by the same name."""
    card, payloads = read_model_files(model)
    if card.method != "detector" or WEIGHTS_NAME not in payloads:
        raise SettingsError(f"Cannot start from {model}: it was not made by `train detector`. Try --start-from lumber.")
    shape = Shape(**card.parameters["shape"])
    network = DetectorNetwork(shape, len(classes))
    state = {name: torch.from_numpy(values) for name, values in unpack_arrays(payloads[WEIGHTS_NAME]).items()}
    for name in ("head.weight", "head.bias"):
        old, new = state[name], network.state_dict()[name].clone()
        new[: CLASSES.start] = old[: CLASSES.start]
        for number, label in enumerate(classes):
            if label in card.classes:
                new[CLASSES.start + number] = old[CLASSES.start + card.classes.index(label)]
        state[name] = new
    network.load_state_dict(state)
    return network, shape, card
