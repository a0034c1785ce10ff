"""Where operators change the job: lot, product, model, profile and sensitivity."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from flawline.calibration.profile import Profile
from flawline.errors import DeviceError, FlawlineError, SettingsError
from flawline.files.settings import suggestion
from flawline.grading.tally import Tally
from flawline.models.card import CARD_NAME, ModelCard
from flawline.models.folder import bundled_models, find_model, read_card
from flawline.reporting.messages import Name
from flawline.station.choices import CHOICES_NAME, GOES_WITH_A_MODEL, Changes, Choices, Places
from flawline.station.product import Product, load_product
from flawline.station.settings import ProductSettings, RunSettings
from flawline.store.records import Provenance

_MODELS_REMEMBERED = 20


@dataclass(frozen=True, eq=False)
class Job:
    product: Product
    lot: str | None
    supplier: str | None
    tally: Tally

    @property
    def provenance(self) -> Provenance:
        product = self.product
        return Provenance(
            product=product.name,
            model=product.model.name,
            model_hash=product.model.digest,
            profile=product.profile.name,
            profile_hash=product.profile.digest,
            sensitivity=product.sensitivity,
            rules_hash=product.judge.rules_hash,
            parts_hash=product.judge.parts_hash,
            back_profile_hash=product.back_profile.digest if product.back_profile else None,
            lot=self.lot,
            supplier=self.supplier,
        )


class JobManager:
    """Loads on the caller's thread, so a refusal reaches whoever asked. The loop takes up `job` between pieces."""

    def __init__(self, settings: RunSettings, find_profile: Callable[[str], Profile]) -> None:
        self.settings, self.find_profile = settings, find_profile
        self.lock = threading.RLock()
        self._tally = Tally(settings.state)
        self._stored = Choices.read(settings.state)
        self.choices = choices = self._stored.settled(settings)
        if self._stored.places:
            self._follow_moved_parts(self._stored.places, Places.of(settings))
        name = choices.product if choices.product in settings.products else next(iter(settings.products))
        try:
            self.job = Job(self._load(name, self.choices.of(name), None), choices.lot, choices.supplier, self._tally)
        except FlawlineError as error:
            if not self.choices.of(name).values:
                raise
            hint = f"To undo what was chosen on the page, delete {settings.state / CHOICES_NAME}."
            raise type(error)(f"{error}\n{hint}") from error
        self._compile_for_other_products()

    def _compile_for_other_products(self) -> None:
        """Loads one of each kind, so that no change of product waits for the compiler."""
        kinds = {_kind(self.job.product.settings, self.job.product.model.card)}
        for name, in_file in self.settings.products.items():
            with suppress(FlawlineError):  # whoever changes to it is told
                settings = (changes := self.choices.of(name)).applied_to(in_file)
                if (kind := _kind(settings, read_card(settings.model))) not in kinds:
                    load_product(name, settings, other_classes(self.settings, name, changes), self.find_profile)
                    kinds.add(kind)

    def note_places(self) -> None:
        """Call it once the state folder is locked."""
        if self.choices != self._stored:
            with suppress(DeviceError):  # a full disk must not keep the station from starting
                self.choices.write(self.settings.state)

    def note_pause(self, is_paused: bool) -> None:
        with self.lock, suppress(DeviceError):  # nor from pausing
            self.choices = self.choices.model_copy(update={"is_paused": is_paused})
            self.choices.write(self.settings.state)

    def reconfigure(self, settings: RunSettings, choices: Choices) -> None:
        """Takes up edited products, and reads their rules and parts again. A refusal changes nothing."""
        with self.lock:
            before = self.settings, self.choices
            was, now = Places.of(self.settings), Places.of(settings)
            name = (
                self.job.product.name if self.job.product.name in settings.products else next(iter(settings.products))
            )
            self.settings = settings
            self.choices = self.choices.model_copy(update={"changes": choices.changes, "places": now})
            try:
                product = self._load(name, self.choices.of(name), self.job.product)
                for each in was.parts.keys() & now.parts.keys():
                    self._tally.carry(was.parts[each], now.parts[each])
                self._commit(product)
            except FlawlineError:
                self.settings, self.choices = before
                raise

    @property
    def can_roll_back(self) -> bool:
        return bool(self.choices.of(self.job.product.name).earlier_models)

    def start_lot(self, name: str, supplier: str | None = None) -> None:
        try:
            lot, supplier = TypeAdapter(tuple[Name, Name | None]).validate_python(
                (name.strip(), (supplier or "").strip() or None)
            )
        except ValidationError:
            raise SettingsError(
                "A lot needs a name. It and the supplier are one line of up to 100 characters."
            ) from None
        with self.lock:
            self._commit(self.job.product, is_new_lot=True, lot=lot, supplier=supplier)

    def switch_product(self, name: str) -> None:
        if name not in self.settings.products:
            raise SettingsError(f"There is no product {name}. {suggestion(name, list(self.settings.products))}")
        with self.lock:
            self._commit(self._load(name, self.choices.of(name), self.job.product))

    def set_sensitivity(self, sensitivity: float) -> None:
        if not -1 <= sensitivity <= 1:
            raise SettingsError("Sensitivity runs from -1 to 1.")
        self._change({"sensitivity": sensitivity})

    def use_profile(self, folder: str | Path) -> None:
        profile = str(Path(folder).absolute()) if Path(folder).exists() else str(folder)
        self._change({"profile": profile}, reload_profile=True)

    def use_model(self, name: str | Path) -> None:
        with self.lock:
            changes = self.choices.of(self.job.product.name)
            earlier = {key: value for key, value in changes.values.items() if key in GOES_WITH_A_MODEL}
            history = [*changes.earlier_models, earlier][-_MODELS_REMEMBERED:]
            self._change(self._values_for_model(name), changes.without(GOES_WITH_A_MODEL, history))

    def settings_with_model(self, name: str | Path) -> ProductSettings:
        """What `use_model` would make of the product's settings."""
        in_file = self.settings.products[self.job.product.name]
        return in_file.model_copy(update={"profile": self.job.product.settings.profile} | self._values_for_model(name))

    def roll_back_model(self) -> None:
        with self.lock:
            if not self.can_roll_back:
                raise SettingsError("There is no earlier model to go back to.")
            changes = self.choices.of(self.job.product.name)
            *history, earlier = changes.earlier_models
            self._change(earlier, changes.without(GOES_WITH_A_MODEL, history))

    def forget_model(self, folder: Path) -> None:
        """Before it is removed: no product may use it, and none will roll back to it."""

        def is_it(model: str | None) -> bool:
            return model is not None and Path(model).resolve() == folder.resolve()

        with self.lock:
            for name, settings in self.settings.products.items():
                if is_it(settings.model) or is_it(self.choices.of(name).applied_to(settings).model):
                    raise SettingsError(f"Product {name} uses {folder.name}. Give it another model first.")
            changes = {
                name: each.without((), [values for values in each.earlier_models if not is_it(values.get("model"))])
                for name, each in self.choices.changes.items()
            }
            choices = self.choices.model_copy(update={"changes": changes})
            choices.write(self.settings.state)
            self.choices = choices

    def _values_for_model(self, name: str | Path) -> dict[str, Any]:
        model = str(find_model(name).absolute()) if Path(name).is_dir() else str(name)
        return {"model": model, "sensitivity": 0.0}

    def _follow_moved_parts(self, was: Places, now: Places) -> None:
        for name in was.parts.keys() & now.parts.keys():
            if was.parts[name].name == now.parts[name].name:
                self._tally.carry(was.parts[name], now.parts[name])

    def _change(self, values: dict[str, Any], changes: Changes | None = None, reload_profile: bool = False) -> None:
        with self.lock:
            name = self.job.product.name
            changes = (changes or self.choices.of(name)).adding(values, self.settings.products[name])
            product = self._load(name, changes, None if reload_profile else self.job.product)
            self._commit(product, changes=self.choices.changes | {name: changes})

    def _load(self, name: str, changes: Changes, like: Product | None) -> Product:
        settings = changes.applied_to(self.settings.products[name])
        product = load_product(name, settings, other_classes(self.settings, name, changes), self.find_profile, like)
        if parts_file := product.judge.parts_file:
            self._tally.adopt(parts_file, product.judge.parts, Places.of(self.settings).parts.values())
            self._tally.load(parts_file)
        return product

    def _commit(self, product: Product, is_new_lot: bool = False, **chosen: Any) -> None:
        choices = self.choices.model_copy(update={"product": product.name, **chosen})
        choices.write(self.settings.state)
        self.choices = choices
        if is_new_lot:
            self._tally = self._tally.next_lot()
        self.job = Job(product, choices.lot, choices.supplier, self._tally)


def _kind(settings: ProductSettings, card: ModelCard) -> tuple[object, ...]:
    """What decides which loops a product needs."""
    return card.method, card.format, settings.pieces.kind, settings.cutting is None


def other_classes(settings: RunSettings, name: str, changes: Changes) -> set[str]:
    """Once models are switched on the page, one file of rules serves them all, so it may name any one's classes."""
    if not changes.ever_switched_model:
        return set()
    earlier = [values["model"] for values in changes.earlier_models if "model" in values]
    taught = (settings.state / "models").glob("*")
    classes: set[str] = set()
    for model in (settings.products[name].model, *earlier, *taught, *bundled_models()):
        with suppress(FlawlineError, OSError, ValidationError):  # one that is gone or broken names nothing
            classes.update(ModelCard.model_validate_json((find_model(model) / CARD_NAME).read_bytes()).classes)
    return classes
