"""`make accuracy`: measures the bundled models, and fails if one has fallen below its floors."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import click
from pydantic import BaseModel, ConfigDict

from flawline.errors import FlawlineError
from flawline.files.durable import write_durably
from flawline.models.folder import bundled_models
from flawline.types import Scale
from flawline_tools.evaluation.measure import measure

_LOWER_IS_BETTER = re.compile("false_alarms|error|wrongly|disputed|as_poor|_ms$")
_SLACK = 0.02  # processors round differently, which moves a finding or two across the threshold
_FEWEST_FOR_SLACK = 10  # among fewer clear pictures, one more flagged is no rounding


class Check(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data: str
    model: str | None = None  # a bundled model, where the check has another name
    mm_per_px: float | Scale | None = None
    covered_without: list[str] = []  # classes that are labelled too unevenly to count in `covered`
    make: list[str] = []  # for a model that is not bundled: the module and arguments that make {model} from {data}
    limits: dict[str, float]  # the least of each figure, or the most where lower is better; a class's is CLASS.FIGURE


class Floors(BaseModel):
    format: Literal[1]
    checks: dict[str, Check]


@click.command()
@click.option("--update", is_flag=True, help="Set the floors a little below today's figures.")
@click.argument("floors_file", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.argument("names", nargs=-1)
def command(update: bool, floors_file: Path, data: Path, names: tuple[str, ...]) -> None:
    """Measure the models in FLOORS_FILE, or those of NAMES, on the data sets in DATA."""
    if not data.is_dir():
        raise click.ClickException(f"There is no data folder {data}, so nothing was measured. Name it with DATA=.")
    floors = Floors.model_validate_json(floors_file.read_bytes())
    problems = [
        f"{name} has no entry in {floors_file}" for name in names or bundled_models() if name not in floors.checks
    ]
    for name, check in floors.checks.items():
        if name in names or check.model in names or not names:
            problems += _run_check(name, check, data, update)
    if problems:
        raise click.ClickException("\n".join(problems))
    if update:
        write_durably(floors_file, floors.model_dump_json(indent=2, exclude_defaults=True).encode() + b"\n")
    click.echo(f"Updated {floors_file}." if update else "No model has fallen below its floors.")


def _run_check(name: str, check: Check, data: Path, update: bool) -> list[str]:
    try:
        report = _measured(name, check, data)
    except (FlawlineError, subprocess.CalledProcessError) as error:
        return [f"{name} could not be measured: {error}"]
    problems = list(report["unreadable"])
    if 2 * report["data"].get("uninspected", 0) > report["data"].get("pictures", 0):
        return [f"{name} left most pictures uninspected: {report['worst']['uninspected'][0]['caption']}"]
    values = report["figures"] | {f"{row['class']}.{key}": row[key] for row in report["classes"] for key in row}
    for figure, limit in check.limits.items():
        if (value := values.get(figure)) is None:
            problems.append(f"{name} gave no {figure}")
            continue
        if update:
            limit = check.limits[figure] = _limit_near(figure, value, report["data"])
        at_most = _is_lower_better(figure)
        line = f"{name:<20}{figure:<28}{value:.3f}   {'at most ' if at_most else 'at least'} {limit:.3f}"
        click.echo(line)
        if value > limit if at_most else value < limit:
            problems.append(f"Dropped: {' '.join(line.split())}")
    return problems


def _measured(name: str, check: Check, data: Path) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        model = str(Path(scratch) / name) if check.make else check.model or name
        if check.make:
            arguments = [argument.format(model=model, data=data) for argument in check.make]
            subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.DEVNULL)
        return measure(model, data / check.data, check.mm_per_px, curve=False, covered_without=check.covered_without)


def _is_lower_better(figure: str) -> bool:
    return "." not in figure and bool(_LOWER_IS_BETTER.search(figure))


def _limit_near(figure: str, value: float, counts: Mapping[str, int]) -> float:
    slack = _SLACK
    if figure.endswith("false_alarms") and counts["clear_pictures"] >= _FEWEST_FOR_SLACK:
        slack = max(slack, 1 / counts["clear_pictures"] + 0.001)
    return round(value + slack if _is_lower_better(figure) else value - slack, 3)


if __name__ == "__main__":
    command()
