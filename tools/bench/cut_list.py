"""Grading and the cut list for knotty boards, beside the same search written plainly."""

import math
import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from bench.timing import Comparison, race
from flawline.files.bundled import bundled
from flawline.grading.cut_list import Part, Saw, best_cuts
from flawline.grading.judge import Judge, JudgingSettings
from flawline.inspection.piece import Defect, Piece
from flawline.models.folder import read_model_files

_SAW = Saw(clearance_mm=5)
_BOARDS = 20
_SHARES = {"live_knot": 42, "dead_knot": 40, "resin": 10, "cracked_knot": 6, "crack": 2}


def comparisons() -> Iterator[Comparison]:
    settings = JudgingSettings(rules="softwood", cutting={"parts": bundled("examples") / "parts.csv"})
    judge = Judge(settings, read_model_files("lumber")[0].classes)
    parts, chance = judge.parts, random.Random(0)
    board = _board(chance, 4800)
    ours = partial(best_cuts, board.length_mm, board.defects, parts, _SAW)
    assert math.isclose(sum(cut.value for cut in ours().cuts), _plain_best_value(board, parts))
    times = race({"ours": ours, "peer": partial(_plain_best_value, board, parts)}, rounds=3)
    yield Comparison("cuts: 4.8 m, 96 defects, 15 parts", times["ours"], "plain dynamic programming", times["peer"])
    for length_mm in (4800, 48_000):
        elapsed_ms = race({"ours": partial(judge.preview, _board(chance, length_mm))})["ours"]
        yield Comparison(f"grade and cuts: {length_mm / 1000:g} m, {length_mm // 50} defects", elapsed_ms)
    yield _scarce(chance, parts, 96, "the example's 15 parts, 96 defects")
    lengths = [chance.randrange(100, 500) for _ in parts]
    alike = [Part(str(length), length, length * chance.uniform(0.97, 1.03)) for length in lengths]
    yield _scarce(chance, alike, 0, "15 short parts of like value, clear wood")
    many = [replace(part, length_mm=part.length_mm + 7 * step) for part in parts for step in range(10)]
    yield _scarce(chance, many, 96, "150 parts, 96 defects")


def _scarce(chance: random.Random, parts: Sequence[Part], defect_count: int, title: str) -> Comparison:
    """The hard case: the end of an order, when only one to three of each part are still wanted."""
    runs = {}
    for number in range(_BOARDS):
        wanted = [replace(part, quantity=chance.randint(1, 3)) for part in parts]
        runs[str(number)] = partial(best_cuts, 4800, _board(chance, 4800).defects[:defect_count], wanted, _SAW)
    times, proven = race(runs, rounds=1).values(), sum(run().proven_best for run in runs.values())
    remark = f"worst {max(times):.1f} ms; {proven} of {_BOARDS} proven best"
    return Comparison(f"1 to 3 each of {title}", statistics.median(times), remark=remark)


def _board(chance: random.Random, length_mm: int) -> Piece:
    defects = []
    for label in chance.choices(list(_SHARES), list(_SHARES.values()), k=length_mm // 50):
        size, along, across = chance.lognormvariate(2.5, 0.45), chance.uniform(0, length_mm), chance.uniform(15, 135)
        extent = along - size / 2, along + size / 2, across - size / 2, across + size / 2
        defects.append(Defect(label, 1, along, across, size, size, size**2, *extent))
    return Piece("board", 0, 0, length_mm, 150, length_mm * 150e-6, 1, tuple(defects))


def _plain_best_value(board: Piece, parts: Sequence[Part]) -> float:
    """The textbook's recurrence in Python. It knows no quantities."""
    last = int(board.length_mm - _SAW.end_trim_mm)
    barring = [[d for d in board.defects if d.length_mm > part.tolerated_mm.get(d.label, -1)] for part in parts]
    worth = [0.0] * (last + 100)
    for start in range(last, int(_SAW.end_trim_mm) - 1, -1):
        worth[start] = worth[start + 1]
        for part, defects in zip(parts, barring, strict=True):
            end, gap = start + part.length_mm, _SAW.clearance_mm
            if end <= last and not any(d.start_mm - gap < end and start < d.end_mm + gap for d in defects):
                worth[start] = max(worth[start], part.value + worth[math.ceil(end + _SAW.kerf_mm)])
    return worth[int(_SAW.end_trim_mm)]
