"""The models that a station can choose from: bundled ones, and those taught or uploaded on its page."""

import shutil
from pathlib import Path

from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from flawline.errors import InputError, SettingsError
from flawline.files.archives import unpack, zipped
from flawline.files.folders import free_names, unused_folder
from flawline.models.card import CARD_NAME
from flawline.models.folder import bundled_models, find_model, load_model, read_card
from flawline.reporting.messages import Name
from flawline.station.station import Station
from flawline.store.scratch import scratch_folder
from flawline.web.endpoints import Form, attachment, get, post, upload

MAX_MODEL_MEGABYTES = 300


class _Model(Form):
    model: str


class _File(Form):
    file: Name = "model.zip"


class ModelShelf:
    """The page knows models by name alone: it never gives a path."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self.folder = station.state_folder.absolute() / "models"

    def routes(self) -> list[Route]:
        return [
            get("/models/model.zip", self._download),
            upload("/models/upload", self._upload, lambda: self.folder.parent, MAX_MODEL_MEGABYTES * 1e6),
            post("/models/remove", self._remove),
        ]

    def own(self) -> dict[str, str]:
        return {card.parent.name: str(card.parent) for card in sorted(self.folder.glob(f"*/{CARD_NAME}"))}

    def all(self) -> dict[str, str]:
        product = self._station.product
        return self.own() | {name: name for name in bundled_models()} | {product.model.name: product.settings.model}

    def find(self, name: str) -> str:
        if (model := self.all().get(name)) is None:
            raise SettingsError(f"The station has no model {name}.")
        return model

    def free_folder(self, name: str) -> Path:
        return unused_folder(self.folder, name, taken=self.all())

    def _download(self, form: _Model) -> Response:
        folder, name = find_model(self.find(form.model)), next(free_names(form.model))
        members = [(f"{name}/{file}", folder / file) for file in (CARD_NAME, *read_card(folder).payloads)]
        file_name = f"{name.encode('ascii', 'ignore').decode() or 'model'}.zip"
        return StreamingResponse(zipped(members), media_type="application/zip", headers=attachment(file_name))

    def _upload(self, archive: Path, form: _File) -> dict[str, str]:
        if form.file.lower().endswith((".onnx", ".pt")):
            raise InputError(
                f"{form.file}: make a model of it with `flawline-tools import`, and upload that as a .zip."
            )
        unpacked = archive.with_name("model")
        unpack(archive, unpacked, CARD_NAME, form.file, "model")
        try:
            load_model(unpacked)
        except InputError as error:
            raise InputError(str(error).replace(str(unpacked), form.file)) from None
        self.folder.mkdir(exist_ok=True)
        return {"model": unpacked.rename(self.free_folder(Path(form.file).stem)).name}

    def _remove(self, form: _Model) -> None:
        if (folder := self.own().get(form.model)) is None:
            raise SettingsError(f"{form.model} was not taught or uploaded here, so it cannot be removed.")
        self._station.jobs.forget_model(Path(folder))
        with scratch_folder(self.folder.parent) as scratch:
            shutil.move(folder, scratch)  # at once, so that a power cut leaves no half of a model
