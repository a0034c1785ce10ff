"""Compact networks: their shapes, what they are shown, how they learn and how they are exported."""
