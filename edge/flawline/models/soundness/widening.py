"""Widens a record of sound surface, so that it also holds another's."""

import numpy as np

from flawline.models.soundness.record import DIRECTIONS, Judgeable, Material, SoundSurface


def with_limits_of(own: SoundSurface, other: SoundSurface) -> SoundSurface:
    """What can be judged, and what counts as its material."""
    limits, material = other.judgeable.model_dump(), own.material
    for name, value in own.judgeable:
        limits[name] = (np.maximum if name.startswith("most_") else np.minimum)(value, limits[name]).tolist()
    if material and other.material:
        ends = {name: (*span, *getattr(other.material, name)) for name, span in material}
        material = Material(**{name: (min(values), max(values)) for name, values in ends.items()})
    return own.model_copy(update={"judgeable": Judgeable(**limits), "material": material})


def with_colours_of(own: SoundSurface, other: SoundSurface) -> SoundSurface:
    """The other's polytope is taken as an ellipsoid, to measure it in the own radii."""
    if not (own.colours and other.colours):
        return own
    stretched = np.linalg.norm(DIRECTIONS * np.divide(other.colours.radii, own.colours.radii), axis=1)
    reaches = np.maximum(own.colours.reaches, other.colours.reaches * stretched / np.linalg.norm(DIRECTIONS, axis=1))
    evidence = max(own.colours.least_evidence, other.colours.least_evidence)
    colours = own.colours.model_copy(
        update={
            "reaches": reaches.round(5).tolist(),
            "least_evidence": evidence,
            "is_plain": own.colours.is_plain and other.colours.is_plain,
        }
    )
    return own.model_copy(update={"colours": colours})
