"""Decodes the detectors that release 0.1.0 trained, whose cells are laid out otherwise. None is trained now."""
