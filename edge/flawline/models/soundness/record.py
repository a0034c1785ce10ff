"""`surface.json`: what sound surface looked like in a model's training pictures, and how well it could be seen."""

from functools import cached_property
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flawline.types import Floats

SURFACE_NAME = "surface.json"

DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)], np.float32)
"""From the middle of a cube to its faces, edges and corners."""

Positive = Annotated[float, Field(gt=0)]
Span = tuple[float, float]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Judgeable(_Record):
    """Limits on a `Survey`. The defaults refuse what would hide a defect on nearly any surface."""

    least_level: float = 45
    most_noise: float = 0.2
    least_detail: tuple[float, float] = (0, 0.0025)
    least_structure: tuple[float, float] = (0.16, 0.15)  # white noise gives up to 0.14 and 0.05
    # A brushed or patterned surface has none of these three, so they need a record.
    least_weak_detail: float = 0
    least_isotropy: float = 0  # the weak detail over the coarse
    least_evenness: float = 0  # a poor patch's detail over a rich one's


class Colours(_Record):
    """How far sound surface strays from its own dominant colour, in the space of `imaging.colour_cells`."""

    usual: tuple[float, float, float]  # the dominant colour of most pictures
    radii: tuple[Positive, Positive, Positive]
    reaches: list[Positive] = Field(min_length=len(DIRECTIONS), max_length=len(DIRECTIONS))
    """For each of DIRECTIONS, the greatest projection on it of a sound colour's offset, in radii."""
    least_evidence: Positive = 5.0  # that a region needs at the model's own threshold
    is_plain: bool = False  # it has no sharp-edged patches of its own, as the grain of wood does

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        """The usual colour, the radii, and the normals of the polytope that holds sound surface."""
        usual, radii, reaches = (np.array(values, np.float32) for values in (self.usual, self.radii, self.reaches))
        return usual, radii, DIRECTIONS / radii / reaches[:, None]


class Material(_Record):
    """The range over whole pictures."""

    warmth: Span
    greenness: Span
    coherence: Span
    pigment: Span = (0, 0)  # see `ColourMap.pigment`


class SoundSurface(_Record):
    """With no arguments, it is what holds for a model of which nothing is known."""

    format: Literal[1, 2] = 2  # 1 lacks the limits that default to 0, `pigment` and `is_plain`
    tiles: int = 0  # that it was measured on
    judgeable: Judgeable = Judgeable()
    colours: Colours | None = None
    material: Material | None = None

    def pack(self) -> dict[str, bytes]:
        return {SURFACE_NAME: self.model_copy(update={"format": 2}).model_dump_json(indent=2).encode() + b"\n"}


EVEN_SURFACE = SoundSurface(
    colours=Colours(usual=(5, 0, 0), radii=(0.4, 0.2, 0.1), reaches=(2 * np.linalg.norm(DIRECTIONS, axis=1)).tolist())
)
"""Of one colour, which is not known; wider than what was measured on wood, steel or pulp."""

ANY_SURFACE = SoundSurface(
    judgeable=Judgeable(least_level=0, most_noise=100, least_detail=(0, 0), least_structure=(0, 0))
)
