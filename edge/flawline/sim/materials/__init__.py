"""Drawn materials whose defects are known."""
