"""What the operator chose on the page or by command, kept across restarts."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from flawline.errors import InputError
from flawline.files.durable import write_durably
from flawline.station.settings import ProductSettings

CHOICES_NAME = "choices.json"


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

    def applied_to(self, settings: ProductSettings) -> ProductSettings:
        in_file = settings.model_dump(mode="json")
        standing = {key: value for key, value in self.values.items() if in_file[key] == self.replaced[key]}
        return settings.model_copy(update=standing)

    def without(self, keys: tuple[str, ...], earlier_models: list[dict[str, Any]]) -> "Changes":
        values = {key: value for key, value in self.values.items() if key not in keys}
        return self.model_copy(update={"values": values, "earlier_models": earlier_models})

    def adding(self, values: dict[str, Any], settings: ProductSettings) -> "Changes":
        replaced = settings.model_dump(mode="json", include=set(values))
        return self.model_copy(update={"values": self.values | values, "replaced": self.replaced | replaced})


class Choices(BaseModel, frozen=True):
    format: Literal[1] = 1
    product: str | None = None
    lot: str | None = None
    supplier: str | None = None
    changes: dict[str, Changes] = {}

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
