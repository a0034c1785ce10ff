"""Sets a limit from the highest values that held-out good pictures reached, and tells what they can vouch for."""

import math

import numpy as np

_WIDEST_TAIL = 0.3
_TAIL_PIECES = 10
_OUTLIER_MEDIANS = 4


def limit_for(peaks: np.ndarray, piece_count: int, false_reject_rate: float) -> float:
    """The value that a new good picture passes but for `false_reject_rate`, if the tail falls off exponentially.

    The tail's slope is itself an estimate, so the limit stands further out the fewer pieces there are. Outliers are
    capped, lest one flawed piece among the good ones blind the model.
    """
    tail = min(max(_TAIL_PIECES / piece_count, 2 * false_reject_rate), _WIDEST_TAIL)
    start = float(np.quantile(peaks, 1 - tail))
    excesses = peaks[peaks >= start] - start
    slope = float(np.minimum(excesses, _OUTLIER_MEDIANS * np.median(excesses)).mean())
    witnesses = tail * piece_count
    return start + slope * witnesses * ((tail / false_reject_rate) ** (1 / witnesses) - 1)


def highest_likely_rate(rejected: int, count: int, confidence: float = 0.95) -> float:
    """The one-sided Clopper-Pearson bound on a rate."""
    rates = np.linspace(0, 1, 2001)[1:-1]
    probabilities = sum(
        np.exp(math.log(math.comb(count, seen)) + seen * np.log(rates) + (count - seen) * np.log1p(-rates))
        for seen in range(rejected + 1)
    )
    return float(np.append(rates[probabilities <= 1 - confidence], 1)[0])


def pieces_to_show(rate: float, confidence: float = 0.95) -> int:
    """How many must pass, with none rejected, for that bound to fall to `rate`."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - rate))
