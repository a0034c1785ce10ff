"""The shape of a piece, gathered from its mask band by band, and the rectangle that fits it."""

import math
from dataclasses import replace

import cv2
import numpy as np

from flawline.imaging.presence import column_spans, mask_edges
from flawline.inspection.missing_material import CELL_PX
from flawline.inspection.piece_frame import Axes, End, PieceFrame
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
        self._edges.append(mask_edges(mask, before))
        self._rows.append(np.arange(top_px, top_px + len(mask)))
        self._slid_px.append(np.full(len(mask), slid_px, np.float32))
        self._cells.append(mask[-top_px % CELL_PX :: CELL_PX, CELL_PX // 2 :: CELL_PX].copy())
        column_spans(mask, top_px, CELL_PX, self._spans)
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
        columns = np.flatnonzero(self._spans[:, 0] >= 0)
        if not columns.size:
            return None
        x = columns * CELL_PX + CELL_PX // 2 + 0.5
        axes = Axes(scale, _skew(rows, edges, scale))
        firsts, lasts = (axes.from_pixels(x, self._spans[columns, end]) for end in (0, 1))
        corner_mm = _CORNER_PX * scale.along
        width_mm, sides = _sides(axes, rows, edges, firsts[1].min() + corner_mm, lasts[1].max() - corner_mm)
        leading, trailing = _end(*firsts, sides[1:, 0], corner_mm), _end(*lasts, sides[1:, -1], corner_mm)
        frame = PieceFrame(axes, leading, trailing, width_mm, sides)
        return replace(frame, bow_mm=_bow_mm(frame, rows, np.concatenate(self._slid_px)))


def _median(values: np.ndarray) -> float:
    """A tenth of np.median's time on a few hundred values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _skew(rows: np.ndarray, edges: Edges, scale: Scale) -> float:
    """Within 45 degrees. Slopes over half the length give the chord of a bowed piece."""
    step = max(len(rows) // 64, 1)
    points_mm = np.column_stack([edges[::step].ravel() * scale.across, rows[::step].repeat(2) * scale.along])
    corners = cv2.boxPoints(cv2.minAreaRect(points_mm.astype(np.float32)))
    turn = (math.atan2(*(corners[1] - corners[0])) + math.pi / 4) % (math.pi / 2) - math.pi / 4
    lag = len(rows) // 2
    if abs(turn) > _STEEP or not lag:
        return turn
    return math.atan(_median((edges[lag:] - edges[:-lag]).ravel()) * scale.across / (lag * scale.along))


def _sides(axes: Axes, rows: np.ndarray, edges: Edges, first_v: float, last_v: float) -> tuple[float, np.ndarray]:
    """The usual width, and `PieceFrame.sides` from the blocks of rows that have it."""
    profiles = []
    for columns in edges.T:
        u, v = axes.from_pixels(columns, rows + 0.5)
        on_side = (v > first_v) & (v < last_v)
        points = np.stack([v, u])[:, on_side if on_side.any() else slice(None)]
        block = min(_BLOCK_ROWS, points.shape[1])
        blocks = points[:, : points.shape[1] // block * block].reshape(2, -1, block)
        middles = np.sort(blocks, axis=2)[..., block // 2]
        profiles.append(middles[:, np.argsort(middles[0], kind="stable")])
    (v, lefts), right_side = profiles
    rights = np.interp(v, *right_side)
    width_mm = _median(rights - lefts)
    whole = np.abs(rights - lefts - width_mm) <= max(
        _LEAST_SHORTFALL_PX * axes.scale.across, _LEAST_SHORTFALL_SHARE * width_mm
    )
    return width_mm, np.stack([v, lefts, rights])[:, whole]


def _end(u: np.ndarray, v: np.ndarray, beside: np.ndarray, corner_mm: float) -> End:
    """Through the first or last pixels of the columns. Those that lie on a slanted side are left out."""
    on_end = (u > beside[0] + corner_mm) & (u < beside[1] - corner_mm)
    near = on_end & (np.abs(v - _median(v[on_end if on_end.any() else slice(None)])) < np.ptp(beside) / 2 + corner_mm)
    u, v = (u[near], v[near]) if near.any() else (u, v)
    lag, middle = len(u) // 4, float(beside.mean())
    slopes = (v[lag:] - v[:-lag]) / np.maximum(u[lag:] - u[:-lag], 1e-9) if lag else np.zeros(1)
    slope = float(np.clip(_median(slopes), -_MOST_OUT_OF_SQUARE, _MOST_OUT_OF_SQUARE))
    return End(_median(v - slope * (u - middle)), slope, middle)


def _bow_mm(frame: PieceFrame, rows: np.ndarray, slid_px: np.ndarray) -> float | None:
    """How far the middle of the centre line, a parabola, lies from its chord. Sliding on the belt is no bow."""
    v, centres = frame.sides[0], frame.sides[1:].mean(axis=0)
    if len(v) < _LEAST_BOWED_BLOCKS or np.ptp(v) < frame.length_mm / 2:
        return None
    centres = centres - np.interp(frame.axes.to_pixels(centres, v)[1], rows, slid_px) * frame.axes.scale.across
    powers = np.vander((v - frame.leading.v) / frame.length_mm * 2 - 1, 3)
    return abs(float(np.linalg.solve(powers.T @ powers, powers.T @ centres)[0]))
