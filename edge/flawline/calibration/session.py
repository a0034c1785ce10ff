"""One calibration, step by step, free of any user interface: the command and the page both lead through this."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import ValidationError

from flawline.calibration import background, fields
from flawline.calibration.dots import LEAST_DOTS, find_dots
from flawline.calibration.drift import LEAST_BELT_LEVEL, material_level
from flawline.calibration.focus import FocusWatch
from flawline.calibration.lens import fit_geometry
from flawline.calibration.lighting import Lighting
from flawline.calibration.profile import Profile, save_profile
from flawline.calibration.record import FORMAT, ProfileRecord
from flawline.calibration.response import Bracket, fit_response, named_response, power_law_table, take_bracket
from flawline.calibration.sharpness import target_sharpness
from flawline.calibration.shots import Shots, Unfit
from flawline.calibration.steps import Outcome, Plan, Step, steps_for
from flawline.errors import SettingsError
from flawline.files.settings import suggestion
from flawline.hardware.devices import Devices
from flawline.hardware.targets import RULER_PITCHES, TARGET_PITCH_MM, Stage
from flawline.hardware.tuning import tune
from flawline.tracking.conveyor import REACH
from flawline.tracking.view import gap_rows
from flawline.types import Image

_STILL_EXPOSURE_US = 20_000.0
_TARGET_PEAK = 200.0
_HEADROOM = 10
_LEAST_SHARPNESS = 0.3
_WORST_FIT_PX = 1.0
_LEAST_COVER = 0.25
_FLAT_FRAMES, _DARK_FRAMES, _BELT_FRAMES = 32, 8, 8
_RULERS_MM = (10, 3000)


@dataclass(frozen=True, eq=False)
class Preview:
    pixels: Image
    sharpness: float  # of the target, 0 to 1; for turning the focus ring


class Calibration:
    """Needs an open camera, and one thread at a time. Use it in a `with` block, or call `close`."""

    def __init__(self, devices: Devices, plan: Plan) -> None:
        for name in set(plan.lamps or ()) - set(devices.lamps):
            raise SettingsError(f"The station has no lamp {name}. {suggestion(name, list(devices.lamps))}")
        self.steps, self.index = steps_for(plan.scene), 0
        self.known_answer = RULER_PITCHES * TARGET_PITCH_MM if isinstance(devices.camera, Stage) else None
        self._plan = plan
        tune(devices.camera, is_fixed=True)
        self._shots = Shots(devices.camera)
        self._shots.expect(self.steps[0].target)
        levels = {name: float(plan.lamps is None or name in plan.lamps) for name in devices.lamps}
        self._lighting = Lighting(self._shots, devices.lamps, levels)
        self._found: dict[str, Any] = {}
        self._fields: dict[str, np.ndarray] = {}
        self._bracket: Bracket = {}

    def __enter__(self) -> "Calibration":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._shots.expect(None)

    @property
    def step(self) -> Step | None:
        """None when all are done."""
        return self.steps[self.index] if self.index < len(self.steps) else None

    @property
    def mm_per_px(self) -> float:
        """Once the step `scale` is done."""
        return self._found["mm_per_px"]

    def preview(self) -> Preview | None:
        """What the camera sees now; a recording has no now."""
        if self._shots.is_recording:
            return None
        self._shots.set(self._shots.controls)
        if self.index == 0:
            self._lighting.keep_in_range(_TARGET_PEAK, _STILL_EXPOSURE_US)
        pixels = self._shots.one()
        return Preview(pixels, target_sharpness(pixels))

    def measure(self, answer: float | None = None) -> Outcome:
        """Do the present step, and go on to the next if it turns out well."""
        if self.step is None:
            return Outcome(False, "All steps are done. Save the profile.")
        measurements = {
            "focus": self._focus,
            "scale": lambda: self._scale(answer or self.known_answer),
            "light": self._light,
            "flat": self._flat,
            "dark": self._dark,
            "background": self._background,
        }
        try:
            self._shots.set(self._shots.controls)
            text = measurements[self.step.key]()
        except Unfit as unfit:
            self._shots.forget()
            return Outcome(False, str(unfit))
        self._go_to(self.index + 1)
        return Outcome(True, text)

    def skip(self) -> None:
        if not (self.step and self.step.optional):
            raise SettingsError("This step cannot be left out.")
        self._fields.pop(self.step.key, None)
        self._go_to(self.index + 1)

    def back(self) -> None:
        self._go_to(max(self.index - 1, 0))

    def save(self, folder: Path) -> Profile:
        if self.step:
            raise SettingsError(f"The step {self.step.title} is not done yet.")
        return save_profile(self._profile(), folder)

    def _go_to(self, index: int) -> None:
        self.index = index
        self._shots.expect(self.step.target if self.step else None)

    def _focus(self) -> str:
        self._lighting.expose(_TARGET_PEAK, _STILL_EXPOSURE_US)
        motor = ""
        if self._shots.controls.focus is not None:
            acts = self._lighting.focus()
            motor = " The lens motor is set and locked." if acts else " The focus control has no effect on this lens."
        pixels = self._shots.one()
        sharpness = target_sharpness(pixels)
        if sharpness == 0:
            raise Unfit("The target is not in the middle of the view, or it is too dark to be seen.")
        if sharpness < _LEAST_SHARPNESS:
            raise Unfit(f"The dots are blurred: sharpness {sharpness:.0%}, and {_LEAST_SHARPNESS:.0%} is the least.")
        self._dots(pixels)
        self._found = {"size_px": pixels.shape[1::-1], "mm_per_px": 1, "edge_sharpness": round(sharpness, 2)}
        self._profile()  # a lane or patch that does not fit the frame is refused now, not after all steps
        return f"Sharpness is {sharpness:.0%}.{motor}"

    def _scale(self, ruler_mm: float | None) -> str:
        if ruler_mm is None or not _RULERS_MM[0] <= ruler_mm <= _RULERS_MM[1]:
            raise Unfit(f"Give the length of the line in mm, from {_RULERS_MM[0]} to {_RULERS_MM[1]}.")
        places, seen_px = self._dots(self._same_size(self._shots.one()))
        width, height = size_px = self._found["size_px"]
        cover = cv2.contourArea(cv2.convexHull(seen_px.astype(np.float32))) / (width * height)
        if cover < _LEAST_COVER:
            raise Unfit(f"The dots cover only {cover:.0%} of the view. Print the target larger.")
        geometry = fit_geometry(places * ruler_mm / RULER_PITCHES, seen_px, size_px)
        if not geometry.residual_px <= _WORST_FIT_PX * max(width / 1500, 1):
            raise Unfit("The dots do not lie on an even grid. Glue the target to something flat.")
        if not self._plan.response and not self._lighting.flash_us:  # under a strobe, exposure does not set the light
            self._bracket = take_bracket(self._shots)  # now, while both ink and paper are in view
        scale = geometry.mm_per_px
        self._found |= {"mm_per_px": float(f"{scale:.6g}"), "lens": geometry.lens}
        return (
            f"One pixel is {scale:.4g} mm, and the view is {width * scale:.0f} x {height * scale:.0f} mm. "
            + (f"Lens and tilt are corrected by up to {geometry.bend_px:.0f} pixels. " if geometry.lens else "")
            + f"{len(places)} dots over {cover:.0%} of the view fit to {geometry.residual_px:.2f} pixels."
        )

    def _light(self) -> str:
        plan, lighting = self._plan, self._lighting
        aim, blur_mm = plan.white_level - _HEADROOM, plan.blur_px * self._found["mm_per_px"]
        longest_us = min(blur_mm / plan.belt_mm_s * 1e6 if plan.belt_mm_s else math.inf, _STILL_EXPOSURE_US)
        lighting.balance_white()
        peak = lighting.expose(aim, longest_us)
        lighting.check_flicker()
        if peak >= 250:
            raise Unfit("The card is burnt out. Dim the lamp, close the aperture, or shorten the camera's exposure.")
        if peak < aim / 3:
            raise Unfit("There is too little light. Use more, open the aperture, or calibrate for a slower belt.")
        proven = lighting.prove()
        controls = asdict(self._shots.controls)
        self._found |= {"controls": controls, "lamps": lighting.levels, "flash_us": lighting.flash_us}
        seen = f"Seen to act: {', '.join(proven)}. " if proven else ""
        return f"No flicker, and nothing burnt out. {seen}{self._speed_in_words()}"

    def _speed_in_words(self) -> str:
        limit_mm_s, wanted_mm_s = self._profile().max_speed_mm_s, self._plan.belt_mm_s
        if limit_mm_s is None:
            return "The exposure cannot be set from here: lock it in the camera. The fastest belt speed is not known."
        words = f"The belt may run at up to {limit_mm_s:.0f} mm/s for a blur of {self._plan.blur_px:g} px."
        if wanted_mm_s and limit_mm_s < 0.9 * wanted_mm_s:
            words += f" That is less than the {wanted_mm_s:g} mm/s asked for: the camera has no shorter exposure."
        if rate := self._shots.frames_per_s:
            overlap_mm_s = REACH * self._found["size_px"][1] * self._found["mm_per_px"] * rate
            if overlap_mm_s < limit_mm_s:
                words += f" But at the {rate:.3g} frames a second that it gives, the most is {overlap_mm_s:.0f} mm/s."
        return words

    def _flat(self) -> str:
        frames, table = map(self._same_size, self._shots.take(_FLAT_FRAMES)), self._table()
        self._fields["flat"] = flat = fields.flat_field(frames, self._plan.lane_px, table)
        is_measured = fit_response(self._bracket, self._black()) is not None
        response = "was measured" if is_measured else f"is taken to be {self._plan.response or 'an ordinary gamma'}"
        return (
            f"The darkest part had {fields.shading(flat, table, self._plan.gamma):.0%} less light. "
            f"Shading and colour are now evened out. The camera's response {response}."
        )

    def _black(self) -> float:
        return float(self._fields["dark"].mean()) if "dark" in self._fields else 0.0

    def _table(self) -> Image | None:
        black = self._black()
        if (response := fit_response(self._bracket, black)) is None:
            response = named_response(self._plan.response or "gamma", black)
        return power_law_table(response, black, self._plan.gamma)

    def _dark(self) -> str:
        self._fields["dark"] = dark = fields.dark_field(map(self._same_size, self._shots.take(_DARK_FRAMES)))
        return f"Black reads {dark.mean():.1f} of 255."

    def _background(self) -> str:
        plan, correction = self._plan, self._profile().view().frame_correction
        frames = [correction.apply(self._same_size(pixels)) for pixels in self._shots.take(_BELT_FRAMES)]
        seen = cv2.convertScaleAbs(np.mean(frames, axis=0, dtype=np.float32))
        self._found |= {"lane_px": plan.lane_px, "patch_px": plan.patch_px, "reference_level": None}
        text = self._empty_belt(seen) if plan.scene == "belt" else self._material(seen)
        left, right = self._found["lane_px"]
        text += (
            f" The lane, which is all that is inspected, is {(right - left) * self._found['mm_per_px']:.0f} mm wide."
        )
        if patch := self._found["patch_px"]:
            left, top, right, bottom = patch
            if not 30 <= (level := float(seen[top:bottom, left:right].mean())) <= 240:
                raise Unfit(f"The patch reads {level:.0f} of 255. Use a grey one, that reads between 30 and 240.")
            sharpness = FocusWatch(self._profile()).sharpness(self._shots.one())
            self._found |= {"reference_level": round(level, 1), "edge_sharpness": round(sharpness, 2) or None}
            return f"{text} The light is watched on the patch at {list(patch)}."
        return (
            f"{text} The light is watched on {'the gaps between pieces' if plan.scene == 'belt' else 'the material'}."
        )

    def _empty_belt(self, seen: Image) -> str:
        gains = background.row_gains(seen)
        belt, gap = background.without_rows(seen, gains), gap_rows(gains)
        belt, even = (belt[gap], seen[gap]) if gap else (belt, belt)
        left, right = lane_px = self._plan.lane_px or background.find_lane(even)
        background.check_empty(even, lane_px)
        patch_px = self._plan.patch_px or background.find_patch(seen, lane_px)
        level = float(np.median(seen[::4, left:right]))
        if level < LEAST_BELT_LEVEL + 2 and not patch_px:
            raise Unfit(
                "The belt is so dark that a dead lamp would look the same. "
                "Fix a strip of grey card at one side of the view, where no piece passes."
            )
        self._fields["belt"] = background.belt_colours(belt)
        self._fields.pop("belt_rows", None)
        if gains.min() < gains.max():
            self._fields["belt_rows"] = gains
        self._found |= {"lane_px": lane_px, "patch_px": patch_px}
        rollers = " Rollers or a gap cross the view." if "belt_rows" in self._fields else ""
        return f"The belt reads {level:.0f} of 255.{rollers}"

    def _material(self, seen: Image) -> str:
        plan = self._plan
        lane_px = plan.lane_px or (
            background.find_lane(seen, stray_share=0.5) if plan.scene == "web" else (0, seen.shape[1])
        )
        level = material_level(seen[::4, slice(*lane_px)].mean(axis=2), plan.scene)
        if level is None or not 30 <= level <= 245:
            raise Unfit("The material is missing, too dark or burnt out. Fill the view with it; tilt shiny stock.")
        self._found |= {"lane_px": lane_px, "reference_level": round(level, 1)}
        return f"The material reads {level:.0f} of 255."

    def _dots(self, pixels: Image) -> tuple[np.ndarray, np.ndarray]:
        places, seen_px = find_dots(pixels)
        if len(places) < LEAST_DOTS:
            raise Unfit(
                f"Fewer than {LEAST_DOTS} dots of the target were found. They must be 4 pixels wide or more: "
                "print it finer for a small view, or larger for a wide one."
            )
        return places, seen_px

    def _same_size(self, pixels: Image) -> Image:
        if pixels.shape[1::-1] != self._found["size_px"]:
            raise Unfit("This picture has another size than the target's. Take all with the same camera settings.")
        return pixels

    def _profile(self) -> Profile:
        plan, measured = self._plan, dict(self._fields)
        aims = {
            name: getattr(plan, name) for name in ("scene", "blur_px", "white_level", "gamma", "lane_px", "patch_px")
        }
        try:
            record = ProfileRecord.model_validate({"format": FORMAT} | aims | self._found)
        except ValidationError as error:
            raise SettingsError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
        if (table := self._table()) is not None:
            measured["table"] = table
        if (flat := measured.pop("flat", None)) is not None:
            measured["gain"] = fields.gain_field(flat, measured.get("dark"), plan.white_level, table)
        return Profile("new", record, measured)
