"""Teaches a trained detector from a few dozen pictures, with numpy alone."""
