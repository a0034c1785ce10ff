"""Builds the bundled backbone from its published weights: `python -m flawline_tools.backbone`."""
