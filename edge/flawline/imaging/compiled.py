"""The one way in which per-pixel loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    compiler = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # neither the install nor the home folder can be written, so every start compiles
        return compiler()(function)
