import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import SettingsError
from flawline.files.settings import read_settings
from flawline.station.settings import StationSettings

GOOD = """\
station: 010
camera:
  kind: usb
  frames_per_s: 30
products:
  no:
    profile: profiles/pine
    model: lumber
    pieces: {kind: continuous, length_mm: 1e3}
"""


def read(folder, text, encoding="utf-8"):
    (folder / "s.yaml").write_bytes(text.encode(encoding, "replace"))
    return read_settings(folder / "s.yaml", StationSettings)


def test_values_mean_what_was_typed_and_paths_count_from_the_file(tmp_path):
    station = read(tmp_path, GOOD)
    assert (station.station, station.state) == ("010", tmp_path / "state")
    product = station.products["no"]
    assert (product.profile, product.model, product.pieces.length_mm) == (f"{tmp_path}/profiles/pine", "lumber", 1000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_alike(tmp_path, encoding):
    assert read(tmp_path, GOOD.replace("\n", "\r\n\r\n"), encoding) == read(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("frames_per_s", "frame_per_s", "s.yaml:4: unknown key camera.frame_per_s. Did you mean frames_per_s"),
        ("length_mm", "lenght_mm", "s.yaml:9: .* Did you mean length_mm"),
        ("camera:", "Camera:", "s.yaml:2: .* Did you mean camera"),
        ("products:", "station: b\nproducts:", "s.yaml:5: station is already set on line 1"),
        ("30", "30 fps", "s.yaml:4: .* no unit"),
        ("30", "true", "s.yaml:4: "),
        ("30", ".nan", "s.yaml:4: "),
        ("continuous", "continous", "s.yaml:9: .*'continuous'"),
        ("usb", "webcam", "s.yaml:[23]: .*'usb'"),
        ("    model: lumber\n", "", "s.yaml:6: products.no lacks model"),
        ("  frames", "\tframes", "s.yaml:4: .*spaces"),
        ("station: 010", "belt: {travel: encoder}", "go together"),
        ("station: 010", "format: 2", "s.yaml:1: format"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_hint(tmp_path, old, new, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, GOOD.replace(old, new))


@pytest.mark.parametrize(
    "text",
    [
        "a: &a [*a]",
        "a: " + "[" * 5000,
        "#" * 300_000,
        "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)),
    ],
    ids=["cycle", "deep", "large", "laughs"],
)
def test_a_file_past_the_limits_is_refused(tmp_path, text):
    with pytest.raises(SettingsError, match=r"limit|deeper"):
        read(tmp_path, text)


@pytest.mark.parametrize("line", ["  password: [hunter2", "  password: {hunter2: 1}", "  pasword: hunter2"])
def test_errors_do_not_repeat_a_password(tmp_path, line):
    with pytest.raises(SettingsError) as refusal:
        read(tmp_path, f"{GOOD}mqtt:\n  url: mqtt://localhost\n{line}\n")
    assert "hunter2" not in str(refusal.value)


@settings(max_examples=300)
@given(st.integers(0, len(GOOD)), st.integers(0, 12), st.text(" \n\t:-[]{},&*!|>'\"#%@~?a1./\0é", max_size=6))
def test_any_edit_ends_in_settings_or_a_clear_error(tmp_path_factory, start, length, insert):
    try:
        assert read(tmp_path_factory.getbasetemp(), GOOD[:start] + insert + GOOD[start + length :]).products
    except SettingsError as error:
        assert "s.yaml" in str(error)
