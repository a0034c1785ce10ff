"""Colour percentiles of blocks, for lumber."""
