"""The screens for wood species, on a station or on a rig of their own."""
