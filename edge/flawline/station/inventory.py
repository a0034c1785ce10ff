"""The profiles and models that a station has, by the names that its settings would give them."""

from pathlib import Path

from flawline.calibration.profile import RECORD_NAME
from flawline.models.card import CARD_NAME
from flawline.models.folder import bundled_models
from flawline.station.choices import Choices
from flawline.station.named_paths import is_bundled, normal
from flawline.station.settings import RunSettings


def kept_folders(settings: RunSettings, key: str) -> list[Path]:
    """Every `model` or `profile` in the usual folders: in the state folder, and beside the station file."""
    mark = {"model": CARD_NAME, "profile": RECORD_NAME}[key]
    parents = [normal(settings.state), *([settings.file.parent] if settings.file else [])]
    found = (normal(path.parent) for parent in parents for path in sorted(parent.glob(f"{key}s/*/{mark}")))
    return [folder for folder in dict.fromkeys(found) if not is_bundled(folder)]


def known(settings: RunSettings, choices: Choices, key: str) -> list[str]:
    """Those, and all that a product names or has named."""
    named = [getattr(product, key) for product in settings.products.values()]
    named += [product.back.profile for product in settings.products.values() if product.back and key == "profile"]
    named += [values.get(key) for each in choices.changes.values() for values in (each.values, each.replaced)]
    named += [*map(str, kept_folders(settings, key)), *(bundled_models() if key == "model" else ())]
    paths = (str(normal(Path(name))) if "/" in name else name for name in named if name)
    return [name for name in dict.fromkeys(paths) if "/" not in name or Path(name).exists()]
