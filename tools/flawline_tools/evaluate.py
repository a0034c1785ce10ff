"""`flawline-tools evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flawline.cli.options import PixelSize, Positive

if TYPE_CHECKING:
    from flawline.types import Scale


@click.command("evaluate")
@click.option("-m", "--model", "model_name", required=True, help="A bundled model, or a model's or library's folder.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="evaluation.html",
    help="The report; its figures go beside it as .json.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, in place of the summary.")
@click.option("--mm-per-px", type=PixelSize(), help="The scale of the pictures; gives the figures that need sizes.")
@click.option("--threshold", type=Positive(0.001, 0.999), help="Try this in place of the model's own.")
@click.option(
    "--covered-without", multiple=True, metavar="CLASS", help="Leave a class out of `covered`. May be given again."
)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def command(
    model_name: str,
    output: Path,
    as_json: bool,
    mm_per_px: "Scale | None",
    threshold: float | None,
    covered_without: tuple[str, ...],
    data: Path,
) -> None:
    """Measure a model on DATA: labelled pictures that it was not trained on. Of a data set in parts, val is read.

    Example: flawline-tools evaluate -m lumber --mm-per-px 0.24 -o report.html my-boards/
    """
    from flawline_tools.evaluation.measure import measure
    from flawline_tools.evaluation.report import report_paths, summary_lines, write_report

    page, figures = report_paths(output)
    report = measure(model_name, data, mm_per_px, threshold, sheet_beside=page, covered_without=covered_without)
    write_report(report, page, figures)
    click.echo(json.dumps(report) if as_json else "\n".join([*summary_lines(report), f"Wrote {page} and {figures}."]))
    for problem in report["unreadable"]:
        click.echo(f"Error: {click.format_filename(problem)}", err=True)
    if report["unreadable"]:
        raise click.exceptions.Exit(1)
