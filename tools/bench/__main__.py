"""`make bench`: every topic in a process of its own, on one thread, each figure beside its peer."""

import importlib
import os
import subprocess
import sys

import click

from bench.timing import Comparison, peak_mb

TOPICS = (
    *("percentile", "detector", "steel", "pulp", "anomaly", "species", "cut_list", "store"),
    *("picture_sizes", "commands", "station", "page"),
)
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(TOPICS))
@click.option("--here", is_flag=True, hidden=True)
def main(topics: tuple[str, ...], here: bool) -> None:
    """Time TOPICS, or all of them. Peers that need `make peers` are left out until it has run."""
    if here:
        for comparison in importlib.import_module(f"bench.{topics[0]}").comparisons():
            click.echo(_line(comparison))
        click.echo(f"  peak memory, inputs and peers included: {peak_mb():.0f} MB\n")
        return
    failed = False
    for topic in topics or TOPICS:
        click.secho(topic, bold=True)
        command = [sys.executable, "-m", "bench", "--here", topic]
        failed |= subprocess.run(command, env=os.environ | _ONE_THREAD, check=False).returncode != 0
    sys.exit(int(failed))


def _line(comparison: Comparison) -> str:
    remarks = [comparison.remark] if comparison.remark else []
    if comparison.peer_ms:
        ratio = comparison.peer_ms / comparison.ours_ms
        remarks.append(f"{ratio:.2f} times as fast as {comparison.peer} ({comparison.peer_ms:.2f} ms)")
        if target := comparison.target_ratio:
            remarks.append(f"target {target:.3g}{'' if ratio >= target else ', MISSED'}")
    return f"  {comparison.job:<58} {comparison.ours_ms:9.2f} ms  {'; '.join(remarks)}"


if __name__ == "__main__":
    main(prog_name="python -m bench")
