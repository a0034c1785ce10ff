"""Fits and measures the bundled metric for wood species: `python -m flawline_tools.wood_metric`."""
