import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import FlawlineError, InputError, SettingsError
from flawline.files.bundled import bundled
from flawline.models.folder import bundled_models, load_model

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture
def folder(spot_model, tmp_path):
    return shutil.copytree(spot_model, tmp_path / "copy")


def edit_card(folder, **changes):
    card = folder / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | changes))


def test_the_promised_models_ship_and_pass_their_self_tests():
    assert bundled_models() == ["lumber", "lumber-percentile", "pulp", "steel", "steel-wavelet"]
    assert all(load_model(name).card.data.source for name in bundled_models())
    assert sum(file.stat().st_size for file in bundled("models").rglob("*")) < 32e6


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(SettingsError, match="lumber"):
        load_model("lumbr")


def test_a_changed_payload_is_named(folder):
    (folder / "self_test.npz").write_bytes(b"x")
    with pytest.raises(InputError, match=r"self_test\.npz: damaged"):
        load_model(folder)


def test_a_model_that_computes_differently_is_refused(folder):
    edit_card(folder, parameters={"level": 200})
    with pytest.raises(InputError, match="self-test"):
        load_model(folder)


def test_a_later_format_asks_for_an_update(folder):
    edit_card(folder, format=3)
    with pytest.raises(InputError, match="Update flawline"):
        load_model(folder)


def test_a_payload_cannot_lie_outside_the_folder(folder):
    edit_card(folder, payloads={"../other": "0"})
    with pytest.raises(InputError, match="payloads"):
        load_model(folder)


@settings(max_examples=60)
@given(name=st.sampled_from(["lumber-percentile", "pulp", "steel-wavelet"]), value=VALUES, data=st.data())
def test_any_edit_of_a_card_ends_in_a_model_or_a_clear_error(tmp_path_factory, name, value, data):
    folder = shutil.copytree(bundled("models") / name, tmp_path_factory.mktemp("edited") / name)
    edit_card(folder, **{data.draw(st.sampled_from(sorted(json.loads((folder / "model.json").read_text())))): value})
    try:
        assert load_model(folder).card.classes
    except FlawlineError as error:
        assert str(folder) in str(error)
