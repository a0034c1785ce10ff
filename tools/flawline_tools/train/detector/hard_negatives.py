"""Sound surface that looks like a defect, shown more often once the network knows what a defect is."""

from collections.abc import Sequence

import numpy as np

from flawline.imaging.masks import outline_points
from flawline.inspection.stills import inspect_picture
from flawline.models.model import Model
from flawline.types import Image
from flawline_tools.datasets import Sample
from flawline_tools.evaluation.matching import box_overlaps
from flawline_tools.train.detector.scenes import Defects

_SUSPECT_SCORE = 0.2
_JOINT_CLEARANCE_PX = 8


def false_alarms(model: Model, sample: Sample, zoom: float) -> Sequence[np.ndarray]:
    """For each finding that touches no label, points of its outline in the zoomed picture."""
    findings = inspect_picture(model.with_threshold(_SUSPECT_SCORE), sample.read()).findings
    overlaps = box_overlaps([finding.box_px for finding in findings], [label.box_px for label in sample.labels])
    return [outline_points(finding) * zoom for finding, row in zip(findings, overlaps, strict=True) if not row.any()]


def draw_glue_joint(patch: Image, grain: np.ndarray, defects: Defects, random: np.random.Generator) -> None:
    """A dead straight hairline along the grain, between two shades of wood; left out if it would cross a defect."""
    normal = np.array([grain[1], -grain[0]]) / np.hypot(*grain) + random.normal(0, 0.01, 2)
    place = random.uniform(0.1, 0.9, 2) * len(patch) @ normal
    reach = np.abs(defects[:, 2:4] @ normal) + np.abs(defects[:, 4:6] @ normal) + _JOINT_CLEARANCE_PX
    if (np.abs(defects[:, :2] @ normal - place) < reach).any():
        return
    ys, xs = np.ogrid[: len(patch), : len(patch)]
    across = (xs * normal[0] + ys * normal[1] - place).astype(np.float32)
    along = np.abs(normal[0]) * ys + np.abs(normal[1]) * xs
    depth = random.uniform(0.05, 0.3) * np.interp(along, np.linspace(0, len(patch), 12), random.uniform(0.4, 1.3, 12))
    line = 1 - depth * np.exp(-((across / random.uniform(0.8, 1.6)) ** 2))
    step = random.choice((-1, 1)) * random.uniform(0.03, 0.11) + random.normal(0, 0.025, 3)
    light = line[..., None] * (1 + (across + 0.5).clip(0, 1)[..., None] * step)
    patch[..., :3] = (patch[..., :3] * light).clip(0, 255)
