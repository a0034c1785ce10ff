"""A station's files as a change would leave them. Nothing here writes."""

import copy
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flawline.errors import SettingsError
from flawline.files.folders import free_names
from flawline.files.settings import Place, read_settings, read_values, suggestion
from flawline.files.yaml_text import as_typed, new_text, with_values
from flawline.station.choices import Choices
from flawline.station.editing.parts_text import parts_csv
from flawline.station.named_paths import (
    is_bundled,
    named_paths,
    normal,
    secret_places,
    set_at,
    spelt_from,
    value_at,
)
from flawline.station.settings import ProductSettings, RunSettings

HIDDEN = "(unchanged)"
"""Stands for a password on the page, which is never told one."""

FIXED_SECTIONS = ("format", "state")
_RULES_COMMENT = "Grades, best first: a piece gets the first whose rules it meets. The page and you may both edit this."


def revision(content: Any) -> str:
    return hashlib.sha256(content if isinstance(content, bytes) else json.dumps(content).encode()).hexdigest()[:16]


class Draft:
    """It starts from the station file with the model, profile and sensitivity that were chosen since written in."""

    def __init__(self, file: Path, schema: type[RunSettings], choices: Choices | None = None) -> None:
        self.file, self._schema = normal(file), schema
        self.stored = read_settings(self.file, schema)
        self.choices = choices or Choices.read(self.stored.state).settled(self.stored)
        self._on_disk = self.file.read_bytes()
        self.values = read_values(self.file, self._on_disk)
        for name, product in self.stored.products.items():
            chosen = self.choices.of(name).standing(product)
            self.values["products"][name] |= {key: self.spelt(value) for key, value in as_typed(chosen).items()}
        self.before: dict[Path, bytes | None] = {self.file: with_values(self.file, self._on_disk, self.values)}
        self.present = read_settings(self.file, schema, self.before[self.file])
        self._first_values = copy.deepcopy(self.values)
        self._others: dict[Path, bytes] = {}

    def spelt(self, value: str | Path) -> str:
        """A path as the station file would name it; anything else as it is."""
        return spelt_from(self.file.parent, Path(value)) if str(value).startswith("/") else str(value)

    def shown_values(self) -> dict[str, Any]:
        values = copy.deepcopy(self.values)
        for place in secret_places(self.present):
            set_at(values, place, HIDDEN)
        return values

    def revision_at(self, place: Place) -> str:
        """Of one section or product, so that people who edit different ones do not hinder each other."""
        return revision(value_at(self._first_values, place))

    def put(self, place: Place, value: Any) -> None:
        """None removes it."""
        if place[0] in FIXED_SECTIONS or len(place) != (2 if place[0] == "products" else 1):
            raise SettingsError(f"{place[0]} cannot be changed on the page.")
        set_at(self.values, place, as_typed(value))
        for secret in secret_places(self.present):
            if value_at(self.values, secret) == HIDDEN:
                set_at(self.values, secret, value_at(self._first_values, secret))

    def product(self, name: str) -> ProductSettings:
        if name not in self.present.products:
            raise SettingsError(f"There is no product {name}. {suggestion(name, list(self.present.products))}")
        return self.present.products[name]

    def put_rules(self, product: str, values: dict[str, Any]) -> None:
        path = self.product(product).rules
        content = with_values(path, path.read_bytes(), values) if path else new_text(values, _RULES_COMMENT)
        if path is None or is_bundled(path):
            self.add_file(("products", product, "rules"), "rules", ".yaml", content)
        else:
            self._put_file(normal(path), content)

    def put_parts(self, product: str, rows: Sequence[Sequence[str]]) -> None:
        """A workbook is left as it is, since it may hold much more than the list."""
        cutting = self.product(product).cutting
        path = cutting and normal(cutting.parts)
        if path and not is_bundled(path) and not path.read_bytes().startswith(b"PK"):
            self._put_file(path, parts_csv(rows, path))
        else:
            self.values["products"][product]["cutting"] = self.values["products"][product].get("cutting") or {}
            self.add_file(("products", product, "cutting", "parts"), "parts", ".csv", parts_csv(rows, None))

    def add_file(self, place: Place, folder: str, suffix: str, content: bytes) -> None:
        """A new file beside the station's, named after the product at `place`, which then names it."""
        paths = (self.file.parent / folder / f"{name}{suffix}" for name in free_names(str(place[1])))
        path = next(path for path in paths if not path.exists() and path not in self._others)
        self._put_file(path, content)
        set_at(self.values, place, self.spelt(path))

    def copy_product(self, source: str, name: str) -> None:
        """With rules and parts of its own, or a change to one product would change the other."""
        product = self.product(source)
        self.add_product(name, copy.deepcopy(self.values["products"][source]))
        for key, path in (
            (("rules",), product.rules),
            (("cutting", "parts"), product.cutting and product.cutting.parts),
        ):
            if path and not is_bundled(path):
                self.add_file(("products", name, *key), key[-1], path.suffix, path.read_bytes())

    def add_product(self, name: str, values: dict[str, Any]) -> None:
        if name in self.values["products"]:
            raise SettingsError(f"There is a product {name} already. Choose another name.")
        self.values["products"][name] = values

    def files(self) -> dict[Path, bytes]:
        """Those that change, the station file last."""
        station = with_values(self.file, self.before[self.file] or b"", self.values)
        after = self._others | {self.file: station}
        return {path: content for path, content in after.items() if content != self.before[path]}

    def settings(self) -> RunSettings:
        settings = read_settings(self.file, self._schema, self.files().get(self.file, self.before[self.file]))
        if self.present.web.enabled and not settings.web.enabled:
            raise SettingsError("The page cannot switch itself off, since that could not be undone here.")
        known = {*named_paths(self.present, self._first_values).items()}
        folders = (self.file.parent, normal(settings.state))
        for place, path in named_paths(settings, self.values).items():
            is_own = is_bundled(path) or any(map(path.is_relative_to, folders))
            if not is_own and not any(path == was and place[-1] == at[-1] for at, was in known):
                raise SettingsError(f"{path}: the page may name only files in {self.file.parent}. Put it there.")
        return settings

    def is_outdated(self) -> bool:
        was = self.before | {self.file: self._on_disk}
        return any((path.read_bytes() if path.exists() else None) != content for path, content in was.items())

    def _put_file(self, path: Path, content: bytes) -> None:
        self.before.setdefault(path, path.read_bytes() if path.exists() else None)
        self._others[path] = content
