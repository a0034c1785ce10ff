"""A product: the profile, model and rules under which pieces are inspected."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.calibration.profile import Profile
from flawline.grading.judge import Judge
from flawline.inspection import stills
from flawline.inspection.piece import Piece
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.models.folder import load_model
from flawline.models.model import Model
from flawline.station.settings import ProductSettings
from flawline.tracking.segmentation import compile_kernels
from flawline.tracking.settings import PieceSettings
from flawline.tracking.view import View
from flawline.types import Face


@dataclass(frozen=True, eq=False)
class Product:
    name: str
    settings: ProductSettings
    profile: Profile
    model: Model
    judge: Judge
    back_profile: Profile | None = None

    def profile_of(self, face: Face) -> Profile:
        return self.back_profile if face == "back" and self.back_profile else self.profile

    @property
    def is_turned_over(self) -> bool:
        return self.settings.back is not None and self.settings.back.turned_over

    @property
    def view(self) -> View:
        return self.profile.view()

    @property
    def sensitivity(self) -> float:
        return self.settings.sensitivity

    @property
    def pieces(self) -> PieceSettings:
        return self.settings.pieces


def load_product(
    name: str,
    settings: ProductSettings,
    other_classes: Collection[str],
    find_profile: Callable[[str], Profile],
    like: Product | None = None,
) -> Product:
    """What has not changed since `like` is taken from it: a new profile object would restart the camera's controls."""
    profile = like.profile if like and like.settings.profile == settings.profile else find_profile(settings.profile)
    model = load_model(settings.model).with_sensitivity(settings.sensitivity)
    model.check_scale(profile.mm_per_px)
    back_profile = None
    if settings.back and settings.back.profile:
        is_same = like and like.settings.back == settings.back
        back_profile = like.back_profile if like and is_same else find_profile(settings.back.profile)
    if back_profile:
        model.check_scale(back_profile.mm_per_px)
    judge = Judge(settings, model.card.classes, other_classes)
    judge.check_spelling()
    product = Product(name, settings, profile, model, judge, back_profile)
    _rehearse(product)
    return product


def _rehearse(product: Product) -> None:
    """Compiling takes seconds on a Pi; here it costs no real piece its verdict."""
    view = product.view
    width, height = product.profile.size_px
    pixels = np.random.default_rng(0).integers(140, 160, (height, width, 3), np.uint8)
    cv2.circle(pixels, (width // 2, min(height // 4, 100)), 12, (30, 40, 60), -1)
    compile_kernels()
    if product.pieces.kind == "triggered":  # at the first piece, compiling would starve the watchdog
        stills.compile_kernels()
    face = inspect_piece(PieceImage(pixels, pixels[..., 0] > 0, view.scale), Inspecting(product.model))
    product.judge.preview(Piece("", 0, 0, 1000, face.width_mm, 0.1, 0, face.defects[:5]))
