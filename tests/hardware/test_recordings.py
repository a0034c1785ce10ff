import os

import cv2
import numpy as np

from flawline.hardware.recordings import WatchedFolder
from flawline.hardware.settings import FolderSettings


def test_each_page_of_a_raw_file_is_a_frame_and_the_last_completes_it(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [np.full((8, 8), level * 16, np.uint16) for level in (10, 20)])
    os.utime(tmp_path / "a.tif", (1000, 1000))
    camera = WatchedFolder(FolderSettings(kind="folder", path=tmp_path, bits=12))
    frames = iter(lambda: camera.read(0), None)
    given = [(frame.pixels[0, 0, 0], camera.last_file, camera.changes()[0]) for frame in frames]
    assert given == [(10, "a.tif frame 0", []), (20, "a.tif frame 1", [("a.tif", 1000)])]
