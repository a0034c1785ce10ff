"""The background job that teaches a good-only model from stored pieces."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.files.images import encode_image
from flawline.store.store import Store
from flawline.web.background_job import serve
from flawline.web.stretches import stretches

TRAINING_NAME = "lesson.json"
_SCRATCH = ".training-"
_PICTURE_ROWS = 16_384
_FALSE_REJECTS_PERCENT = 3  # of pieces; the trainer counts pictures, and a long piece gives several


class TrainingJob(BaseModel):
    """Kept beside the model, so that a comparison can tell which pieces the model already knows."""

    format: Literal[1] = 1
    state: Path
    folder: Path
    piece_ids: list[str]


def teach(training: TrainingJob) -> Iterator[dict[str, Any]]:
    store, scales = Store(training.state), set()
    for left_by_a_power_cut in training.state.glob(f"{_SCRATCH}*"):
        shutil.rmtree(left_by_a_power_cut, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=training.state) as scratch:
        pictures, model = Path(scratch, "good"), Path(scratch, training.folder.name)
        pictures.mkdir()
        for done, stored in enumerate(filter(None, map(store.piece, training.piece_ids))):
            yield {"doing": f"Collecting piece {done + 1} of {len(training.piece_ids)}"}
            for number, stretch in enumerate(stretches(stored.piece, _PICTURE_ROWS)):
                picture = encode_image(stretch.pixels, quality=95)
                write_durably(pictures / f"piece{stored.record.seq}_{number}.jpg", picture)
                scales.add(stretch.mm_per_px)
        if not scales or max(scales) > 1.01 * min(scales):
            raise InputError("These pieces have no pictures, or not all at one scale. Run good pieces again.")
        yield {"doing": "Learning what good looks like"}
        pictures_a_piece = max(len(list(pictures.iterdir())) / len(training.piece_ids), 1)
        summary = _train(pictures, model, max(scales), _FALSE_REJECTS_PERCENT / pictures_a_piece)
        write_durably(model / TRAINING_NAME, training.model_dump_json().encode())
        training.folder.parent.mkdir(exist_ok=True)
        model.rename(training.folder)
    yield {"model": training.folder.name, "summary": summary}


def _train(pictures: Path, model: Path, mm_per_px: float, false_rejects_percent: float) -> str:
    """The trainer's own account, which says how far so few pieces can be trusted."""
    arguments = ["train", "good-only", pictures.name, "-o", f"./{model.name}", "--mm-per-px", repr(mm_per_px)]
    arguments += ["--false-rejects", f"{false_rejects_percent:.2g}"]
    done = subprocess.run(
        [sys.executable, "-m", "flawline_tools", *arguments], cwd=pictures.parent, capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(done.stderr.strip().rpartition("\n")[2] or "Teaching broke off, perhaps for lack of memory.")
    account = [line for line in done.stdout.splitlines() if not line.startswith("Saved ")]
    return re.sub(r"piece(\d+)_\d+\.jpg", r"piece \1", "\n".join(account))


if __name__ == "__main__":
    serve(TrainingJob, teach)
