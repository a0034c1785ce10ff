"""One product with its rules, parts, model and profile, as a zip file for another station."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from flawline.calibration.profile import RECORD_NAME
from flawline.errors import InputError
from flawline.files.archives import Member, members_of, unpack, zipped
from flawline.files.folders import unused_folder
from flawline.files.settings import Settings, read_settings, read_values
from flawline.files.yaml_text import new_text
from flawline.station.editing.draft import Draft
from flawline.station.named_paths import named_paths, normal, set_at
from flawline.station.settings import ProductSettings

_MARK = "product.yaml"
_FOLDERS = {"model": "models", "profile": "profiles"}  # in the state folder


class _Exported(Settings):
    format: int = Field(1, ge=1, le=1)
    name: str = Field(min_length=1, max_length=80)
    product: ProductSettings


def exported(draft: Draft, name: str) -> Iterator[bytes]:
    """What ships with flawline goes by its name."""
    product, values = draft.product(name), draft.values["products"][name]
    members: list[Member] = []
    for place, path in named_paths(product, values).items():
        path = path.parent if path.name == RECORD_NAME else path
        folder = "back-profile" if place[0] == "back" else place[-1]  # two profiles may have one name
        set_at(values, place, inside := f"{folder}/{path.name.lstrip('.')}")
        members += members_of(path, inside)
    about = new_text({"format": 1, "name": name, "product": values}, "A flawline product. Import it under Settings.")
    return zipped([(_MARK, about), *members])


def add_imported(
    draft: Draft, archive: Path, shown: str, name: str | None, profile: str | None
) -> tuple[str, list[Path]]:
    """Returns its name and the new folders. With a `profile`, it takes that in place of its own."""
    folder = archive.with_name("unpacked")
    unpack(archive, folder, _MARK, shown, "product")
    about = read_settings(folder / _MARK, _Exported)
    name, values = name or about.name, read_values(folder / _MARK)["product"]
    paths = named_paths(about.product, values)
    if profile:
        values["profile"] = profile
        paths.pop(("profile",), None)
    if not all(path.is_relative_to(normal(folder)) and path.exists() for path in paths.values()):
        raise InputError(f"{shown}: names files that it does not hold. Export the product again.")
    draft.add_product(name, values)
    made = []
    for place, path in paths.items():
        if path.is_dir():
            made.append(unused_folder(normal(draft.stored.state) / _FOLDERS.get(str(place[-1]), "files"), path.name))
            shutil.copytree(path, made[-1])
            set_at(values, place, draft.spelt(made[-1]))
        else:
            draft.add_file(("products", name, *place), str(place[-1]), path.suffix, path.read_bytes())
    return name, made
