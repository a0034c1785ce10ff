import numpy as np
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.files.durable import write_durably
from flawline.files.images import encode_image
from flawline.sim.materials.species import WOODS, draw_end_grain

ENROLLED = ("drawn oak", "drawn maple", "drawn merbau", "drawn rosewood", "drawn meranti")
STRANGER = "drawn eucalypt"


def photo(name, seed=100, side_px=256):
    return draw_end_grain(np.random.default_rng(seed), WOODS[name], side_px)


def save(path, pixels):
    write_durably(path, encode_image(pixels, ".png"))
    return path


def flawline(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
