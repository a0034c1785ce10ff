"""Fits the learned filters and their network."""
