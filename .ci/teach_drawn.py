"""Teaches drawn clear boards with the installed commands, and checks that a knotty one is rejected."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from flawline.files.images import encode_image
from flawline.sim.materials.lumber import draw

random = np.random.default_rng(0)
Path("good").mkdir(exist_ok=True)
for number in range(12):
    Path(f"good/{number}.png").write_bytes(encode_image(draw(random, 100, 100, defect_count=0).pixels, ".png"))
Path("knotty.png").write_bytes(encode_image(draw(random, 100, 100, defect_count=4).pixels, ".png"))
subprocess.run([sys.executable, "-m", "flawline_tools", "train", "good-only", "good", "-o", "taught"], check=True)
line = subprocess.check_output([sys.executable, "-m", "flawline", "inspect", "-m", "taught", "--json", "knotty.png"])
sys.exit(None if json.loads(line)["verdict"] == "reject" else "The taught model passed a knotty board.")
