"""Offline tools: data sets, trainers, evaluation and benchmarks."""

import flawline  # noqa: F401  (turns ONNX Runtime's telemetry off)
