"""Surface-inspection firmware for a Raspberry Pi or Jetson, a camera and a lamp."""

import os
from contextlib import suppress
from pathlib import Path

_SERVICE_CACHE = Path("/var/cache/flawline")

# ONNX Runtime reads this as it loads, which is why it is set before any module can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Our matrix products are small, and the threads of numpy's BLAS would spin between them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The service's user shares its compiled loops. Nobody else may, since root would leave files that it cannot replace.
with suppress(OSError):
    if _SERVICE_CACHE.stat().st_uid == os.geteuid():
        os.environ.setdefault("NUMBA_CACHE_DIR", str(_SERVICE_CACHE))
