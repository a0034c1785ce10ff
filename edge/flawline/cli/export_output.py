"""Where an export goes: a file, or standard output."""

import codecs
import sys
from collections.abc import Iterable
from pathlib import Path

from flawline.cli.progress import progress_bar
from flawline.files.durable import write_durably

PAGE_SUFFIXES = (".html", ".htm")


def is_page(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in PAGE_SUFFIXES


def write_export(output: Path | None, chunks: Iterable[bytes]) -> None:
    if output:
        with progress_bar() as bar:
            write_durably(output, bar.track(chunks, description=f"Writing {output.suffix}"))
    else:  # the byte order mark helps a spreadsheet, and hinders a pipe
        sys.stdout.buffer.writelines(chunk for chunk in chunks if chunk != codecs.BOM_UTF8)
