"""What `flawline enrol` does to a library besides adding photos."""

from collections.abc import Callable, Mapping

import click

from flawline.errors import InputError
from flawline.species.catalogue import Catalogue, grouped
from flawline.species.library import Library
from flawline.species.names import printable
from flawline.species.review import review_library

_EDITS: dict[str, tuple[Callable[..., Catalogue], str]] = {
    "remove": (Catalogue.without, "Removed {}; --restore undoes that."),
    "restore": (Catalogue.restored, "Restored {}."),
    "rename": (Catalogue.renamed, "Renamed {} to {}."),
    "merge": (Catalogue.merged, "Merged {} into {}."),
    "move": (Catalogue.moved, "Moved photo {} to {}."),
    "drop_name": (Catalogue.without_other_name, "Dropped the name {}."),
    "also": (Catalogue.with_other_name, "{} is also called {}."),
}


def apply_edits(library: Library, edits: Mapping[str, tuple]) -> None:
    """`edits` holds each option's values. If one cannot be made, none is."""
    steps = [
        (edit, sentence, (value,) if isinstance(value, str) else value)
        for option, (edit, sentence) in _EDITS.items()
        for value in edits.get(option, ())
    ]

    def edited(catalogue: Catalogue) -> Catalogue:
        for edit, _, names in steps:
            catalogue = edit(catalogue, *names)
        return catalogue

    if steps:
        library.change(edited)
    for _, sentence, names in steps:
        click.echo(sentence.format(*map(printable, names)))


def list_library(library: Library) -> None:
    catalogue = library.catalogue
    try:
        reviews = review_library(library)
    except InputError as error:  # a photo is lost, and the list helps to mend that
        click.echo(printable(str(error)), err=True)
        reviews = {}
    for species, photos in catalogue.species().items():
        others, review = ", ".join(catalogue.other_names.get(species, ())), reviews.get(species)
        click.secho(printable(f"{species} (also {others})" if others else species), bold=True)
        for photo in photos:
            odd = review and review.odd_photos.get(photo.id)
            click.echo(f"  {photo.id}  {printable(f'{photo.name} (looks like {odd})' if odd else photo.name)}")
        for sentence in review.advice if review else ():
            click.secho(f"  {printable(sentence)}", fg="yellow")
    for species, photos in grouped(catalogue.removed).items():
        click.echo(f"Removed from {printable(species)}: {' '.join(photo.id for photo in photos)}")
