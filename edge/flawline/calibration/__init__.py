"""Profiles of camera and light: making them, keeping them and watching for drift from them."""
