import subprocess
import sys
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.clock import Clock
from flawline.files.durable import write_durably
from flawline.files.images import encode_image
from flawline.reporting.stamps import Stamper
from flawline.sim.materials.species import WOODS, draw_end_grain
from flawline.species.logbook import open_logbook
from flawline.species.records import add_record

ENROLLED = ("drawn oak", "drawn maple", "drawn merbau", "drawn rosewood", "drawn meranti")
STRANGER = "drawn eucalypt"


def photo(name, seed=100, side_px=256):
    return draw_end_grain(np.random.default_rng(seed), WOODS[name], side_px)


def save(path, pixels):
    write_durably(path, encode_image(pixels, ".png"))
    return path


def save_identification(state, station, found):
    with open_logbook(state, station) as logbook:
        return add_record(logbook.database, Stamper(station, Clock()), found, uuid.uuid4().hex)


def flawline(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@contextmanager
def running(*arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "flawline", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield SimpleNamespace(url=next(line.split()[-1] for line in process.stdout if "The page is at" in line))
        finally:
            process.terminate()
    assert process.returncode == 0
