"""The background job that adapts a detector to the reviewed pieces."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from flawline.files.images import decode_image
from flawline.inspection.sections import encode_section, pack_mask, unpack_mask
from flawline.methods.detector.adaptation.adapting import MOST_PICTURES, adapt
from flawline.methods.detector.adaptation.examples import Example
from flawline.models.card import DataCredit
from flawline.models.folder import find_model, read_model_files
from flawline.store.corrected import labelled_spans
from flawline.store.store import Store, StoredPiece
from flawline.types import Scale
from flawline.web.background_job import serve
from flawline.web.training_job import TrainingJob, shelve, taught_pieces


class AdaptingJob(TrainingJob):
    """Of `piece_ids`, as many of the first as fit are learnt from."""

    start_from: str


def run_adapting(job: AdaptingJob) -> Iterator[dict[str, Any]]:
    yield {"doing": "Learning from the reviewed pieces"}
    known = taught_pieces(find_model(job.start_from))
    reviewed = filter(None, map(Store(job.state).piece, job.piece_ids))
    every = (example for stored in reviewed for example in examples_of(stored, stored.piece.id in known))
    examples = list(islice(every, MOST_PICTURES))
    pieces = {example.piece for example in examples}
    source = DataCredit(source=f"{len(pieces)} pieces reviewed on the station")
    adapted = adapt(*read_model_files(job.start_from), examples, source)
    shelve(job.model_copy(update={"piece_ids": sorted(known | pieces)}), adapted.card, adapted.payloads)
    yield {
        "model": job.folder.name,
        "summary": "\n".join([f"It has learnt from {len(pieces)} reviewed pieces.", *adapted.sentences()]),
        "comparison": adapted.comparison.rows(),
        "outcome": adapted.comparison.outcome,
    }


def examples_of(stored: StoredPiece, is_known: bool) -> Iterator[Example]:
    for span, boxes in labelled_spans(stored):
        # Held packed, since the pictures would not fit a small board's memory.
        read = partial(decode_image, encode_section(span.pixels), "a stored picture")
        piece_mask = partial(unpack_mask, pack_mask(span.mask), span.mask.shape)
        scale = Scale.of(span.mm_per_px)
        yield Example(stored.piece.id, read, boxes, scale, is_known=is_known, read_piece_mask=piece_mask)


if __name__ == "__main__":
    serve(AdaptingJob, run_adapting)
