"""`model.json`: what a model is, where it came from and how well it did."""

from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field

CARD_NAME = "model.json"
FORMAT: Final = 2

Outline = Literal["rectangle", "any"]
"""The shape of a sound piece. Only a rectangle can be seen to lack material."""


class DataCredit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str
    credit: str = ""
    synthetic: bool = False


class ModelCard(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1, 2] = FORMAT
    method: str
    classes: list[str] = Field(min_length=1)
    threshold: float = Field(gt=0, lt=1)
    mm_per_px: float | None = Field(default=None, gt=0)  # pictures of a known scale are brought to this one
    needs_scale: bool = False
    # A card that leaves out one of these three gets its method's value.
    outline: Outline = "rectangle"
    fills_picture: bool = False  # no background is looked for in a still picture
    counts_dirt: bool = False
    clipped_limit: float = Field(default=0.25, ge=0, le=1)  # a larger saturated share counts as unseen
    edge_class: str | None = None  # what an unknown, bark-like band along a side is called
    parameters: dict[str, Any] = {}  # the method's own; its inspector checks them
    data: DataCredit
    scores: dict[str, Any] = {}  # on held-out pieces
    payloads: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str] = {}  # file name to SHA-256
