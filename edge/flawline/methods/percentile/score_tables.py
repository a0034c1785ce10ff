"""Classifiers as integer tables: each feature's code looks up a row, and the rows are added."""

import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel

CODE_COUNT = 1024
SCORE_BITS = 12
ONE = 1 << SCORE_BITS


def expand_tables(ends: NDArray[np.int32]) -> NDArray[np.int32]:
    """Features x CODE_COUNT x outputs, from their rows at code 0 and at CODE_COUNT: all that a model stores."""
    codes = np.arange(CODE_COUNT)[:, None]
    weighted = ends[:, :1] * (CODE_COUNT - codes) + ends[:, 1:] * codes
    return np.ascontiguousarray((weighted + CODE_COUNT // 2) // CODE_COUNT, np.int32)


@kernel
def table_sums(codes: NDArray[np.uint16], features: NDArray[np.int64], tables: NDArray[np.int32]) -> NDArray[np.int64]:
    """N x outputs. Table `i` is looked up with column `features[i]` of `codes`."""
    sums = np.empty((len(codes), tables.shape[2]), np.int64)
    rows = np.empty((len(codes), len(features)), np.uint64)
    flat, outputs = tables.ravel(), np.uint64(tables.shape[2])
    for index in range(len(codes)):
        for table in range(len(features)):
            rows[index, table] = (table * tables.shape[1] + codes[index, features[table]]) * tables.shape[2]
    # With tables innermost many lookups wait for memory at once, and each sum stays in a register.
    for index in range(len(codes)):
        for output in range(outputs):
            total = 0
            for table in range(len(features)):
                total += flat[rows[index, table] + np.uint64(output)]
            sums[index, output] = total
    return sums


@kernel
def quantised(values: NDArray[np.float64], ranges: NDArray[np.float64], code_count: int) -> NDArray[np.uint16]:
    """Codes for the columns of `values`; `ranges` holds the value of each one's first code, then of its last."""
    codes = np.empty(values.shape, np.uint16)
    for index in range(len(values)):
        for column in range(values.shape[1]):
            share = (values[index, column] - ranges[0, column]) / (ranges[1, column] - ranges[0, column])
            codes[index, column] = int(min(share, 1.0) * (code_count - 1) + 0.5) if share > 0 else 0
    return codes


@kernel
def odds_against_first(scores: NDArray[np.int64]) -> NDArray[np.float64]:
    """The log-odds of each row's best other class against its first."""
    odds = np.full(len(scores), -np.inf)
    for index in range(len(scores)):
        for group in range(1, scores.shape[1]):
            odds[index] = max(odds[index], (scores[index, group] - scores[index, 0]) / ONE)
    return odds


@kernel
def quadratic_scores(
    variables: NDArray[np.int64], means: NDArray[np.int64], whiteners: NDArray[np.int64], constants: NDArray[np.int64]
) -> NDArray[np.int64]:
    """N x classes: `constant - |whitener (variables - mean)|² / 2`, all in units of 1 / ONE.

    Each class's whitener is lower triangular.
    """
    scores = np.empty((len(variables), len(means)), np.int64)
    for index in range(len(variables)):
        for group in range(len(means)):
            distance = 0
            for row in range(means.shape[1]):
                white = 0
                for column in range(row + 1):
                    white += whiteners[group, row, column] * (variables[index, column] - means[group, column])
                white = min(abs(white) >> SCORE_BITS, 1 << 26)  # so that the sum of squares cannot overflow
                distance += white * white
            scores[index, group] = constants[group] - (distance >> (SCORE_BITS + 1))
    return scores
