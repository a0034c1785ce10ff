"""Runs drawn boards through the station on a dirty belt, with the bundled model and default settings."""

import itertools
import tempfile
from collections import Counter
from pathlib import Path

import click
import numpy as np

from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.clock import ManualClock
from flawline.reporting.messages import PieceMessage
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials import lumber
from flawline.sim.rig import Rig
from flawline.sim.wear import Wear

DIRTY = Wear(dust=0.35, chips_per_m=15, chip_mm=25, seam_mm=15, shadow_mm=10, skew_degrees=2, parallax=0.03)
_SIZE_MM = (300.0, 90.0)
_DRAWN = 40  # each comes round again at another angle, beside other dirt


@click.command()
@click.option("--pieces", default=500)
@click.option("--belt", type=(int, int, int), default=(20, 22, 20), help="Its blue, green and red.")
def main(pieces: int, belt: tuple[int, int, int]) -> None:
    random = np.random.default_rng(0)
    drawn = [lumber.draw(random, *_SIZE_MM, defect_count=int(number % 5 == 0)) for number in range(_DRAWN)]
    boards = list(itertools.islice(itertools.cycle(drawn), pieces))
    feed = Feed(iter(boards), lumber.MM_PER_PX, 0, belt_colour=belt, wear=DIRTY)
    rig = Rig(feed, [(0, 1500)], ManualClock(), Optics(size_px=(640, 480)))
    records: list[PieceMessage] = []
    alarms: list[str] = []
    with (
        tempfile.TemporaryDirectory() as state,
        simulated_station(rig, Path(state), {"pine": MATERIALS["lumber"]}, belt={}, threads=1) as station,
    ):
        station.reporter.on_stored = records.append
        station.on_alarm = lambda message, active: alarms.append(message)
        while station.step():
            pass
    clear = [record for record, board in zip(records, boards, strict=False) if not board.defects]
    errors_mm = np.abs(np.subtract([(record.length_mm, record.width_mm) for record in records], _SIZE_MM))
    click.echo(f"{pieces} pieces gave {len(records)} records and {len(alarms)} alarms. {' '.join(set(alarms))}")
    click.echo(f"Of {len(clear)} clear pieces: {dict(Counter(f'{each.verdict} {each.grade}' for each in clear))}")
    click.echo(f"Reasons: {dict(Counter(each.reason for each in clear if each.reason))}")
    click.echo(f"99% of lengths and widths are true to {np.quantile(errors_mm, 0.99, axis=0).round(2)} mm.")


if __name__ == "__main__":
    main()
