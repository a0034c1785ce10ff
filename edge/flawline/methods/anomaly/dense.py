"""A dense layer over many cells. numpy would spread it over every core, and the pipeline does that itself."""

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Floats


@kernel
def dense(weights: Floats, biases: Floats, inputs: Floats) -> Floats:
    """`weights @ inputs + biases` for `inputs` of features x cells."""
    outputs = np.empty((len(weights), inputs.shape[1]), np.float32)
    for unit in range(len(weights)):
        sums = outputs[unit]
        for cell in range(len(sums)):
            sums[cell] = biases[unit]
        for first in range(0, len(inputs) - 3, 4):  # four at a time spares three quarters of the stores
            a, b, c, d = inputs[first], inputs[first + 1], inputs[first + 2], inputs[first + 3]
            wa, wb, wc, wd = weights[unit, first : first + 4]
            for cell in range(len(sums)):
                sums[cell] += (wa * a[cell] + wb * b[cell]) + (wc * c[cell] + wd * d[cell])
        for last in range(len(inputs) // 4 * 4, len(inputs)):
            a, wa = inputs[last], weights[unit, last]
            for cell in range(len(sums)):
                sums[cell] += wa * a[cell]
    return outputs
