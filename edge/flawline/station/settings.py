"""The station's one file of settings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from flawline.files.settings import RelativePath, Settings
from flawline.grading.judge import JudgingSettings
from flawline.hardware.settings import GateSettings, HardwareSettings
from flawline.mqtt.settings import MqttSettings, StationId
from flawline.plc.settings import ModbusSettings
from flawline.reporting.identity import default_station_id
from flawline.station.web_settings import WebSettings
from flawline.store.settings import StoreSettings
from flawline.tracking.settings import PieceSettings
from flawline.types import Face, Units


def _folder_or_name(text: str, info: ValidationInfo) -> str:
    beside = (info.context or {}).get("folder", Path()) / text
    return str(beside) if "/" in text or beside.is_dir() else text


FolderOrName = Annotated[str, Field(pattern=r"^[^\x00]{1,250}$"), AfterValidator(_folder_or_name)]
"""A folder beside the settings file, or else the name of something bundled."""


class BeltSettings(Settings):
    travel: Literal["pictures", "encoder", "speed"] = "pictures"
    speed_mm_s: float | None = Field(None, gt=0, le=50_000)
    between_cameras_mm: float | None = Field(None, ge=-20_000, le=20_000)  # positive if the back camera comes second

    @model_validator(mode="after")
    def _speed_goes_with_its_travel(self) -> "BeltSettings":
        if (self.travel == "speed") != (self.speed_mm_s is not None):
            raise ValueError("`travel: speed` and `speed_mm_s` go together. Give both or neither")
        return self


class BackSettings(Settings):
    """How a board's second face is seen."""

    profile: FolderOrName | None = None  # the back camera's
    turned_over: bool = False  # or each board is run twice under the one camera
    tolerance_mm: float = Field(5, gt=0, le=100)  # between the sizes of the two faces
    within_s: float = Field(120, ge=1, le=3600)  # turned over: from the end of one run to the start of the next

    @model_validator(mode="after")
    def _has_one_way(self) -> "BackSettings":
        if (self.profile is not None) == self.turned_over:
            raise ValueError("give either the back camera's `profile`, or `turned_over: true`")
        return self


class ProductSettings(JudgingSettings):
    profile: FolderOrName
    model: FolderOrName
    sensitivity: float = Field(0, ge=-1, le=1)
    pieces: PieceSettings = PieceSettings()
    back: BackSettings | None = None

    @model_validator(mode="after")
    def _only_boards_have_a_back(self) -> "ProductSettings":
        if self.back and self.pieces.kind != "separate":
            raise ValueError("`back` needs separate pieces on a belt. Remove it, or `kind` under `pieces`")
        return self

    def profiles(self) -> dict[Face, str]:
        """One for each camera."""
        back = self.back and self.back.profile
        return {"front": self.profile, "back": back} if back else {"front": self.profile}


class RunSettings(Settings):
    """All but the devices, which the demo simulates."""

    format: int = Field(1, ge=1, le=1)
    station: StationId = Field(default_factory=default_station_id)
    state: RelativePath = Field(Path("state"), validate_default=True)
    units: Units = "mm"  # of what people read and type; records and messages stay in mm
    threads: int | None = Field(None, ge=1, le=64)  # None: one for each core
    belt: BeltSettings = BeltSettings()
    products: dict[Annotated[str, Field(min_length=1, max_length=80)], ProductSettings] = Field(min_length=1)
    mqtt: MqttSettings | None = None
    modbus: ModbusSettings | None = None
    store: StoreSettings = StoreSettings()
    web: WebSettings = WebSettings()
    _file: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _note_the_file(self, info: ValidationInfo) -> "RunSettings":
        self._file = (info.context or {}).get("file")
        return self

    @model_validator(mode="after")
    def _back_camera_has_profiles(self) -> "RunSettings":
        has_two = self.belt.between_cameras_mm is not None
        for name, product in self.products.items():
            if has_two and not (product.back and product.back.profile):
                raise ValueError(f"with two cameras, product {name} needs `back: {{profile: FOLDER}}`")
            if not has_two and product.back and product.back.profile:
                raise ValueError(
                    f"the back profile of {name} needs `back_camera`, and `between_cameras_mm` under `belt`"
                )
        return self

    @property
    def file(self) -> Path | None:
        """The station file that these were read from."""
        return self._file


class SimulatedSettings(RunSettings):
    """The demo's file."""

    gate: GateSettings | None = None


class StationSettings(RunSettings, HardwareSettings):
    @model_validator(mode="after")
    def _travel_has_its_source(self) -> "StationSettings":
        if (self.belt.travel == "encoder") != (self.encoder is not None):
            raise ValueError("`encoder` and `belt: {travel: encoder}` go together. Give both or neither")
        if (self.back_camera is None) != (self.belt.between_cameras_mm is None):
            raise ValueError("`back_camera` and `between_cameras_mm` under `belt` go together. Give both or neither")
        triggered = any(product.pieces.kind == "triggered" for product in self.products.values())
        if self.all_gates() and triggered and self.belt.travel == "pictures":
            raise ValueError("a gate for triggered pieces needs `belt: {travel: encoder}` or a set speed")
        return self
