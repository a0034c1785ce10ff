"""The progress bar of all long work."""

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


def progress_bar() -> Progress:
    """Draws on a terminal's standard error only, and leaves standard output to the results."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
