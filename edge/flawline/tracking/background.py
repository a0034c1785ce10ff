"""A model of the empty belt that is learnt as the belt gets dirty.

The calibrated colours give the mean, and one Gaussian over the differences from them gives dust and wear. A shadow
scales a colour without turning it, so the distance to the model is also taken at the best such scale.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.tracking.bare_belt import BLOCK_ROWS, CLEAR_STEP, BareBelt
from flawline.tracking.view import View
from flawline.types import Floats, Image, Mask

CELL_PX = 4
"""The belt is judged in square cells of this side."""

BELT, SHADE, WEAK, STRONG = range(4)
"""A cell is like the belt; like the belt in shadow; a little unlike it; or clearly something else."""

Labels = NDArray[np.uint8]

_SIGMAS = 3.5
_NOISE, _COLOUR_ERROR, _LIGHT_ERROR = 2.0, 0.012, 0.04  # deviations: in levels, and as shares of the belt's level
_WEAK_NOISE, _DIMMER_PARTS = 6.0, 0.65
_DEEPEST_SHADOW, _DARKEST_BELT = 0.3, 0.55  # of its calibrated level
_FENCE_BRIGHTNESS, _FENCE_LIGHT_ERROR = 2.0, 1.2  # an error of light moves a bright fence by many more levels
_MEMORY_MM, _TRACK_MEMORY_MM = 400.0, 3000.0
_DUSTY_SPREAD = 6.0  # levels
_FIRST_MM, _BODY_MM, _LONGEST_SEAM_MM = 200.0, 20.0, 35.0
_LEARN_EVERY_MM, _LEARN_BESIDE_PIECES_MM = 60.0, 3000.0
_BROAD_MM, _BROAD_SHARE = 60.0, 0.8
_BUSY_SHARE = 0.1  # of a strip's cells; if more are unlike the belt, a piece may lie there
_MARGIN_SHARE = 0.06  # of the lane, at each side
_LEAST_EDGE, _EDGE_OVER_SPECKLE, _LEAST_RIM = 6.0, 5.0, 16


def to_cells(rows: Image) -> Image:
    """The mean colour of each cell. Two halvings are four times as fast as one step."""
    cells = rows[: len(rows) // CELL_PX * CELL_PX, : rows.shape[1] // CELL_PX * CELL_PX]
    for _ in range(2):
        cells = cv2.resize(cells, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cells


@kernel
def spans_lane(classes: Labels) -> Mask:
    """The rows in which both margins of the lane are unlike the belt."""
    margin = max(round(_MARGIN_SHARE * classes.shape[1]), 2)
    spans = np.empty(len(classes), np.bool_)
    for y in range(len(classes)):
        left = right = 0
        for x in range(margin):
            left, right = left + (classes[y, x] != BELT), right + (classes[y, -1 - x] != BELT)
        spans[y] = min(left, right) > 0.4 * margin
    return spans


class Background:
    def __init__(self, view: View) -> None:
        self.view = view
        self.least_edge = _LEAST_EDGE
        """A smaller step between cells is the belt's own speckle."""
        self.columns = to_cells(np.tile(view.lane[1], (CELL_PX, 1, 1)))[0].astype(np.float32)
        """The empty belt's colour in each column of cells."""
        steps = np.abs(self.columns[2:] - self.columns[:-2]).max(axis=1)
        is_rim = np.convolve(np.pad(steps > _LEAST_RIM, 1), [1, 1, 1], "same") > 0
        self._level = np.median(self.columns, axis=0)
        self._fence_level = _FENCE_BRIGHTNESS * float(self._level.sum()) + 3 * _LEAST_RIM
        is_plain = ~is_rim & (self.columns.sum(axis=1) <= self._fence_level)
        self._rims, self._plain = np.flatnonzero(is_rim), np.flatnonzero(is_plain if is_plain.any() else ~is_plain)
        self._dirt = np.zeros(3, np.float32)
        self._spread = np.zeros((3, 3))
        self._learnt_mm = self._passed_mm = self._spanned_mm = 0.0
        self._broad_cells = max(min(round(_BROAD_MM / view.mm_per_px / CELL_PX), len(self.columns) // 2), 1)
        self._bare = BareBelt(len(self._plain), min(round(_BODY_MM / view.mm_per_px / CELL_PX), len(self._plain) // 4))
        reach = np.ones((4 * CELL_PX + 1, 1), np.uint8)  # a roller's rim may shake or lie askew by this much
        self._row_gain = view.belt_rows
        self._row_range = np.hstack(
            [limit(view.belt_rows, reach) / view.belt_rows for limit in (cv2.erode, cv2.dilate)]
        )
        self._gains = np.linspace(self._row_gain.min(), self._row_gain.max(), 8 if view.has_rollers else 1)
        self._row_metric = np.searchsorted(self._gains, self._row_gain[:, 0]).clip(max=len(self._gains) - 1)
        self._is_even = self._row_range[:, 1:] < 1.3 * self._row_range[:, :1]
        self._fit_metrics()

    @property
    def is_dusty(self) -> bool:
        return bool(self._spread.trace() > _DUSTY_SPREAD**2)

    def classify(self, cells: Image, frame_rows: np.ndarray, columns: Image | None = None) -> Labels:
        """`cells` span the lane and lie at `frame_rows`. `columns` is the calibrated belt, if at another pitch."""
        mean = (self.columns if columns is None else columns.astype(np.float32)) + self._dirt
        gain = self._row_gain[frame_rows, 0]
        metrics = self._metrics[self._row_metric[frame_rows]]
        labels = _classify(
            cells,
            mean,
            gain,
            self._row_range[frame_rows],
            metrics,
            self._fence_level,
            max(float(self._dirt.sum()), 0.0),
        )
        if columns is None and self._rims.size:
            _accept_blends(cells, mean, gain, metrics, self._rims, labels)
        return labels

    def stands_out(self, colour: np.ndarray) -> bool:
        """Whether a piece of this colour is clearly unlike the belt even in its dimmer parts."""
        dimmer = _DIMMER_PARTS * (colour - self._level - self._dirt)
        return bool(dimmer @ self._metrics[len(self._metrics) // 2, 1] @ dimmer > 1)

    def learn(self, cells: Image, frame_rows: np.ndarray, classes: Labels, spans: Mask) -> bool:
        """Takes in the cells that show bare belt. True if `classes`, which `classify` gave, may now be out of date."""
        # Once the belt is known, only dust that reaches both sides of the lane may change it quickly.
        spanning = int(np.count_nonzero(spans))
        self._spanned_mm = (self._spanned_mm + spanning * CELL_PX * self.view.mm_per_px) * (4 * spanning > len(spans))
        is_everywhere = self._spanned_mm > (_LONGEST_SEAM_MM if self._learnt_mm else 0)
        is_new = bool(is_everywhere or not self._learnt_mm or (self.is_dusty and self._learnt_mm < _FIRST_MM))
        self._passed_mm += len(cells) * CELL_PX * self.view.mm_per_px
        is_busy = cv2.countNonZero(classes) > _BUSY_SHARE * classes.size
        is_beside_piece = is_busy and not is_new and self._shows_a_piece(cells, frame_rows, classes)
        if not is_new and self._passed_mm < (_LEARN_BESIDE_PIECES_MM if is_beside_piece else _LEARN_EVERY_MM):
            return False
        self._passed_mm = 0.0
        differences, bare = self._bare_cells(cells, frame_rows, classes, CLEAR_STEP if is_new else self.least_edge)
        sampled = np.s_[1 : len(bare) * BLOCK_ROWS : BLOCK_ROWS]
        bare &= self._is_even[frame_rows[sampled]] & (
            is_new | ((classes[sampled][:, self._plain] != STRONG) & ~spans[sampled, None])
        )
        if not (count := np.count_nonzero(bare)):
            return False
        first, second, speckle = _moments(differences, bare, int(count))
        length_mm = count / bare.shape[1] * BLOCK_ROWS * CELL_PX * self.view.mm_per_px
        memory_mm = max(self._learnt_mm / 2, 2 * length_mm) if is_everywhere else _MEMORY_MM
        self._learnt_mm = min(self._learnt_mm + length_mm, memory_mm)
        rate = min(length_mm / self._learnt_mm, 1.0)
        self._spread = (1 - rate) * self._spread + rate * second - rate**2 * np.outer(first, first)
        self._dirt += rate * first
        self.least_edge += rate * (max(_EDGE_OVER_SPECKLE * speckle, _LEAST_EDGE) - self.least_edge)
        self._fit_metrics()
        return is_new

    def _shows_a_piece(self, cells: Image, frame_rows: np.ndarray, classes: Labels) -> bool:
        """Something broad, or outlined. Dust that outgrows the model does so in its thickest drifts first."""
        is_unlike = cv2.reduce(np.minimum(classes, 1), 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)
        if cv2.blur(is_unlike, (self._broad_cells, 1)).max() > _BROAD_SHARE:
            return True
        self._bare_cells(cells[:BLOCK_ROWS], frame_rows, classes, self.least_edge)
        return self._bare.follows_a_piece

    def _bare_cells(
        self, cells: Image, frame_rows: np.ndarray, classes: Labels, least_step: float
    ) -> tuple[Floats, Mask]:
        differences = _differences(cells, self._plain, self.columns + self._dirt, self._row_gain[frame_rows, 0])
        classes = np.take(classes[: len(cells)], self._plain, axis=1)
        return differences, self._bare.columns(differences, classes != BELT, classes == SHADE, least_step)

    def learn_tracks(self, cells: Image, frame_rows: np.ndarray) -> Floats:
        """Slowly takes in what runs along the belt, from rows known to be empty. Gives what is not yet learnt of it."""
        seen = cv2.reduce(cells, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0] / self._row_gain[frame_rows].mean()
        rest, tracks = (seen - self.columns)[self._plain], np.zeros_like(seen)
        tracks[self._plain] = rest - cv2.mean(rest[None])[:3]
        self.columns += tracks * min(len(cells) * CELL_PX * self.view.mm_per_px / _TRACK_MEMORY_MM, 1)
        return tracks

    def _fit_metrics(self) -> None:
        """The model grows with a row's brightness but the camera's noise does not, so each brightness has a metric."""
        self._metrics = _metrics(self._level + self._dirt, self._spread, self._gains)


def like(cells: Image, samples: Image) -> Labels:
    """Classifies `cells` against the colours of `samples`, N x 3, in place of the belt's."""
    mean = samples.mean(axis=0, dtype=np.float32)
    metrics = _metrics(mean, np.cov(samples.T), np.ones(1)).repeat(len(cells), axis=0)
    ones = np.ones((len(cells), 2), np.float32)
    return _classify(cells, np.tile(mean, (cells.shape[1], 1)), ones[:, 0].copy(), ones, metrics, math.inf, 0.0)


def _metrics(mean: Floats, spread: np.ndarray, gains: np.ndarray) -> Floats:
    """For each gain, the inverse covariances within which a colour is belt, and is weak: gains x 2 x 3 x 3."""
    model = spread + _LIGHT_ERROR**2 * np.outer(mean, mean) + np.diag((_COLOUR_ERROR * mean) ** 2)
    noise = np.multiply.outer([_NOISE**2, _WEAK_NOISE**2], np.eye(3))
    return np.linalg.inv(_SIGMAS**2 * (np.multiply.outer(gains**2, model)[:, None] + noise)).astype(np.float32)


@kernel
def _terms(metric: Floats) -> tuple[float, ...]:
    """Numbers that a loop can keep in registers."""
    return metric[0, 0], metric[1, 1], metric[2, 2], 2 * metric[0, 1], 2 * metric[0, 2], 2 * metric[1, 2]


@kernel
def _distance(terms: tuple[float, ...], blue: np.float32, green: np.float32, red: np.float32) -> np.float32:
    """Mahalanobis, squared."""
    bb, gg, rr, bg, br, gr = terms
    return blue * (bb * blue + bg * green + br * red) + green * (gg * green + gr * red) + rr * red * red


@kernel
def _classify(
    cells: Image, mean: Floats, gain: Floats, ranges: Floats, metrics: Floats, fence: float, dirt: float
) -> Labels:
    labels = np.empty(cells.shape[:2], np.uint8)
    for y in range(len(cells)):
        tight, loose, row_gain = _terms(metrics[y, 0]), _terms(metrics[y, 1]), gain[y]
        least, most, darkest = 1 / ranges[y, 1], 1 / ranges[y, 0], _DARKEST_BELT * ranges[y, 0]
        for x in range(cells.shape[1]):
            b, g, r = np.float32(cells[y, x, 0]), np.float32(cells[y, x, 1]), np.float32(cells[y, x, 2])
            mean_b, mean_g, mean_r = mean[x, 0] * row_gain, mean[x, 1] * row_gain, mean[x, 2] * row_gain
            apart, level = _distance(tight, b - mean_b, g - mean_g, r - mean_r), mean_b + mean_g + mean_r
            if apart <= 1:  # the Gaussian has a dark tail where dust has none
                labels[y, x] = SHADE if b + g + r < darkest * (level - dirt * row_gain) else BELT
                continue
            is_far = _distance(loose, b - mean_b, g - mean_g, r - mean_r) > 1
            slack = _FENCE_LIGHT_ERROR if level > fence * row_gain else 1.0
            if is_far and (b + g + r) * least > 2 * slack * level:  # the usual piece on a dark belt, quickly
                labels[y, x] = STRONG
                continue
            # |k p - m|^2 is a parabola in k, the factor that would undo a shadow.
            own, belt = _distance(tight, b, g, r), _distance(tight, mean_b, mean_g, mean_r)
            shared = (own + belt - apart) / 2
            best = shared / (own + 1e-6)
            lit = min(max(best, least / slack), most * slack)
            shaded = min(max(best, lit), lit / _DEEPEST_SHADOW)
            if lit * lit * own - 2 * lit * shared + belt <= 1:
                labels[y, x] = BELT
            elif shaded > lit and shaded * shaded * own - 2 * shaded * shared + belt <= shaded * shaded:
                labels[y, x] = SHADE
            elif is_far:
                labels[y, x] = STRONG
            else:  # a deep shadow on a dark belt has too little light to keep its hue
                labels[y, x] = SHADE if b < mean_b and g < mean_g and r < mean_r else WEAK
    return labels


@kernel
def _accept_blends(cells: Image, mean: Floats, gain: Floats, metrics: Floats, rims: np.ndarray, labels: Labels) -> None:
    """The rim of a fence or a worn track shakes with the camera, so any blend of its two sides is belt."""
    for y in range(len(cells)):
        for x in rims:
            left, right = max(x - 2, 0), min(x + 2, len(mean) - 1)
            for tenths in range(11 * (labels[y, x] != BELT)):
                near, far = gain[y] * tenths / 10, gain[y] * (1 - tenths / 10)
                b = cells[y, x, 0] - near * mean[left, 0] - far * mean[right, 0]
                g = cells[y, x, 1] - near * mean[left, 1] - far * mean[right, 1]
                r = cells[y, x, 2] - near * mean[left, 2] - far * mean[right, 2]
                if _distance(_terms(metrics[y, 1]), np.float32(b), np.float32(g), np.float32(r)) <= 1:
                    labels[y, x] = BELT


@kernel
def step_at(row: np.ndarray, x: int, reach: int) -> np.float32:
    """The largest difference, in any colour, between the cells that lie `reach` to either side."""
    left, right, step = max(x - reach, 0), min(x + reach, len(row) - 1), np.float32(0)
    for band in range(3):
        step = max(step, abs(np.float32(row[right, band]) - np.float32(row[left, band])))
    return step


@kernel
def is_sharp(row: np.ndarray, x: int, least: float) -> bool:
    """An edge makes most of its step within two cells; a penumbra or a cloud of dust takes longer."""
    step = step_at(row, x, 1)
    return bool(step >= least and step >= 0.62 * step_at(row, x, 3))


@kernel
def _differences(cells: Image, plain: np.ndarray, mean: Floats, gain: Floats) -> Floats:
    """How the `plain` columns differ from the belt."""
    differences = np.empty((len(cells), len(plain), 3), np.float32)
    for y in range(len(cells)):
        share = 1 / gain[y]
        for x in range(len(plain)):
            for band in range(3):
                differences[y, x, band] = cells[y, plain[x], band] * share - mean[plain[x], band]
    return differences


@kernel
def _moments(rest: Floats, columns: Mask, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean, the mean outer product and the mean step, of `count` cells in one row of each block."""
    first, second, steps, share = np.zeros(3), np.zeros((3, 3)), 0.0, 1 / count
    for index in range(len(columns)):
        row = rest[index * BLOCK_ROWS + 1]
        for x in range(len(row)):
            if not columns[index, x]:
                continue
            steps += float(step_at(row, x, 1))
            for band in range(3):
                first[band] += row[x, band] * share
                for other in range(3):
                    second[band, other] += row[x, band] * row[x, other] * share
    return first, second, 0.85 * steps * share
