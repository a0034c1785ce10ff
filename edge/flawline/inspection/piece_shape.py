"""The shape of a piece, gathered from its mask band by band, and the rectangle that fits it."""

import math
from dataclasses import replace

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.imaging.medians import upper_median
from flawline.imaging.presence import column_spans, edge_points, mask_edges
from flawline.inspection.missing_material import CELL_PX
from flawline.inspection.piece_frame import Axes, End, Matrix, PieceFrame
from flawline.models.mirroring import Edges
from flawline.types import Mask, Scale

_BLOCK_ROWS = 16
_LEAST_SHORTFALL_PX, _LEAST_SHORTFALL_SHARE = 8, 0.04  # of the width; less is a rough or tapering edge
_STEEP = math.radians(10)  # from here on, a row's first and last pixels lie on the ends as often as on the sides
_MOST_OUT_OF_SQUARE = 0.1
_CORNER_PX = 4
_LEAST_BOWED_BLOCKS = 8


class PieceShape:
    def __init__(self) -> None:
        self.row_count = 0
        self._rows: list[np.ndarray] = []
        self._edges: list[Edges] = []
        self._slid_px: list[np.ndarray] = []
        self._cells: list[Mask] = []
        self._spans = np.empty((0, 2), np.int32)  # of each column of cells: its first row, and the one after its last

    def add(self, top_px: int, mask: Mask, slid_px: float = 0.0) -> Edges:
        """Gives the edges of these rows. Those without material, such as a dark band's, go on from the row before."""
        mask = np.ascontiguousarray(mask)
        if not self._edges:
            self._spans = np.full((len(range(CELL_PX // 2, mask.shape[1], CELL_PX)), 2), -1, np.int32)
        before = self._edges[-1][-1] if self._edges else np.array((0, mask.shape[1]), np.int32)
        left, _, width, _ = cv2.boundingRect(mask.view(np.uint8))
        self._edges.append(mask_edges(mask, before, left, left + width))
        self._rows.append(np.arange(top_px, top_px + len(mask)))
        self._slid_px.append(np.full(len(mask), slid_px, np.float32))
        self._cells.append(mask[-top_px % CELL_PX :: CELL_PX, CELL_PX // 2 :: CELL_PX].copy())
        column_spans(mask, top_px, CELL_PX, self._spans, left, left + width)
        self.row_count += len(mask)
        return self._edges[-1]

    @property
    def cells(self) -> Mask:
        """Every fourth row and column of the mask."""
        return np.concatenate(self._cells)

    def upright_frame(self, scale: Scale, top_px: int, bottom_px: int) -> PieceFrame:
        """For a piece of any outline, or one with rows missing: it is taken to lie along the belt."""
        rows, edges = np.concatenate(self._rows), np.concatenate(self._edges)
        width_mm, sides = _sides(Axes(scale), rows, edges, -math.inf, math.inf)
        return replace(PieceFrame.of_rows(scale, top_px, bottom_px), width_mm=width_mm, sides=sides)

    def rectangle_frame(self, scale: Scale) -> PieceFrame | None:
        """Medians fit each side and end, so that no notch, broken corner or chip moves it. None for an empty mask."""
        rows, edges = np.concatenate(self._rows), np.concatenate(self._edges)
        axes = Axes(scale, _skew(edges, scale))
        firsts, lasts = _end_points(self._spans, axes.matrix)
        if not firsts.size:
            return None
        corner_mm = _CORNER_PX * scale.along
        width_mm, sides = _sides(axes, rows, edges, firsts[1].min() + corner_mm, lasts[1].max() - corner_mm)
        leading, trailing = _end(firsts, sides[1:, 0], corner_mm), _end(lasts, sides[1:, -1], corner_mm)
        bow_mm = None
        if sides.shape[1] >= _LEAST_BOWED_BLOCKS and sides[0, -1] - sides[0, 0] >= (trailing.v - leading.v) / 2:
            slid_mm = np.concatenate(self._slid_px) * scale.across
            bow_mm = _bow_mm(sides, leading.v, trailing.v, slid_mm)
        return PieceFrame(axes, leading, trailing, width_mm, sides, bow_mm)


def _skew(edges: Edges, scale: Scale) -> float:
    """Within 45 degrees. Slopes over half the length give the chord of a bowed piece."""
    degrees = cv2.minAreaRect(edge_points(edges, float(scale.across), float(scale.along)))[2]
    turn, lag = math.radians((45 - degrees) % 90 - 45), len(edges) // 2
    if abs(turn) > _STEEP or not lag:
        return turn
    shifts_px = np.subtract(edges[lag:], edges[:-lag], dtype=float)
    return math.atan(upper_median(shifts_px.ravel()) * scale.across / (lag * scale.along))


def _sides(axes: Axes, rows: np.ndarray, edges: Edges, first_v: float, last_v: float) -> tuple[float, np.ndarray]:
    """The usual width, and `PieceFrame.sides` from the blocks of rows that have it."""
    (v, lefts), right_side = (_side(rows, edges[:, side], axes.matrix, first_v, last_v) for side in range(2))
    rights = np.interp(v, *right_side)
    width_mm = upper_median(rights - lefts)
    room_mm = max(_LEAST_SHORTFALL_PX * axes.scale.across, _LEAST_SHORTFALL_SHARE * width_mm)
    return width_mm, np.array([v, lefts, rights]).compress(np.abs(rights - lefts - width_mm) <= room_mm, axis=1)


@kernel
def _side(rows: np.ndarray, columns: np.ndarray, matrix: Matrix, first_v: float, last_v: float) -> np.ndarray:
    """The medians of v and u in each block of rows, by rising v. Rows beyond the limits count only if all are."""
    points, count = np.empty((2, len(rows))), 0
    for is_limited in (True, False):
        for index in range(0 if count else len(rows)):
            points[1, count], points[0, count] = _turned(columns[index] + 0.0, rows[index] + 0.5, matrix)
            count += not is_limited or first_v < points[0, count] < last_v
    size = min(_BLOCK_ROWS, count)
    middles = np.empty((2, count // size))
    for block in range(count // size):
        start, place = block * size, block
        v, u = upper_median(points[0, start : start + size]), upper_median(points[1, start : start + size])
        while place and middles[0, place - 1] > v:
            middles[0, place], middles[1, place], place = middles[0, place - 1], middles[1, place - 1], place - 1
        middles[0, place], middles[1, place] = v, u
    return middles


@kernel
def _end_points(spans: np.ndarray, matrix: Matrix) -> np.ndarray:
    """For the first and for the last pixels of the columns that have any: u, and v."""
    points, count = np.empty((2, 2, len(spans))), 0
    for index in range(len(spans)):
        if spans[index, 0] >= 0:
            for end in range(2):
                x, y = index * CELL_PX + CELL_PX // 2 + 0.5, spans[index, end] + 0.0
                points[end, 0, count], points[end, 1, count] = _turned(x, y, matrix)
            count += 1
    return points[:, :, :count]


@kernel
def _turned(x: float, y: float, matrix: Matrix) -> tuple[float, float]:
    return matrix[0] * x + matrix[1] * y, matrix[2] * x + matrix[3] * y


def _end(points: np.ndarray, beside: np.ndarray, corner_mm: float) -> End:
    """Through the first or last pixels of the columns. Those that lie on a slanted side are left out."""
    (u, v), (left, right) = points, beside.tolist()
    on_end = (u > left + corner_mm) & (u < right - corner_mm)
    usual_v = upper_median(v[on_end] if np.count_nonzero(on_end) else v.copy())
    near = on_end & (np.abs(v - usual_v) < (right - left) / 2 + corner_mm)
    u, v = (u[near], v[near]) if np.count_nonzero(near) else (u, v)
    lag, middle = len(u) // 4, (left + right) / 2
    slope = upper_median((v[lag:] - v[:-lag]) / np.maximum(u[lag:] - u[:-lag], 1e-9)) if lag else 0.0
    slope = min(max(slope, -_MOST_OUT_OF_SQUARE), _MOST_OUT_OF_SQUARE)
    return End(upper_median(v - slope * (u - middle)), slope, middle)


@kernel
def _bow_mm(sides: np.ndarray, first_v: float, last_v: float, slid_mm: np.ndarray) -> float:
    """How far the middle of the centre line, a parabola, lies from its chord. Sliding on the belt is no bow."""
    t, c = np.zeros(5), np.zeros(5)  # sums of the powers of the place, from -1 to 1, and of those times the centre
    for block in range(sides.shape[1]):
        share = (sides[0, block] - first_v) / (last_v - first_v)
        row = min(max(int(share * len(slid_mm)), 0), len(slid_mm) - 1)
        centre, power = (sides[1, block] + sides[2, block]) / 2 - slid_mm[row], 1.0
        for order in range(5):
            t[order], c[order], power = t[order] + power, c[order] + power * centre, power * (2 * share - 1)
    # The square's coefficient in the normal equations, by Cramer's rule.
    minors = t[1] * t[3] - t[2] * t[2], t[1] * t[2] - t[0] * t[3], t[0] * t[2] - t[1] * t[1]
    fitted = c[0] * minors[0] + c[1] * minors[1] + c[2] * minors[2]
    return abs(fitted / (t[2] * minors[0] + t[3] * minors[1] + t[4] * minors[2]))
