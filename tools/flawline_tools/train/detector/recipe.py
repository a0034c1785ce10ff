"""Everything that can be varied about training a detector. Imports no torch, so that --help stays quick."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """Channels at a quarter, an eighth and a sixteenth of the picture's size. Multiples of 16 run fastest."""

    stem: int = 32
    fine: int = 32
    coarse: int = 80
    dilations: tuple[int, ...] = (1, 2, 1)  # one layer each, at a sixteenth; they set how far the network sees
    head: int = 48


@dataclass(frozen=True)
class Variation:
    """How far training pictures stray from the originals. A `_share` is the share of pictures changed that way."""

    scale: float = 1.3  # up to this many times larger or smaller
    quarter_turn_share: float = 0.35
    tilt_share: float = 0.4  # by a few degrees
    any_angle_share: float = 0.08
    exposure: float = 1.6  # up to this many times brighter or darker
    tint: float = 1.25  # likewise for red against blue
    contrast: float = 1.3
    grey_share: float = 0.05
    blur_share: float = 0.3
    noise_share: float = 0.3
    belt_share: float = 0.2  # a belt of another colour, and more of it in view


@dataclass(frozen=True)
class Recipe:
    steps: int = 6_000
    batch: int = 12
    patch_px: int = 192  # a multiple of 16
    learning_rate: float = 0.004
    weight_decay: float = 0.05
    shape: Shape = Shape()
    variation: Variation = Variation()
    zoom: float | None = None  # None shrinks pictures whose defects are larger than the network sees
    defect_share: float = 0.55  # of patches, placed on a defect; the others fall anywhere
    mark_share: float = 0.6  # of those others, placed on an unlabelled dark spot
    pastes: float = 1.8  # crops pasted into a patch, on average, where there are any
    drawn_share: float = 0.12  # of patches, taken from drawings, where there are any
    trace_boxes: bool = True  # where only a box is known, the outline is what stands out in it; if False, all of it
    clear_weight: float = 2.5  # more, and the network is slower to suspect
    outline_weight: float = 1.0
    class_weight: float = 1.5
    held_out_share: float = 0.15
    all_pieces_share: float = 0.25  # of the steps, taken after measuring, with the held-out pieces too
    false_alarm_share: float = 0.15  # of patches in those steps, placed where the network raised a false alarm
    joint_share: float = 0.0  # of patches in those steps, crossed by a drawn glue joint, which is no crack
    seed: int = 0


FINE_TUNING = Recipe(steps=2_500, learning_rate=0.0012)
