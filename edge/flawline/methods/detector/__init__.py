"""A compact network that finds, outlines and names defects."""
