"""One trainer for each method. Each imports the firmware's features and adds only the fitting."""

from flawline.cli.group import LazyGroup

command = LazyGroup(
    "train",
    "flawline_tools.train",
    {
        "good-only": "Learn any surface from good pieces alone; runs on the station.",
        "detector": "A compact network that finds, outlines and names defects.",
        "classifier": "A compact network that gives each picture one label.",
        "percentile": "Colour percentiles of blocks, for lumber.",
        "wavelet": "Wavelet hidden Markov trees, for steel strip.",
        "strip": "A compact network for metal strip, where textures are defects too.",
        "filters": "Learned filters, for dirt in pulp.",
    },
    "Train a model: flawline-tools train METHOD DATA -o MODEL.",
    {name: f"{name}.command" for name in ("detector", "classifier", "percentile", "wavelet", "filters")}
    | {"good-only": "anomaly.command", "strip": "detector.strip_command"},
)
