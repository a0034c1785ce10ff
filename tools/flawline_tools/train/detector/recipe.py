"""Everything that can be varied about training a detector. Imports no torch, so that --help stays quick."""

from dataclasses import dataclass, replace

from flawline_tools.networks.lighting import Lighting

_LIGHTING = Lighting(dim_share=0.12)


@dataclass(frozen=True)
class Shape:
    """Channels at strides 4, 8, 16 and 32, and before the head. Multiples of 16 run fastest."""

    bands: int = 3  # 1 for a network that sees grey
    stem: int = 32
    fine: int = 32
    middle: int = 64
    coarse: int = 64
    dilations: tuple[int, ...] = (1, 2)  # one layer each, at stride 32; with these a cell sees 170 px all round
    features: int = 64


@dataclass(frozen=True)
class Sampling:
    """Where patches are cut, and how. A `_share` is the share of patches treated that way."""

    batch: tuple[int, int] = (16, 160)  # count, and side in pixels
    large_batch: tuple[int, int] = (4, 320)  # these have cells far from any edge, and room for large areas
    large_share: float = 0.25
    defect_share: float = 0.65  # placed on a defect; the others fall anywhere
    mark_share: float = 0.5  # of those others, placed on an unlabelled dark spot
    drawn_share: float = 0.06  # taken from drawings, where there are any
    sound_share: float = 0.04  # taken from other sound surfaces, where there are any
    scale: tuple[float, float] = (0.8, 1.4)  # the least and the most
    quarter_turn_share: float = 0.25
    tilt_share: float = 0.3  # by a few degrees
    any_angle_share: float = 0.05
    nearest_share: float = 0.15  # not interpolated, which keeps the grain
    belt_share: float = 0.45  # shown on a belt; the others are mirrored out, as the station shows a piece
    mosaic_share: float = 0.0  # joined from two pictures
    window_share: float = 0.0  # mirrored out from a small window, as a small picture's texture would run on


@dataclass(frozen=True)
class Pasting:
    """The share of patches that get each synthetic thing."""

    crop: float = 0.4  # where there are any
    foreign_matter: float = 0.11
    wane: float = 0.0
    blue_stain: float = 0.0
    split: float = 0.0
    glue_joint: float = 0.0  # this and the rest are harmless
    sawdust: float = 0.04
    pencil: float = 0.0
    roughness: float = 0.0
    bold_grain: float = 0.0
    shadow: float = 0.15


@dataclass(frozen=True)
class LossWeights:
    box: float = 2.5
    outline: float = 3.0
    presence: float = 1.5  # of each cell, balanced so that a small defect counts nearly as a large one does
    clear: float = 1.75  # within that; more, and the network is slower to suspect
    verdict: float = 0.3  # of the patch as a whole


@dataclass(frozen=True)
class Recipe:
    steps: int = 6_000
    learning_rate: float = 0.004
    weight_decay: float = 0.05
    shape: Shape = Shape()
    sampling: Sampling = Sampling()
    pasting: Pasting = Pasting()
    lighting: Lighting = _LIGHTING
    loss: LossWeights = LossWeights()
    zoom: float | None = None  # None shrinks pictures whose usual defect is large
    trace_boxes: bool = True  # a bare box is outlined by what stands out in it; if False, it teaches no outline
    areas: bool = True  # classes that run long are found by their outlines; if False, every class is boxed
    edge_logit: float = 0.0  # more draws the outlines of boxed defects tighter than the labels were
    fills_picture: bool = False  # there is no belt beside the surface, and it may glare
    held_out_share: float = 0.12
    false_alarm_weight: float = 0.5  # in choosing the threshold
    finishing_share: float = 0.25  # of the steps; in a small data set these learn from the held-out pieces too
    seed: int = 0


FINE_TUNING = Recipe(steps=2_500, learning_rate=0.0012)

BOARD_PASTING = Pasting(
    wane=0.1, blue_stain=0.04, split=0.02, glue_joint=0.02, sawdust=0.07, pencil=0.01, roughness=0.2, bold_grain=0.15
)


def for_boards(recipe: Recipe) -> Recipe:
    """Knots are labelled loosely, so they are outlined tighter; and many a frame that is labelled clear is not."""
    return replace(recipe, pasting=BOARD_PASTING, edge_logit=2.5, false_alarm_weight=0.25)


# On metal strip a texture can be a defect, people box it loosely, and boxes overlap.
STRIP = Recipe(
    steps=7_200,
    learning_rate=0.007,
    shape=Shape(bands=1, fine=48, coarse=96, dilations=(1, 1)),
    sampling=Sampling(
        batch=(16, 200),
        large_batch=(4, 400),
        large_share=0.15,
        mark_share=0,
        scale=(0.8, 1.3),
        quarter_turn_share=0.1,
        tilt_share=0,
        any_angle_share=0,
        nearest_share=0.5,
        belt_share=0,
        mosaic_share=0.2,
        window_share=0.22,
    ),
    pasting=Pasting(foreign_matter=0, sawdust=0, shadow=0),
    lighting=Lighting(exposure=1.35, tint=1, contrast=1.25, grey_share=0, blur_share=0.04, noise_share=0.15),
    loss=LossWeights(box=1, outline=9, presence=0, verdict=1.2),
    zoom=1,
    trace_boxes=False,
    areas=False,
    fills_picture=True,
    held_out_share=0.16,
    false_alarm_weight=1,
)
