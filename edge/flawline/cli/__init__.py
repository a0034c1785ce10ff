"""The `flawline` commands."""
