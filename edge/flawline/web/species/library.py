"""Library: enrolling photos, mending what was enrolled, and sharing it."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from flawline.errors import InputError
from flawline.reporting.messages import Name
from flawline.species.catalogue import MOST_OTHER_NAMES, Catalogue, grouped
from flawline.species.exchange import exported, import_library
from flawline.species.library import Enrolment, Library
from flawline.species.references import read_photo
from flawline.species.review import review_library
from flawline.species.tray import Tray
from flawline.web.endpoints import Form, attachment, get, post, upload
from flawline.web.species.identify import Photos, Size, photo_response


class _Enrolment(Photos):
    species: Name
    is_new: bool = False  # though it is spelt almost like another


class _Named(Form):
    name: str


class _Names(_Named):
    new_name: str
    other_names: Annotated[list[str], Field(max_length=MOST_OTHER_NAMES)]


class _Merger(_Named):
    into: str
    keep_name: bool = False


class _Move(Form):
    photo_id: str
    species: Name
    is_new: bool = False


class LibraryScreen:
    def __init__(self, library: Callable[[], Library], tray: Tray) -> None:
        self._library, self._tray = library, tray

    def routes(self) -> list[Route]:
        return [
            get("/library", self._overview),
            get("/library/photos/{photo_id}.jpg", self._photo),
            post("/library/enrol", self._enrol),
            post("/library/names", self._name),
            post("/library/merge", self._merge),
            post("/library/move", self._move),
            post("/library/remove", self._remove),
            post("/library/restore", self._restore),
            get("/library/export.zip", self._export),
            upload("/library/import", self._import, lambda: self._library().folder),
        ]

    def _overview(self) -> dict[str, Any]:
        library = self._library()
        catalogue, problem = library.catalogue, None
        try:
            reviews = review_library(library)
        except InputError as error:  # a photo is lost, and this is the screen on which to remove it
            reviews, problem = {}, str(error)
        species = [
            {
                "name": name,
                "other_names": catalogue.other_names.get(name, ()),
                "photos": its,
                "review": reviews.get(name),
            }
            for name, its in catalogue.species().items()
        ]
        return {"species": species, "removed": list(grouped(catalogue.removed).items()), "problem": problem}

    def _photo(self, photo_id: str, form: Size) -> Response:
        library = self._library()
        catalogue = library.catalogue
        if (
            photo := next((each for each in (*catalogue.photos, *catalogue.removed) if each.id == photo_id), None)
        ) is None:
            raise HTTPException(404, "The library has no such photo.")
        return photo_response(read_photo(library.folder, photo), form)

    def _enrol(self, form: _Enrolment) -> dict[str, Any]:
        library = self._library()
        if twin := _twin(library.catalogue, form):
            return twin
        result = library.enrol((form.species, photo.name, self._tray.pixels(photo.id)) for photo in form.photos)
        return vars(result) | {"species": library.catalogue.resolve(form.species)}

    def _name(self, form: _Names) -> None:
        self._library().change(
            lambda catalogue: catalogue.renamed(form.name, form.new_name).also_named(form.new_name, form.other_names)
        )

    def _merge(self, form: _Merger) -> None:
        def merge(catalogue: Catalogue) -> Catalogue:
            merged = catalogue.merged(form.name, form.into)
            return merged.with_other_name(form.into, form.name) if form.keep_name else merged

        self._library().change(merge)

    def _move(self, form: _Move) -> dict[str, str]:
        library = self._library()
        if not (twin := _twin(library.catalogue, form)):
            library.change(lambda catalogue: catalogue.moved(form.photo_id, form.species))
        return twin

    def _remove(self, form: _Named) -> None:
        self._library().change(lambda catalogue: catalogue.without(form.name))

    def _restore(self, form: _Named) -> None:
        self._library().change(lambda catalogue: catalogue.restored(form.name))

    def _export(self) -> Response:
        headers = attachment("species-library.zip")
        return StreamingResponse(exported(self._library()), media_type="application/zip", headers=headers)

    def _import(self, file: Path, form: _Named) -> Enrolment:
        return import_library(self._library(), file, form.name[-100:])


def _twin(catalogue: Catalogue, form: _Enrolment | _Move) -> dict[str, str]:
    """What to answer in place of making a species that is spelt almost like another."""
    twin = None if form.is_new or catalogue.resolve(form.species) else catalogue.spelt_like(form.species)
    return {"spelt_like": twin} if twin else {}
