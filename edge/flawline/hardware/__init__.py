"""Drivers for cameras, lights and digital lines."""
