"""`flawline check`."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import Length, Positive

if TYPE_CHECKING:
    from flawline.hardware.contract import Result

_COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow", "mind": "yellow"}


@click.command("check")
@click.argument("station_file", metavar="STATION.yaml", type=click.Path(path_type=Path))
@click.option("--hardware", is_flag=True, help="Instead, try each device for real, with your help. Needs no profile.")
@click.option("--unattended", is_flag=True, help="With --hardware: leave out the trials that need a person.")
@click.option("--speed", type=Positive(1, 50_000), help="The fastest belt speed, in mm/s.")
@click.option("--longest-piece-mm", type=Length(1, 100_000), help="For the gate's distance.")
def command(
    station_file: Path, hardware: bool, unattended: bool, speed: float | None, longest_piece_mm: float | None
) -> None:
    """Find what would keep the station in STATION.yaml from running, and name the fix. Stop the service first."""
    from flawline.clock import Clock
    from flawline.files.settings import read_settings
    from flawline.hardware.contract import run_contract
    from flawline.hardware.wiring import open_devices
    from flawline.reports.presentation import Presentation
    from flawline.station.checks import Demands, run_checks
    from flawline.station.settings import StationSettings

    settings = read_settings(station_file, StationSettings)
    if hardware:
        click.echo("The belt should stand still, with something light in view.")
        with closing(open_devices(settings)) as devices:
            failures = _show(run_contract(devices, _AtTheTerminal(present=not unattended), Clock()))
    else:
        results, shown = run_checks(settings, Demands(speed, longest_piece_mm)), Presentation(units=settings.units)
        failures = _show(replace(result, text=shown.sentence(result.text)) for result in results)
    click.echo(f"\n{failures} to mend." if failures else "\nNothing to mend.")
    raise click.exceptions.Exit(1 if failures else 0)


class _AtTheTerminal:
    def __init__(self, present: bool) -> None:
        self._present = present

    def do(self, request: str, task: str) -> bool:
        return self._present and click.confirm(f"{request} Done? (No skips it.)")

    def sees(self, output: str, active: bool) -> bool:
        if output.startswith("gate"):
            return click.confirm(f"Is the {output} diverting now?" if active else "Is it back at rest?", default=None)
        return click.confirm(f"Is the {output} lamp {'lit' if active else 'dark'} now?", default=None)


def _show(results: Iterable["Result"]) -> int:
    failures = 0
    for result in results:
        status = click.style(f"{result.status:<8}", fg=_COLOURS[result.status], bold=True)
        click.echo(f"{status}{result.subject}: {result.text}")
        failures += result.status == "failed"
    return failures
