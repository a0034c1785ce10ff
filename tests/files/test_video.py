import cv2
import numpy as np
import pytest

from flawline.errors import DeviceError, InputError
from flawline.files.video import read_video
from flawline.hardware.devices import EndOfFrames
from flawline.hardware.recordings import VideoFile
from flawline.hardware.settings import VideoSettings

FRAMES = 60
KINDS = [("avi", "MJPG"), ("avi", "XVID"), ("mkv", "XVID"), ("mp4", "mp4v"), ("ts", "mpg2"), ("mpg", "mpg2")]


def record(path, codec):
    scene = cv2.resize(np.random.default_rng(0).integers(0, 255, (40, 12, 3), np.uint8), (96, 400))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 25, (96, 64))
    for top in range(0, 5 * FRAMES, 5):
        writer.write(scene[top : top + 64])
    writer.release()
    return path


def frames(path):
    """Each frame, or its error; and last the error with which the file ends."""
    found = []
    try:
        found.extend(pixels for pixels, _ in read_video(path))
    except InputError as error:
        found.append(error)
    return found


def is_sound(frame):
    return isinstance(frame, np.ndarray)


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_a_video_cut_short_ends_in_an_error_and_gives_no_patched_frame(tmp_path, suffix, codec):
    path = record(tmp_path / f"a.{suffix}", codec)
    whole, content = frames(path), path.read_bytes()
    assert [is_sound(frame) for frame in whole] == [True] * FRAMES
    for share in (0.31, 0.52, 0.83):
        path.write_bytes(content[: int(share * len(content))])
        cut = frames(path)
        assert not is_sound(cut[-1])
        assert {frame.tobytes() for frame in cut if is_sound(frame)} <= {frame.tobytes() for frame in whole}


def test_frames_are_given_again_after_damage_in_the_middle(tmp_path):
    path = record(tmp_path / "a.mpg", "mpg2")
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 200] = bytes(200)
    path.write_bytes(content)
    sound = [is_sound(frame) for frame in frames(path)]
    assert (sound[0], all(sound), sound[-1]) == (True, False, True)

    camera, given, faults = VideoFile(VideoSettings(kind="video", path=path)), 0, 0
    with pytest.raises(EndOfFrames):
        while True:
            try:
                given += bool(camera.read(0))
            except DeviceError:
                faults += 1
    assert (given, faults) == (sum(sound), 1)


def test_a_video_that_lasts_longer_than_its_frames_is_sound(tmp_path):
    path = record(tmp_path / "a.mkv", "XVID")
    content = bytearray(path.read_bytes())
    duration = content.index(b"\x44\x89\x88") + 3  # as when the sound goes on
    content[duration : duration + 8] = np.array(9000, ">f8").tobytes()
    path.write_bytes(content)
    assert [is_sound(frame) for frame in frames(path)] == [True] * FRAMES


def test_a_recording_that_began_between_key_frames_is_sound(tmp_path):
    path = record(tmp_path / "a.ts", "mpg2")
    path.write_bytes(path.read_bytes()[188 * 30 :])
    late = frames(path)
    assert len(late) > FRAMES / 2
    assert all(map(is_sound, late))
