"""What a station's file says about its store."""

from typing import Literal

from pydantic import Field

from flawline.files.settings import Settings


class StoreSettings(Settings):
    records_days: float = Field(default=400, gt=0)
    records_mb: float = Field(default=2000, ge=1)
    pictures: Literal["all", "not_passed", "none"] = "all"
    pictures_days: float = Field(default=30, gt=0)
    pictures_mb: float = Field(default=4000, ge=1)
    passed_pictures_mb_a_day: float = Field(default=8000, ge=0)  # spares the card
    keep_free_mb: float = Field(default=300, ge=5)
