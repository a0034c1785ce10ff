"""What a calibration is to achieve, and what it asks of the person at each step."""

from dataclasses import dataclass, replace

from flawline.calibration.record import ProfileRecord, Scene
from flawline.calibration.response import ResponseName
from flawline.hardware.targets import Target
from flawline.imaging.correction import GAMMA
from flawline.types import Box


@dataclass(frozen=True)
class Plan:
    scene: Scene = "belt"
    belt_mm_s: float | None = None  # None for things that lie still
    blur_px: float = 1.0
    white_level: float = 235.0
    lamps: tuple[str, ...] | None = None  # None: all of them
    lane_px: tuple[int, int] | None = None  # None: found on the empty belt
    patch_px: Box | None = None
    response: ResponseName | None = None  # None: measured, or an ordinary gamma where that cannot be done

    @property
    def gamma(self) -> float:
        """Models know ordinary pictures; but dirt in a backlit sheet is judged by the share of light it holds back."""
        return 1.0 if self.scene == "backlit" else GAMMA

    @classmethod
    def like(cls, record: ProfileRecord, belt_mm_s: float | None) -> "Plan":
        """The aims of an example or of an earlier profile, and none of its measurements."""
        return cls(record.scene, belt_mm_s, record.blur_px, record.white_level)


@dataclass(frozen=True)
class Step:
    key: str
    title: str
    instruction: str
    target: Target
    question: str | None = None  # a number that `measure` needs
    optional: bool = False


@dataclass(frozen=True)
class Outcome:
    ok: bool
    text: str


def steps_for(scene: Scene) -> tuple[Step, ...]:
    card = "a clean sheet of the material" if scene == "backlit" else "a clean, matt white card"
    focus = Step(
        "focus",
        "Focus",
        "Lay the printed target flat, at the height of the face that you inspect, in the middle of the view. "
        "Stop the belt. If the lens has a focus ring, turn it until the dots are sharpest.",
        "target",
    )
    scale = Step(
        "scale",
        "Scale and lens",
        "Leave the target where it is. Printers shrink pages, so measure its line with a steel rule.",
        "target",
        question="Length of the line in mm",
    )
    light = Step("light", "Lamp and exposure", f"Put {card} in the target's place. It must fill the view.", "card")
    flat = Step(
        "flat",
        "Even light",
        "Slide it slowly to and fro while it is measured, keeping the view filled and your hands out of it.",
        "card",
        optional=True,
    )
    dark = Step("dark", "Black level", "Cover the lens, without moving the camera.", "cap", optional=True)
    belt = Step("background", "Empty belt", "Uncover the lens, take everything off the belt, and let it run.", "empty")
    if scene != "belt":
        instruction = "Uncover the lens, and fill the view with sound material as it lies in production."
        belt = replace(belt, title="Material", instruction=instruction, target="material")
    return focus, scale, light, flat, dark, belt
