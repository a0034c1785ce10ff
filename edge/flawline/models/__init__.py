"""A model as a folder, its self-test, and its run over a surface in tiles."""
