import pytest

from flawline.errors import DeviceError
from flawline.files.archives import zipped
from flawline.files.durable import write_durably


def test_a_file_that_cannot_be_read_is_blamed_and_not_the_archive(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(DeviceError, match="loop: cannot be read"):
        write_durably(tmp_path / "all.zip", zipped([("gone", tmp_path / "gone"), ("loop", tmp_path / "loop")]))
    assert not (tmp_path / "all.zip").exists()
