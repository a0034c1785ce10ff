import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from flawline.errors import InputError, SettingsError
from flawline.species import references
from flawline.species.library import Library
from tests.species.woods import ENROLLED, STRANGER, photo


def test_a_species_can_be_added_removed_and_restored(own_library):
    digest, query = own_library.edition.digest, photo(STRANGER)
    added = own_library.enrol([("Red gum", "1", photo(STRANGER, 1)), ("red_gum", "2", photo(STRANGER, 2))]).added
    assert own_library.identify([query]).species == "Red gum"
    own_library.change(lambda catalogue: catalogue.without(added[0].id))
    assert own_library.catalogue.removed == added[:1]
    own_library.change(lambda catalogue: catalogue.without("RED GUM"))
    assert own_library.identify([query]).species is None
    assert own_library.edition.digest == digest
    own_library.change(lambda catalogue: catalogue.restored("red gum"))
    assert own_library.identify([query]).species == "Red gum" and not own_library.catalogue.removed


def test_only_the_latest_removed_photos_keep_their_files(own_library, monkeypatch):
    monkeypatch.setattr("flawline.species.catalogue.MOST_REMOVED", 1)
    older, newer = own_library.photos[:2]
    own_library.change(lambda catalogue: catalogue.without(older.id).without(newer.id))
    assert [len(list(own_library.folder.glob(f"*/{each.id}*"))) for each in (older, newer)] == [0, 2]


def test_a_photo_is_enrolled_once_and_under_one_species(own_library):
    pixels = photo(STRANGER)
    result = own_library.enrol([("gum", "a", pixels), ("gum", "b", pixels), ("ash", "c", pixels)])
    assert (len(result.added), result.known) == (1, 1)
    assert result.refused[0].startswith("c: already enrolled as gum")


def test_useless_photos_are_refused_and_poor_ones_doubted(own_library):
    pixels = photo(STRANGER)
    offered = [("gum", "black", np.zeros_like(pixels)), ("gum", "tiny", pixels[:20]), (" _", "nameless", pixels)]
    result = own_library.enrol([*offered, ("gum", "dim", pixels // 9)])
    assert [text.split(":")[0] for text in result.refused] == ["black", "tiny", "nameless"]
    assert [text.split()[0] for text in result.doubts] == ["dim"]


@pytest.mark.parametrize("fate", ["deleted", "damaged", "outdated"])
def test_features_are_made_again_from_the_photos(library, own_library, fate, monkeypatch):
    features = own_library.folder / "features"
    if fate == "deleted":
        shutil.rmtree(features)
    elif fate == "damaged":
        next(features.iterdir()).write_bytes(b"\1" * 999)
    else:
        monkeypatch.setattr(references, "VERSION", 99)
    for before, after in zip(library.references(), own_library.references(), strict=True):
        np.testing.assert_array_equal(before.description.whole, after.description.whole)
    assert len(list(features.glob(f"*-{references.VERSION}.bin"))) == 2 * len(ENROLLED)


def test_a_lost_photo_is_named_with_the_remedy(own_library):
    lost = own_library.photos[0]
    own_library.path_of(lost).unlink()
    with pytest.raises(InputError, match=f"--remove {lost.id}"):
        own_library.identify([photo("drawn oak")])
    own_library.change(lambda catalogue: catalogue.without(lost.id))
    assert own_library.identify([photo("drawn maple")]).species == "drawn maple"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:50], "Copy the library"),
        (lambda text: json.dumps(json.loads(text) | {"format": 3}), "Update flawline"),
        (lambda text: text.replace('"id": "', '"id": "../', 1), "photos 0 id"),
    ],
)
def test_a_bad_catalogue_is_explained(own_library, change, words):
    path = own_library.folder / "library.json"
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=words):
        Library(own_library.folder)


def test_a_catalogue_saved_on_windows_reads_the_same(library, own_library):
    path = own_library.folder / "library.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert own_library.photos == library.photos


def test_a_folder_of_other_files_is_not_made_a_library(tmp_path):
    (tmp_path / "holiday.jpg").touch()
    with pytest.raises(SettingsError, match="new or empty"):
        Library(tmp_path, create=True)


def test_two_who_enrol_at_once_lose_nothing(tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: Library(tmp_path, create=True).enrol([(name, name, photo(name))]), ENROLLED[:3]))
    assert set(Library(tmp_path).catalogue.species()) == set(ENROLLED[:3])
