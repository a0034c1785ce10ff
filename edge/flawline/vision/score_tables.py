"""Classifiers as integer tables: each feature's code looks up a row, and the rows are added."""

import numpy as np
from numpy.typing import NDArray

from flawline.vision.compiled import kernel

CODE_COUNT = 1024
SCORE_BITS = 12
ONE = 1 << SCORE_BITS


def expand_tables(knots: NDArray[np.int32]) -> NDArray[np.int32]:
    """Features x CODE_COUNT x outputs, from rows at evenly spaced codes, the first at 0 and the last at CODE_COUNT."""
    step = CODE_COUNT // (knots.shape[1] - 1)
    before, past = np.divmod(np.arange(CODE_COUNT), step)
    weighted = knots[:, before] * (step - past[:, None]) + knots[:, before + 1] * past[:, None]
    return np.ascontiguousarray((weighted + step // 2) // step, np.int32)


@kernel
def table_sums(codes: NDArray[np.uint16], features: NDArray[np.int64], tables: NDArray[np.int32]) -> NDArray[np.int64]:
    """N x outputs. Table `i` is looked up with column `features[i]` of `codes`."""
    sums = np.zeros((len(codes), tables.shape[2]), np.int64)
    for index in range(len(codes)):
        for table in range(len(features)):
            code = codes[index, features[table]]
            for output in range(tables.shape[2]):
                sums[index, output] += tables[table, code, output]
    return sums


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
