"""Learned filters, for dirt in pulp."""
