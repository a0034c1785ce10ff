"""Adapts a trained detector to a few dozen pictures, with numpy alone."""
