import numpy as np
import pytest

from flawline.calibration.profile import Profile, drive, example_names, load_example, load_profile, save_profile
from flawline.calibration.record import ProfileRecord
from flawline.errors import DeviceError, SettingsError
from tests.hardware.scene import s_curve

LEAST = "size_px: [128, 96]\nmm_per_px: 0.3\n"


def written(folder, text):
    (folder / "profile.yaml").write_text(text)
    return folder


def test_a_size_and_a_scale_are_enough(tmp_path):
    profile = load_profile(written(tmp_path, LEAST))
    pixels = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)
    assert np.array_equal(profile.view().lane[0].apply(pixels), pixels)
    assert (profile.view().mm_per_px, profile.max_speed_mm_s) == (0.3, None)


def test_an_example_is_sound_but_never_measures():
    assert example_names() == ["end-grain", "lumber", "pulp", "steel"]
    for name in example_names():
        assert load_example(name).example
        with pytest.raises(SettingsError, match="not measured on your camera"):
            load_profile(name)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("format: 3", r"profile\.yaml:3: format: this program reads formats up to 2"),
        ("lane_px: [100, 200]", "between 0 and 128"),
        ("patch_px: [0, 90, 20, 120]", "128 x 96"),
        ("belt: [1, 2, 3]", "Did you mean belt_rgb"),
        ("fields_sha256: abc", "missing or damaged"),
        ("fields_sha256: ../x", "fields_sha256"),
    ],
)
def test_a_wrong_profile_is_explained(tmp_path, more, words):
    with pytest.raises(SettingsError, match=words):
        load_profile(written(tmp_path, LEAST + more))


def test_saving_again_replaces_the_fields_and_the_digest(tmp_path):
    record = ProfileRecord(size_px=(128, 96), mm_per_px=0.3)
    first, second = (
        save_profile(Profile("a", record, {"gain": np.full((2, 2, 3), gain)}), tmp_path) for gain in (1, 2)
    )
    assert first.digest != second.digest == load_profile(tmp_path).digest
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("controls: {exposure_us: 20}", "exposure_us is 100.0, not 20.0"),
        ("controls: {focus: 3}", "focus is not available"),
        ("lamps: {ring: 1}", "the lamp ring, which the station file lacks"),
    ],
)
def test_a_camera_that_cannot_keep_to_the_profile_is_refused(board, tmp_path, more, words):
    devices = board.devices(board.camera("usb"))
    devices.camera.open()
    with pytest.raises(DeviceError, match=words):
        drive(load_profile(written(tmp_path, LEAST + more)), devices)


def test_a_profile_from_before_the_fixed_tuning_gets_the_pictures_that_it_was_made_for(board, tmp_path):
    devices = board.devices(board.camera("picamera"))
    devices.camera.open()
    levels = []
    for more in ("", "gamma: 2.2", ""):
        drive(load_profile(written(tmp_path, f"{LEAST}controls: {{exposure_us: 1006}}\n{more}")), devices)
        levels.append(int(devices.camera.read(5).pixels[48, 64, 1]))
    assert levels == pytest.approx([255 * s_curve((200 / 255) ** 2.2), 200, levels[0]], abs=2)
