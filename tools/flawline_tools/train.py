"""The table of trainers."""

from flawline.cli.group import LazyGroup

command = LazyGroup(
    "train",
    "flawline_tools.trainers",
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
)
