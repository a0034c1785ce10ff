import pytest

from flawline.errors import SettingsError
from flawline.files.settings import read_settings
from flawline.grading.rules import Rules
from tests.station.test_settings import GOOD, read


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("usb", "webcam", "s.yaml:3: camera.kind cannot be 'webcam'. Choose from"),
        ("  kind: usb\n", "", "s.yaml:2: camera lacks kind. Add it. Choose from: .*usb"),
        ("1e3", "1,5", "s.yaml:9: the comma before 5 .* decimal point"),
    ],
)
def test_a_slip_is_told_in_plain_words(tmp_path, old, new, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, GOOD.replace(old, new))


def test_a_list_whose_item_is_wrong_is_not_also_called_empty(tmp_path):
    (tmp_path / "r.yaml").write_text("grades:\n  - name: A\n    rules:\n      - {largets: 1}\n")
    with pytest.raises(SettingsError, match="largets") as refusal:
        read_settings(tmp_path / "r.yaml", Rules)
    assert "at least 1" not in str(refusal.value)


def test_web_false_turns_the_page_off(tmp_path):
    assert [read(tmp_path, f"{GOOD}web: {word}").web.enabled for word in ("false", "Off", "true")] == [0, 0, 1]
