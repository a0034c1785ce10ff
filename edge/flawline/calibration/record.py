"""What `profile.yaml` holds."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from flawline.files.settings import Settings
from flawline.hardware.settings import Side

FORMAT = 2
MAX_MEGAPIXELS = 70

Scene = Literal["belt", "web", "backlit"]
"""Pieces on a belt; material that fills the view; or sheets lit from behind."""

Level = Annotated[float, Field(ge=0, le=255)]
Positive = Annotated[float, Field(gt=0)]
Row = tuple[float, float, float]


class ControlsRecord(Settings):
    exposure_us: float | None = Field(default=None, gt=0, le=10_000_000)
    gain: float | None = Field(default=None, ge=0)
    white_balance: tuple[Positive, ...] | None = Field(default=None, min_length=1, max_length=2)
    focus: float | None = Field(default=None, ge=0)


class LensRecord(Settings):
    """Leads from a corrected pixel to a raw one; `calibration.lens` has the formula."""

    perspective: tuple[Row, Row, Row]
    radial: tuple[float, float]
    centre: tuple[float, float] = (0, 0)

    @field_validator("perspective")
    @classmethod
    def _shows_a_plane(cls, rows: tuple[Row, Row, Row]) -> tuple[Row, Row, Row]:
        if not 0.01 < np.linalg.det(rows) < 100:
            raise ValueError("these numbers are no view of a plane. Calibrate again")
        return rows


class ProfileRecord(Settings):
    format: int = 1
    example: bool = False
    about: str = ""
    size_px: tuple[Side, Side]
    mm_per_px: float = Field(ge=0.0001, le=100)
    scene: Scene = "belt"
    controls: ControlsRecord = ControlsRecord()
    lamps: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    blur_px: float = Field(default=1.0, gt=0, le=20)
    flash_us: Positive | None = None  # of a strobe, which then freezes the motion in place of the exposure
    white_level: float = Field(default=235, ge=50, le=250)
    gamma: float | None = Field(default=None, ge=1, le=3)  # of corrected pictures; None: as the camera codes them
    belt_rgb: tuple[Level, Level, Level] | None = None
    lane_px: tuple[int, int] | None = None
    patch_px: tuple[int, int, int, int] | None = None
    reference_level: float | None = Field(default=None, ge=10, le=250)  # of the patch or, without one, of the material
    edge_sharpness: float | None = Field(default=None, gt=0, le=1)
    lens: LensRecord | None = None
    fields_sha256: str | None = Field(default=None, pattern="^[0-9a-f]+$")

    @field_validator("format")
    @classmethod
    def _is_known(cls, number: int) -> int:
        if not 1 <= number <= FORMAT:
            raise ValueError(f"this program reads formats up to {FORMAT}. Update flawline, or calibrate again")
        return number

    @model_validator(mode="after")
    def _fits_the_frame(self) -> "ProfileRecord":
        width, height = self.size_px
        if width * height > MAX_MEGAPIXELS * 1_000_000:
            raise ValueError(f"size_px is over the limit of {MAX_MEGAPIXELS} megapixels")
        left, right = self.lane_px or (0, width)
        if not 0 <= left <= right - 32 <= width - 32:
            raise ValueError(f"lane_px must be [from, to], at least 32 apart, between 0 and {width}")
        left, top, right, bottom = self.patch_px or (0, 0, width, height)
        if not (0 <= left <= right - 8 <= width - 8 and 0 <= top <= bottom - 8 <= height - 8):
            raise ValueError(f"patch_px must be [left, top, right, bottom], 8 pixels or more, in {width} x {height}")
        return self
