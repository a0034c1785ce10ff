"""The camera's geometry: tilt and radial distortion, fitted to points of known place on a plane.

Points are taken from the middle of the frame, in half diagonals. A corrected point p lies in the raw frame at
c + d (1 + k1 |d|^2 + k2 |d|^4), where d = H(p) - c, H is the perspective and c the centre of the distortion.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.calibration.record import LensRecord

_NEGLIGIBLE_PX = 0.35  # a lens that moves no pixel further is not worth its time and its softening
_SECOND_TERM_REACH = 0.75  # points must reach this far towards the corners to tell k2 from k1


@dataclass(frozen=True)
class Geometry:
    mm_per_px: float
    lens: LensRecord | None
    residual_px: float
    bend_px: float  # the furthest that correction moves a pixel


def source_map(lens: LensRecord, size_px: tuple[int, int]) -> NDArray[np.float32]:
    """For each corrected pixel, where it lies in the raw frame: height x width x 2."""
    middle, reach = _frame(size_px)
    x, y = np.array(lens.centre) * reach + middle
    to_pixels = np.array([[reach, 0, middle[0]], [0, reach, middle[1]], [0, 0, 1]])
    camera = np.array([[reach, 0, x], [0, reach, y], [0, 0, 1]])
    # OpenCV's model is the same formula, and it needs no memory but for the result.
    from_centre = np.linalg.inv(camera) @ to_pixels @ np.array(lens.perspective) @ np.linalg.inv(to_pixels)
    distortion = np.array([*lens.radial, 0, 0])
    return cv2.initUndistortRectifyMap(
        camera, distortion, np.linalg.inv(from_centre), np.eye(3), size_px, cv2.CV_32FC2
    )[0]


def to_raw(points_px: np.ndarray, lens: LensRecord, size_px: tuple[int, int]) -> np.ndarray:
    middle, reach = _frame(size_px)
    points = _project((points_px - middle) / reach, np.array(lens.perspective), lens.radial, np.array(lens.centre))
    return points * reach + middle


def fit_geometry(places_mm: np.ndarray, seen_px: np.ndarray, size_px: tuple[int, int]) -> Geometry:
    """Both are N x 2. The places may be turned and shifted at will, but not mirrored."""
    middle, reach = _frame(size_px)
    seen, places = (seen_px - middle) / reach, places_mm - places_mm.mean(axis=0)
    unit_mm = np.abs(places).max()
    second_term = float(np.linalg.norm(seen, axis=1).max() > _SECOND_TERM_REACH)

    def unpack(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float], np.ndarray]:
        return np.append(values[:8], 1).reshape(3, 3), (values[8], values[9] * second_term), values[10:]

    def errors(values: np.ndarray) -> np.ndarray:
        # The last terms keep the centre at the middle where there is too little distortion to show it.
        return np.append(_project(places / unit_mm, *unpack(values)) - seen, values[10:] * 0.01)

    start = cv2.findHomography(places / unit_mm, seen)[0]
    values = _least_squares(errors, np.append(start.ravel()[:8], np.zeros(4)))
    residual_px = float(np.sqrt(np.mean(errors(values)[:-2] ** 2) * 2) * reach)
    plane_to_raw, radial, centre = unpack(values)
    corrected_to_plane = _upright(plane_to_raw)
    lens = LensRecord(perspective=(plane_to_raw @ corrected_to_plane).tolist(), radial=radial, centre=centre.tolist())
    lens, zoom = _filling_the_frame(lens, size_px)
    border = _border(size_px)
    bend_px = float(np.linalg.norm(to_raw(border, lens, size_px) - border, axis=1).max())
    mm_per_px = float(np.linalg.norm(corrected_to_plane[:2, 0]) * zoom * unit_mm / reach)
    return Geometry(mm_per_px, lens if bend_px > _NEGLIGIBLE_PX else None, residual_px, bend_px)


def _frame(size_px: tuple[int, int]) -> tuple[np.ndarray, float]:
    middle = (np.array(size_px) - 1) / 2
    return middle, float(np.linalg.norm(middle))


def _project(
    points: np.ndarray, perspective: np.ndarray, radial: tuple[float, float], centre: np.ndarray
) -> np.ndarray:
    offset = cv2.perspectiveTransform(points.reshape(-1, 1, 2), perspective).reshape(points.shape) - centre
    squared = offset[..., :1] ** 2 + offset[..., 1:] ** 2
    return centre + offset * (1 + squared * (radial[0] + squared * radial[1]))


def _least_squares(errors: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Gauss-Newton; the start is close enough to need no damping."""
    for _ in range(12):
        now = errors(values)
        slopes = np.stack([(errors(values + nudge) - now) / 1e-6 for nudge in np.eye(len(values)) * 1e-6], axis=1)
        values = values - np.linalg.lstsq(slopes, now, rcond=1e-7)[0]
    return values


def _upright(plane_to_raw: np.ndarray) -> np.ndarray:
    """The turn, scale and shift of the plane that keep the frame's middle and its direction of travel."""
    step = 1e-3
    probes = np.array([[[0, 0], [step, 0], [0, step]]], np.float64)
    origin, right, below = cv2.perspectiveTransform(probes, np.linalg.inv(plane_to_raw))[0]
    across, along = (right - origin) / step, (below - origin) / step
    x, y = along * np.sqrt(np.linalg.norm(across) / np.linalg.norm(along))
    return np.array([[y, x, origin[0]], [-x, y, origin[1]], [0, 0, 1]])


def _filling_the_frame(lens: LensRecord, size_px: tuple[int, int]) -> tuple[LensRecord, float]:
    """Zoom in until every corrected pixel was seen by the camera."""
    for zoom in np.arange(1, 0.5, -0.002):
        perspective = np.array(lens.perspective) @ np.diag([zoom, zoom, 1])
        zoomed = LensRecord(perspective=perspective.tolist(), radial=lens.radial, centre=lens.centre)
        source = to_raw(_border(size_px), zoomed, size_px)
        if (source >= -0.5).all() and (source <= np.array(size_px) - 0.5).all():
            break
    return zoomed, float(zoom)


def _border(size_px: tuple[int, int]) -> np.ndarray:
    shares = np.linspace(0, 1, 17)
    ring = [point for share in shares for point in ((share, 0), (share, 1), (0, share), (1, share))]
    return np.array(ring) * (np.array(size_px) - 1)
