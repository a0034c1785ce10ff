"""Long runs that kill, starve and overload real stations and a real broker, all on loopback."""

import importlib
import json
import tempfile
from pathlib import Path

import click


@click.group("faults")
def command() -> None:
    """Kill, starve and overload stations, and count what arrives.

    Each run starts a mosquitto of its own on loopback, prints its figures, and exits with 1 if it misses its aim.
    """


@command.command()
@click.option("--kills", default=200, type=click.IntRange(0))
@click.option("--outages", default=20, type=click.IntRange(0))
@click.option("--pieces", default=10_000, type=click.IntRange(1))
@click.option("--seed", default=0)
def kills(**options: int) -> None:
    """Kill the station and the broker at random moments."""
    _run("kills", options)


@command.command()
@click.option("--records", default=100_000, type=click.IntRange(1))
def drain(**options: int) -> None:
    """Deliver a backlog while the belt runs."""
    _run("drain", options)


@command.command()
@click.option("--stations", default=50, type=click.IntRange(1, 60))
@click.option("--pieces", default=40, type=click.IntRange(1), help="For each station.")
def fleet(**options: int) -> None:
    """Follow many stations with `flawline watch`."""
    _run("fleet", options)


@command.command()
@click.option("--stations", default=50, type=click.IntRange(1, 60))
@click.option("--kills", default=20, type=click.IntRange(0))
@click.option("--backlog", default=20_000, type=click.IntRange(5000), help="Records that wait at the last start.")
@click.option("--seed", default=0)
def watcher(**options: int) -> None:
    """Kill `flawline watch --web` while many stations deliver, and time its intake."""
    _run("watcher", options)


@command.command()
@click.option("--pieces", default=1_000_000, type=click.IntRange(1))
@click.option("--stations", default=50, type=click.IntRange(1))
@click.option("--days", default=30, type=click.IntRange(1))
def history(**options: int) -> None:
    """Time History on a large store of many stations."""
    _run("history", options)


@command.command()
@click.option("--pieces", default=100_000, type=click.IntRange(10))
@click.option("--full-size", is_flag=True, help="Real boards' size in place of small, quick pieces.")
def soak(**options: int) -> None:
    """Follow the station's memory over many pieces."""
    _run("soak", options)


def _run(name: str, options: dict[str, int]) -> None:
    from tests.soak.mosquitto import Mosquitto

    run = importlib.import_module(f"tests.soak.{name}_run").run
    with tempfile.TemporaryDirectory(prefix="flawline-faults-") as folder, Mosquitto(Path(folder)) as broker:
        figures = run(broker, Path(folder) / "state", **options)
    click.echo(json.dumps(figures, indent=1))
    raise click.exceptions.Exit(0 if figures["holds"] else 1)


if __name__ == "__main__":
    command(prog_name="python -m tests.soak")
