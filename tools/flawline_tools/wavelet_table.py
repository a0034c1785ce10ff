"""`flawline-tools wavelet-table`: the table of Xu et al. for a wavelet model on labelled pictures."""

import json
from pathlib import Path

import click


@click.command("wavelet-table")
@click.option("-m", "--model", default="steel-wavelet", help="A wavelet model: a bundled name or a folder.")
@click.option("--json", "as_json", is_flag=True, help="Print shares from 0 to 1 as JSON.")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def command(model: str, as_json: bool, data: Path) -> None:
    """Detection and false rate at each scale, before and after fusion, in per cent."""
    from flawline.cli.progress import progress_bar
    from flawline.errors import SettingsError
    from flawline.methods.wavelet.inspector import WaveletInspector
    from flawline.models.folder import load_model, read_model_files
    from flawline_tools.datasets import read_dataset
    from flawline_tools.train.wavelet.rates import Rates
    from flawline_tools.train.wavelet.reference import TREES_NAME, unpack_pairs

    inspector = load_model(model).inspector
    if not isinstance(inspector, WaveletInspector):
        raise SettingsError(f"{model} is not a wavelet model. Use `flawline-tools evaluate` for it.")
    dataset = read_dataset(data, part="val")
    click.echo(dataset.describe(), err=True)
    rates = Rates(inspector, unpack_pairs(read_model_files(model)[1][TREES_NAME]))
    with progress_bar() as progress:
        for sample in progress.track(dataset.samples, description="Segmenting"):
            rates.add(sample)
    click.echo(json.dumps(rates.shares()) if as_json else _markdown(rates.shares()))


def _markdown(shares: dict[str, dict[str, list[float]]]) -> str:
    rows = [["%", *(f"{stage} {scale}" for stage in ("raw", "fused") for scale in range(1, 5))]]
    for measure, stages in shares.items():
        digits = 2 if measure.startswith("agreement") else 1
        rows.append([measure, *(f"{100 * share:.{digits}f}" for share in stages["raw"] + stages["fused"])])
    width = max(len(row[0]) for row in rows)
    rows.insert(1, ["-" * width, *["------:"] * 8])
    return "\n".join(f"| {row[0]:{width}} | " + " | ".join(f"{cell:>7}" for cell in row[1:]) + " |" for row in rows)
