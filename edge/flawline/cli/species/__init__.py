"""The commands for wood species."""
