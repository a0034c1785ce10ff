"""Surface-inspection firmware for a Raspberry Pi or Jetson, a camera and a lamp."""

import os

# ONNX Runtime reads this as it loads, which is why it is set before any module can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Our matrix products are small, and the threads of numpy's BLAS would spin between them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
