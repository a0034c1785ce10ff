from unittest.mock import patch

import numpy as np
from click.testing import CliRunner

from flawline.files.durable import write_durably
from flawline.files.images import encode_image
from flawline.imaging.noise import smooth_noise
from flawline.methods.anomaly.teaching import fitting, second_looks, training_sets
from flawline_tools.main import main


def cloth(random, height=256, width=192):
    """A twill, in a shade and a phase of its own."""
    y, x = np.indices((height, width))
    shade = (
        1 + 0.1 * np.sin((x + y) * 1.1 + random.uniform(0, 7)) + 0.03 * smooth_noise(random, (height, width), (2, 2))
    )
    return (shade[..., None] * np.array((120, 150, 170)) * random.uniform(0.9, 1.1)).clip(0, 255).astype(np.uint8)


def save_all(folder, pictures, name="{}.png"):
    for number, picture in enumerate(pictures):
        write_durably(folder / name.format(number), encode_image(picture, ".png"))
    return folder


def train(data, output, *options, pixels=6_000_000, steps=400, looks=12):
    """The real command, with fewer lessons."""
    with (
        patch.object(training_sets, "_PIXELS", pixels),
        patch.object(fitting, "_STEPS", steps),
        patch.multiple(second_looks, _AUGMENTED_LOOKS=looks, _FLAWS=looks),
    ):
        arguments = ["train", "good-only", data, "-o", output, *options]
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
