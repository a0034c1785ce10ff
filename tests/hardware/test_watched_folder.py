import os

import numpy as np

from flawline.files.images import encode_image
from flawline.hardware.recordings import WatchedFolder
from flawline.hardware.settings import FolderSettings


def test_a_restart_gives_only_the_pictures_that_came_since(tmp_path):
    def put(name, level):
        (tmp_path / name).write_bytes(encode_image(np.full((8, 8, 3), level, np.uint8), ".png"))
        os.utime(tmp_path / name, (1000, 1000))

    def levels_of_a_run():
        camera = WatchedFolder(FolderSettings(kind="folder", path=tmp_path))
        camera.remember_in(tmp_path / "state/watched.json")
        levels = [frame.pixels[0, 0, 0] for frame in iter(lambda: camera.read(0), None)]
        camera.close()
        return levels

    put(os.fsdecode(b"b\xe5.png"), 1)
    assert levels_of_a_run() == [1]
    put("a.png", 2)
    assert (levels_of_a_run(), levels_of_a_run()) == ([2], [])
