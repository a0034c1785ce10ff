"""The time to enrol a photo and to identify one, in a usual library and in a large one."""

import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from bench.timing import Comparison, race
from flawline.sim.materials.species import WOODS, draw_end_grain
from flawline.species.identifier import Identifier
from flawline.species.library import Library


def comparisons() -> Iterator[Comparison]:
    random = np.random.default_rng(0)
    photos = [(name, name, draw_end_grain(random, wood, 512)) for name, wood in WOODS.items() for _ in range(3)]
    with tempfile.TemporaryDirectory() as folder:
        library, start_s = Library(Path(folder), create=True), time.process_time()
        library.enrol(photos)
        yield Comparison("enrol a photo of 512 x 512", (time.process_time() - start_s) * 1000 / len(photos))
        references = library.references()
    query = draw_end_grain(random, WOODS["drawn oak"], 512)
    for count in 100, 1000:
        many = [
            replace(each, photo=each.photo.model_copy(update={"species": f"species {number // 3}"}))
            for number, each in zip(range(count), itertools.cycle(references))
        ]
        runners: dict[str, Callable[[], object]] = {
            f"get ready with {count} photos": functools.partial(Identifier, many),
            f"identify 512 x 512 among {count} photos": functools.partial(Identifier(many).identify, [query]),
        }
        yield from itertools.starmap(Comparison, race(runners, rounds=3).items())
    phone = functools.partial(Identifier(references).identify, [cv2.resize(query, (8000, 6000))])
    yield from itertools.starmap(Comparison, race({"identify 48 megapixels, once decoded": phone}, rounds=3).items())
