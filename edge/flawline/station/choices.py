"""What the operator chose on the page or by command, kept across restarts and moves."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.station.named_paths import normal
from flawline.station.settings import ProductSettings, RunSettings

CHOICES_NAME = "choices.json"
GOES_WITH_A_MODEL = ("model", "sensitivity")
_MADE_ON_THE_PAGE = ("models", "profiles")  # folders of the state folder


class Changes(BaseModel, frozen=True):
    """Values in place of a product's own. They lapse where the settings file has been edited since."""

    values: dict[str, Any] = {}
    replaced: dict[str, Any] = {}
    earlier_models: list[dict[str, Any]] = []  # the values that went with each, the newest last

    @model_validator(mode="after")
    def _restore_rules(self) -> "Changes":
        """Version 0.1.0 set aside the rules and the cut list for a model that they did not fit."""
        for values in (self.values, *self.earlier_models):
            values.pop("rules", None)
            values.pop("cutting", None)
        return self

    @property
    def ever_switched_model(self) -> bool:
        return "model" in self.replaced

    def standing(self, settings: ProductSettings) -> dict[str, Any]:
        in_file = settings.model_dump(mode="json")
        return {key: value for key, value in self.values.items() if in_file[key] == self.replaced[key]}

    def applied_to(self, settings: ProductSettings) -> ProductSettings:
        return settings.model_copy(update=self.standing(settings))

    def without(self, keys: tuple[str, ...], earlier_models: list[dict[str, Any]]) -> "Changes":
        values = {key: value for key, value in self.values.items() if key not in keys}
        return self.model_copy(update={"values": values, "earlier_models": earlier_models})

    def adding(self, values: dict[str, Any], settings: ProductSettings) -> "Changes":
        replaced = settings.model_dump(mode="json", include=set(values))
        return self.model_copy(update={"values": self.values | values, "replaced": self.replaced | replaced})

    def folded(self, settings: ProductSettings) -> "Changes":
        """Once the file holds the values. `settings` are those that it held before."""
        in_file = settings.model_dump(mode="json", include=set(GOES_WITH_A_MODEL))
        return self.without(tuple(self.values), [in_file | values for values in self.earlier_models])

    def moved(self, settings: ProductSettings, state: Path, folders: dict[Path, Path]) -> "Changes":
        in_file = settings.model_dump(mode="json")

        def found_again(values: dict[str, Any]) -> dict[str, Any]:
            return {key: _found_again(value, state, folders) for key, value in values.items()}

        return Changes(
            values=found_again(self.values),
            replaced={
                key: in_file[key] if _is_namesake(was, in_file[key]) else was for key, was in self.replaced.items()
            },
            earlier_models=list(map(found_again, self.earlier_models)),
        )


class Places(BaseModel, frozen=True):
    """Where the station lay when it last ran, by which a move is noticed."""

    state: Path
    station_file: Path | None
    parts: dict[str, Path]  # by product
    is_restored: bool = False

    @classmethod
    def of(cls, settings: RunSettings) -> "Places":
        parts = {
            name: product.cutting.parts.resolve() for name, product in settings.products.items() if product.cutting
        }
        return cls(state=normal(settings.state), station_file=settings.file and normal(settings.file), parts=parts)


class Choices(BaseModel, frozen=True):
    format: Literal[1] = 1
    product: str | None = None
    lot: str | None = None
    supplier: str | None = None
    is_paused: bool = False
    changes: dict[str, Changes] = {}
    places: Places | None = None

    @classmethod
    def read(cls, state: Path) -> "Choices":
        try:
            return cls.model_validate_json((state / CHOICES_NAME).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError as error:
            raise InputError(
                f"{state / CHOICES_NAME}: damaged, or from a later flawline. Delete it and choose the lot again."
            ) from error

    def write(self, state: Path) -> None:
        write_durably(state / CHOICES_NAME, self.model_dump_json(indent=2).encode())

    def of(self, product: str) -> Changes:
        return self.changes.get(product, Changes())

    def settled(self, settings: RunSettings) -> "Choices":
        """With its paths leading to where the station lies now."""
        was, now = self.places, Places.of(settings)
        changes = dict(self.changes)
        if was is None or was.is_restored or (was.state, was.station_file) != (now.state, now.station_file):
            folders = {was.state: now.state} if was else {}
            if was and was.station_file and now.station_file:
                folders.setdefault(was.station_file.parent, now.station_file.parent)
            for name in changes.keys() & settings.products.keys():
                changes[name] = changes[name].moved(settings.products[name], now.state, folders)
        return self.model_copy(update={"changes": changes, "places": now})

    def folded(self, settings: RunSettings) -> "Choices":
        products = settings.products
        changes = {name: each.folded(products[name]) for name, each in self.changes.items() if name in products}
        return self.model_copy(update={"changes": changes})


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and "/" in value


def _is_namesake(one: Any, other: Any) -> bool:
    return _is_path(one) and _is_path(other) and Path(one).name == Path(other).name


def _found_again(value: Any, state: Path, folders: dict[Path, Path]) -> Any:
    if not _is_path(value):
        return value
    path = normal(Path(value))
    guesses = [new / path.relative_to(old) for old, new in folders.items() if path.is_relative_to(old)]
    if path.parent.name in _MADE_ON_THE_PAGE:  # version 0.1.0 noted no places
        guesses.append(state / path.parent.name / path.name)
    return next((str(guess) for guess in guesses if guess.exists()), value)
