"""The `flawline-tools` command."""

from flawline.cli.group import LazyGroup

main = LazyGroup(
    "flawline-tools",
    "flawline_tools",
    {
        "train": "Train a model from pictures.",
        "import": "Make a model of an Ultralytics ONNX export.",
        "evaluate": "Measure a model on labelled pictures.",
        "record-surface": "Show a model what sound surface looks like.",
        "wavelet-table": "Detection and false rate of a wavelet model at each scale.",
        "draw-sheets": "Draw synthetic pulp sheets with known specks.",
    },
    "Train and measure models for flawline.",
    {"import": "import_model"},
)
