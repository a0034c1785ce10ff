import shutil
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import SettingsError
from flawline.species.catalogue import EMPTY, Catalogue, Photo, catalogue_bytes
from flawline.species.library import Library
from flawline.species.names import is_slip, species_key
from flawline.species.review import review_library
from tests.species.woods import ENROLLED, STRANGER, flawline, photo


def enrol(library, *options, status=0):
    result = flawline("enrol", "-m", library.folder, *options)
    assert result.exit_code == status, result.output
    return result.output


def declared(library, wood, name):
    return library.identify([photo(wood)], name).declaration


def test_any_name_of_a_species_is_checked_against_it_but_not_one_that_was_wrong(own_library):
    enrol(own_library, "--rename", "drawn oak", "Quercus robur", "--also", "Quercus robur", "Stiel-Eiche")
    assert declared(own_library, "drawn oak", "stiel eiche") == "agrees"
    assert declared(own_library, "drawn maple", "stiel eiche") == "disagrees"
    assert declared(own_library, "drawn oak", "drawn oak") == "cannot tell"
    assert own_library.enrol([("Stiel-Eiche", "3", photo("drawn oak"))]).added[0].species == "Quercus robur"
    assert "already a name of Quercus robur" in enrol(own_library, "--also", "drawn maple", "stiel_eiche", status=2)
    assert "merge them" in enrol(own_library, "--rename", "drawn maple", "QUERCUS ROBUR", status=2)
    enrol(own_library, "--drop-name", "stiel eiche")
    assert own_library.catalogue.resolve("Stiel-Eiche") is None


def test_a_misspelt_species_accuses_nobody_and_can_be_merged(own_library):
    digest = own_library.edition.digest
    oak, maple = (own_library.catalogue.species()[name] for name in ENROLLED[:2])
    enrol(own_library, *(word for each in oak for word in ("--move", each.id, "drawn mapel")))
    answer = own_library.identify([photo("drawn oak")], "drawn maple")
    assert answer.declaration == "cannot tell" and "merge" in answer.declaration_reason
    assert "Spelt almost like drawn maple" in enrol(own_library, "--list")
    enrol(own_library, "--merge", "drawn mapel", "drawn maple")
    assert len(own_library.catalogue.species()["drawn maple"]) == len(oak + maple)
    enrol(own_library, *(word for each in oak for word in ("--move", each.id, "drawn oak")))
    assert own_library.edition.digest == digest


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        ("Mahogony", "mahogany", True),
        ("teka", "teak", True),
        ("Tectonna grandys", "tectona_grandis", True),
        ("Shorea ovata", "Shorea albida", False),
        ("red oak", "red ash", False),
        ("wood 1", "wood 2", False),
        ("Teak", "teak", False),
    ],
)
def test_slips(name, other, expected):
    assert is_slip(name, other) == is_slip(other, name) == expected


def test_the_review_finds_look_alikes_a_misfiled_photo_and_thin_species(own_library):
    own_library.enrol([("drawn merbau", "3", photo("drawn merbau", 1))])
    assert review_library(own_library)["drawn merbau"].advice == []
    own_library.enrol([("twin", "1", photo("drawn meranti", 1))])
    (misfiled,) = own_library.enrol([("drawn maple", "3", photo("drawn rosewood", 1))]).added
    reviews = review_library(own_library)
    assert reviews["drawn maple"].odd_photos == {misfiled.id: "drawn rosewood"}
    assert "more photos" in reviews["twin"].advice[0] and "confused with drawn meranti" in reviews["twin"].advice[1]


def test_libraries_are_exported_and_merged(library, own_library, tmp_path):
    enrol(
        own_library, "--also", "drawn oak", "Quercus robur", "--remove", "drawn maple", "--export", tmp_path / "a.zip"
    )
    theirs = Library(tmp_path / "theirs", create=True)
    theirs.enrol([("quercus_robur", "1", photo("drawn oak", 1)), ("gum", "1", photo(STRANGER))])
    assert "Added 8 photos" in enrol(theirs, "--import", tmp_path / "a.zip")
    assert [len(theirs.catalogue.chosen(name)) for name in ("drawn oak", "gum")] == [3, 1]
    zipped_by_hand = shutil.make_archive(tmp_path / "b", "zip", library.folder.parent, library.folder.name)
    assert "Added 2 photos; 8 already there" in enrol(theirs, "--import", zipped_by_hand)
    assert "Added 0 photos" in enrol(theirs, "--import", library.folder)
    assert theirs.identify([photo("drawn maple")]).species == "drawn maple"


def test_a_damaged_export_is_named_and_the_rest_is_taken(library, own_library, tmp_path):
    empty, (lost, changed, *_) = Library(tmp_path / "empty", create=True), own_library.photos
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    zipfile.ZipFile(tmp_path / "other.zip", "w").close()
    assert "cut.zip: damaged" in enrol(empty, "--import", tmp_path / "cut.zip", status=1)
    assert "holds no library.json" in enrol(empty, "--import", tmp_path / "other.zip", status=1)
    own_library.path_of(lost).unlink()
    own_library.path_of(changed).write_bytes(b"text")
    told = enrol(empty, "--import", own_library.folder, status=1)
    assert lost.id in told and changed.id in told and empty.photos == library.photos[2:]


NAMES = st.sampled_from(["ash", "Ash", "elm", "oak", "yew"])
IDS = st.sampled_from([f"{number:012x}" for number in range(4)])
EDITS = st.one_of(
    st.tuples(st.sampled_from([Catalogue.without, Catalogue.restored, Catalogue.without_other_name]), NAMES | IDS),
    st.tuples(st.sampled_from([Catalogue.renamed, Catalogue.merged, Catalogue.with_other_name]), NAMES, NAMES),
    st.tuples(st.just(Catalogue.moved), IDS, NAMES),
)


@settings(max_examples=150)
@given(st.lists(EDITS, min_size=5, max_size=25))
def test_no_edits_lose_a_photo_or_give_one_name_to_two_species(edits):
    photos = [
        Photo(id=f"{n:012x}", species=name, name="", side_px=99) for n, name in enumerate(["ash", "ash", "elm", "oak"])
    ]
    catalogue = EMPTY.with_photos(photos)
    for edit, *names in edits:
        try:
            catalogue = edit(catalogue, *names)
        except SettingsError:
            continue
        keys = [
            species_key(name) for held in catalogue.species() for name in (held, *catalogue.other_names.get(held, ()))
        ]
        assert len(keys) == len(set(keys))
        assert sorted(each.id for each in (*catalogue.photos, *catalogue.removed)) == [each.id for each in photos]
    assert Catalogue.model_validate_json(catalogue_bytes(catalogue)) == catalogue
