"""An inspector so plain that tests know exactly what it must find, and surfaces for it."""

import cv2
import numpy as np

from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import save_model
from flawline.models.registry import Inspector
from flawline.models.soundness.record import ANY_SURFACE
from flawline.types import Finding, Inspection

SPOT = (60, 60, 60)
POISON = (255, 60, 60)


class DarkSpotInspector(Inspector):
    context_px = 32
    assumed_surface = ANY_SURFACE

    def __init__(self, card, payloads):
        self.level = card.parameters["level"]

    def inspect(self, image, threshold, mm_per_px):
        if cv2.inRange(image, (230, 0, 0), (255, 90, 90)).any():
            raise ArithmeticError("poisoned")
        count, labels, stats, _ = cv2.connectedComponentsWithStats(self.raw_output(image))
        findings = tuple(
            Finding("spot", 0.9, (x, y, x + w, y + h), labels[y : y + h, x : x + w] == index)
            for index, (x, y, w, h, area) in enumerate(stats.tolist())
            if index and area > 4 and threshold <= 0.9
        )
        return Inspection(findings, 0.9 if count > 1 else 0.1)

    def raw_output(self, image):
        return cv2.inRange(image, (0, 0, 0), (self.level,) * 3)


def save_dark_spot_model(folder, **changes):
    data = DataCredit(source="none", synthetic=True)
    card = ModelCard(
        method="dark-spots", classes=["spot"], threshold=0.5, parameters={"level": 105}, data=data, **changes
    )
    return save_model(folder, card, {})


def surface(random, height, width, spots=(), texture=12):
    """Pale and speckled, with a dark disc at each x, y, radius."""
    speckle = random.integers(-texture, texture + 1, (height // 2 + 1, width // 4 + 1), np.int16)
    grey = cv2.resize(speckle + np.int16(160), (width, height)).astype(np.uint8)
    pixels = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    for x, y, radius in spots:
        cv2.circle(pixels, (int(x), int(y)), int(radius), SPOT, -1)
    return pixels
