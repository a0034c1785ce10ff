"""Settings: the station file, each product's rules and its parts, edited under the files' own schemas."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from starlette.routing import Route

from flawline.errors import EditedMeanwhile, SettingsError
from flawline.files.settings import MAX_KILOBYTES, read_values
from flawline.files.sheets import MAX_WORKBOOK_MB
from flawline.grading.judge import example_rules
from flawline.grading.parts_columns import key_of, read_headings, with_backs
from flawline.grading.parts_file import parts_sheet
from flawline.grading.rules import OF_ANY_MODEL, OF_THE_PIECE, QUALIFIERS, Rules
from flawline.models.folder import read_model_files
from flawline.reporting.messages import Name
from flawline.station import inventory
from flawline.station.editing.draft import FIXED_SECTIONS, Draft, revision
from flawline.station.editing.editor import Editor
from flawline.station.named_paths import is_bundled
from flawline.web.endpoints import Form, get, post, upload

_NO_DEFECTS = {"grades": [{"name": "Good", "rules": [{"count": "0"}]}]}


class _Proposal(Form):
    """Unless it is to be saved, the answer is a preview."""

    most_kilobytes = 2 * MAX_KILOBYTES
    save: bool = False


class _Section(Form):
    place: tuple[str] | tuple[str, str]
    value: Any = None
    revision: str


class _Sections(_Proposal):
    changes: list[_Section] = Field(min_length=1, max_length=100)


class _OfProduct(Form):
    product: str


class _Rules(_Proposal, _OfProduct):
    values: dict[str, Any]
    revision: str


class _Parts(_Proposal, _OfProduct):
    rows: list[list[str]]
    revision: str


class _Copy(_OfProduct):
    name: Name


class _Upload(_OfProduct):
    name: Name = "The file"


class _Undo(Form):
    number: int


class Settings:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def routes(self) -> list[Route]:
        editor = self._editor
        return [
            get("/settings", self._describe),
            post("/settings", self._change_sections),
            get("/settings/rules", self._describe_rules),
            post("/settings/rules", self._change_rules),
            get("/settings/parts", self._describe_parts),
            post("/settings/parts", self._change_parts),
            upload("/settings/parts/read", self._read_upload, editor.state_folder, MAX_WORKBOOK_MB * 2**20),
            post("/settings/copy-product", self._copy_product),
            post("/settings/undo", self._undo),
            post("/settings/read-again", editor.read_again),
        ]

    def _describe(self) -> dict[str, Any]:
        editor = self._editor
        with editor.drafting() as draft:
            sections = [key for key in editor.schema.model_fields if key not in FIXED_SECTIONS]
            last = editor.last_change(draft.stored)
            return {
                "file": draft.file,
                "schema": schema_of(editor.schema),
                "values": draft.shown_values(),
                "revisions": {key: draft.revision_at((key,)) for key in sections if key != "products"},
                "products": {name: draft.revision_at(("products", name)) for name in draft.present.products},
                "choices": _choices(draft),
                "last_change": last and last.model_dump(include={"number", "time", "what"}),
                "notice": editor.notice,
                "is_in_force": editor.is_in_force(draft),
            }

    def _change_sections(self, form: _Sections) -> dict[str, Any]:
        def change(draft: Draft) -> None:
            for section in form.changes:
                _require(section.revision == draft.revision_at(section.place))
                draft.put(section.place, section.value)

        names = (f"product {each.place[-1]}" if len(each.place) > 1 else each.place[0] for each in form.changes)
        return self._propose(form, ", ".join(names).replace("_", " ").replace("mqtt", "broker"), change)

    def _describe_rules(self, form: _OfProduct) -> dict[str, Any]:
        with self._editor.drafting() as draft:
            path = draft.product(form.product).rules
            sharing = [name for name, each in draft.present.products.items() if each.rules == path]
            return {
                "schema": schema_of(Rules),
                "of_the_piece": OF_THE_PIECE,
                "qualifiers": {kind: sorted(keys) for kind, keys in QUALIFIERS.items()},
                "values": read_values(path) if path else _NO_DEFECTS,
                "revision": _revision_of(path),
                "classes": _classes(draft, form.product),
                "shared_with": [name for name in sharing if name != form.product] if _is_own(path) else [],
            }

    def _change_rules(self, form: _Rules) -> dict[str, Any]:
        def change(draft: Draft) -> None:
            _require(form.revision == _revision_of(draft.product(form.product).rules))
            draft.put_rules(form.product, form.values)

        return self._propose(form, f"grades of {form.product}", change)

    def _describe_parts(self, form: _OfProduct) -> dict[str, Any]:
        with self._editor.drafting() as draft:
            cutting = draft.product(form.product).cutting
            defects, path = (
                _classes(draft, form.product) + _groups(draft, form.product),
                cutting.parts if cutting else None,
            )
            unit = "in" if draft.present.units == "inch" else "mm"
            starting = _table([["name", f"length_{unit}", "value", "quantity", "other"]], 0, defects, None)
            table = _sheet(cutting.parts, defects, cutting.unit) if cutting else starting
            return table | {"revision": _revision_of(path), "defects": defects}

    def _read_upload(self, file: Path, form: _Upload) -> dict[str, Any]:
        with self._editor.drafting() as draft:
            cutting = draft.product(form.product).cutting
            defects = _classes(draft, form.product) + _groups(draft, form.product)
        try:
            return _sheet(file, defects, cutting.unit if cutting else None)
        except SettingsError as error:
            raise SettingsError(str(error).replace(str(file), form.name)) from None

    def _change_parts(self, form: _Parts) -> dict[str, Any]:
        def change(draft: Draft) -> None:
            cutting = draft.product(form.product).cutting
            _require(form.revision == _revision_of(cutting.parts if cutting else None))
            draft.put_parts(form.product, form.rows)

        return self._propose(form, f"parts of {form.product}", change)

    def _copy_product(self, form: _Copy) -> dict[str, Any]:
        with self._editor.drafting() as draft:
            draft.copy_product(form.product, form.name)
            return self._editor.save(draft, f"new product {form.name}")

    def _undo(self, form: _Undo) -> dict[str, bool]:
        return self._editor.undo(form.number)

    def _propose(self, form: _Proposal, what: str, change: Callable[[Draft], None]) -> dict[str, Any]:
        with self._editor.drafting() as draft:
            change(draft)
            if form.save:
                return self._editor.save(draft, what)
        return self._editor.preview(draft)


@cache
def schema_of(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()


def _require(is_unchanged: bool) -> None:
    if not is_unchanged:
        raise EditedMeanwhile


def _is_own(path: Path | None) -> bool:
    return path is not None and not is_bundled(path)


def _revision_of(path: Path | None) -> str:
    return revision(path.read_bytes() if path and path.is_file() else b"")


def _choices(draft: Draft) -> dict[str, list[str]]:
    """For a product's keys that name something."""
    own_rules = [each.rules for each in draft.present.products.values() if each.rules and _is_own(each.rules)]
    found = {key: inventory.known(draft.present, draft.choices, key) for key in ("model", "profile")}
    return {key: list(dict.fromkeys(map(draft.spelt, names))) for key, names in found.items()} | {
        "rules": [*dict.fromkeys(map(draft.spelt, own_rules)), *example_rules()]
    }


def _classes(draft: Draft, product: str) -> list[str]:
    return list(dict.fromkeys([*read_model_files(draft.product(product).model)[0].classes, *OF_ANY_MODEL]))


def _groups(draft: Draft, product: str) -> list[str]:
    path = draft.product(product).rules
    return list(read_values(path).get("groups") or ()) if path else []


def _sheet(path: Path, defects: list[str], unit: str | None) -> dict[str, Any]:
    sheet = parts_sheet(path)
    return _table([cells for _, cells in sheet.rows], sheet.heading, defects, unit)


def _table(rows: list[list[str]], heading: int, defects: list[str], unit: str | None) -> dict[str, Any]:
    """`units` has the columns that hold lengths, and what a bare number means in each."""
    keys = set(with_backs(list(map(key_of, defects))))
    columns, _ = read_headings(rows[heading], keys)
    unit = columns["length"].unit or unit
    lengths = (column for key, column in columns.items() if key in ("length", "width", "other", *keys))
    return {
        "rows": rows,
        "heading": heading,
        "unit": unit,
        "units": {each.index: each.unit or unit for each in lengths},
    }
