"""Measures species identification, and the paper's texture retrieval beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flawline.cli.progress import progress_bar
from flawline.errors import InputError
from flawline.files.images import list_images, read_image
from flawline.species.library import Library
from flawline.species.references import Reference
from flawline_tools.evaluation.species_queries import (
    halves,
    known_woods,
    make_query,
    one_photo_each,
    papers_checked,
    sampled_libraries,
    unknown_woods,
)
from flawline_tools.evaluation.species_retrieval import retrieval_table

LIBRARY_SIZES = (1, 2, 5, 15)


def evaluate_library(library: Path, data: Path) -> dict[str, Any]:
    """`data` holds a folder for each species. A photo that the library holds is left out of it for its own turn."""
    files = [(path.relative_to(data).parts[0], path) for path in list_images(data) if path.parent != data]
    if not files:
        raise InputError(f"{data}: it has no folders of photos. Give a folder with one folder for each species.")
    opened = Library(library)
    references, identifier, catalogue = opened.references(), opened.identifier(), opened.catalogue
    with progress_bar() as progress:
        queries, unreadable = [], []
        for name, path in progress.track(files, description="Describing"):
            try:
                queries.append(make_query(catalogue.resolve(name) or name, read_image(path), identifier.usual_side_px))
            except InputError as error:
                unreadable.append(str(error))
        if not queries:
            raise InputError(unreadable[0])
        progress.add_task("Measuring", total=None)
        return {
            **known_woods(references, queries),
            **unknown_woods(references, queries),
            **_one_photo_figures(references),
            "small_libraries": [
                {"species": size} | shares
                for size in LIBRARY_SIZES
                if (shares := papers_checked(sampled_libraries(references, queries, size)))
            ],
            "texture_retrieval": retrieval_table(opened),
            "unreadable": unreadable,
            "note": "Photos of the same specimen as a reference photo make these figures look better than they are.",
        }


def _one_photo_figures(references: Sequence[Reference]) -> dict[str, float]:
    """With half of the species enrolled."""
    pairs = [halves(each) for each in {each.photo.species: each for each in reversed(references)}.values()]
    return {f"one_photo_{name}": share for name, share in one_photo_each(pairs, len(pairs) // 2).items()}
