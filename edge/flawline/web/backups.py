"""Taking a station or one product away as a file, and bringing one back."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from flawline.errors import FlawlineError
from flawline.files.folders import free_names
from flawline.files.settings import read_settings, read_values
from flawline.reporting.messages import Name
from flawline.station.backup import backup_chunks
from flawline.station.editing.editor import Editor
from flawline.station.editing.product_archive import add_imported, exported
from flawline.station.restore import Restore
from flawline.station.settings import RunSettings
from flawline.web.endpoints import Form, attachment, get, post, upload

MAX_PRODUCT_MEGABYTES = 600


class _Backup(Form):
    pictures: bool = True


class _File(Form):
    file: Name = "The file"


class _Export(Form):
    product: str


class _Import(_File):
    name: Name | None = None
    profile_of: str | None = None  # a product here; without it, the imported one keeps its own profile


class Restoring:
    """The page keeps its address and password, or whoever restores would be locked out."""

    def __init__(
        self, file: Path, schema: type[RunSettings], state: Path, web: Callable[[], Any], restart: Callable[[], None]
    ) -> None:
        self._file, self._schema, self._web, self._restart = file, schema, web, restart
        self._restore = Restore(state)

    def routes(self) -> list[Route]:
        return [
            upload("/restore/check", self._check, lambda: self._restore.state),
            post("/restore/confirm", self._confirm),
            post("/restore/cancel", self._cancel),
        ]

    def _check(self, archive: Path, form: _File) -> dict[str, Any]:
        def read(path: Path, content: bytes) -> RunSettings:
            return read_settings(path, self._schema, content)

        manifest, file = self._restore.stage(archive, form.file, self._file, self._web(), read)
        return manifest.model_dump(exclude={"named"}) | {"has_settings": file is not None}

    def _confirm(self) -> None:
        self._restore.confirm()
        self._restart()

    def _cancel(self) -> None:
        if not self._restore.is_waiting:
            self._restore.discard()


class Backups:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def routes(self) -> list[Route]:
        editor = self._editor
        restoring = Restoring(
            editor.file,
            editor.schema,
            editor.state_folder(),
            lambda: read_values(editor.file).get("web", {}),
            editor.restart,
        )
        return [
            get("/backup.zip", self._backup),
            get("/product.zip", self._export),
            upload("/product/import", self._import, editor.state_folder, MAX_PRODUCT_MEGABYTES * 1e6),
            *restoring.routes(),
        ]

    def _backup(self, form: _Backup) -> Response:
        settings = read_settings(self._editor.file, self._editor.schema)
        chunks = backup_chunks(self._editor.state_folder(), settings, form.pictures)
        name = f"{settings.station}-backup-{time.strftime('%Y-%m-%d')}.zip"
        return StreamingResponse(chunks, media_type="application/zip", headers=attachment(name))

    def _export(self, form: _Export) -> Response:
        with self._editor.drafting() as draft:
            chunks = exported(draft, form.product)
        name = f"product-{next(free_names(form.product)).encode('ascii', 'ignore').decode()}.zip"
        return StreamingResponse(chunks, media_type="application/zip", headers=attachment(name))

    def _import(self, archive: Path, form: _Import) -> dict[str, Any]:
        with self._editor.drafting() as draft:
            profile = form.profile_of and draft.spelt(draft.product(form.profile_of).profile)
            name, folders = add_imported(draft, archive, form.file, form.name, profile)
            try:
                return self._editor.save(draft, f"imported product {name}") | {"name": name}
            except FlawlineError:
                for folder in folders:
                    shutil.rmtree(folder)
                raise
