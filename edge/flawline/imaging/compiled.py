"""The one way in which per-pixel loops are compiled."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from flawline.imaging.lean_compiler import COMPILER

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    compiled = _Kernel(function, targetoptions=_OPTIONS, pipeline_class=COMPILER)
    with suppress(RuntimeError):  # neither the install nor the home folder can be written, so every start compiles
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def flat_rows(image: np.ndarray) -> np.ndarray:
    """Each row's pixels as one run of levels, which a kernel indexes faster."""
    return np.ascontiguousarray(image).reshape(len(image), 3 * image.shape[1])


class _Kernel(CPUDispatcher):
    """As Python calls it. Another kernel gets its `_Callee`."""

    @cached_property
    def _callee(self) -> "_Callee":
        return _Callee(self.py_func, targetoptions=_OPTIONS | {"no_cpython_wrapper": True}, pipeline_class=COMPILER)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)


class _Callee(CPUDispatcher):
    """Becomes part of its caller's machine code, so it needs neither a wrapper for Python nor a cache."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """numba would compile it again for each constant argument."""
        return super().get_call_template([types.unliteral(each) for each in args], kws)


class _Cache(FunctionCache):
    """numba looks only at a kernel's own file, so an update would keep callees and constants from other files stale."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Machine code needs only numba's runtime. numba would first import all that it can compile, scipy included."""
        if COMPILER is Compiler:  # a version that this was not tried with
            return super().load_overload(sig, target_context)
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        digest = hashlib.sha256(b"".join(_ingredients(self._py_func.__code__, self._py_func.__globals__)))
        return super()._index_key(sig, codegen), digest.hexdigest()


def _ingredients(code: CodeType, names: dict[str, Any]) -> Iterator[bytes]:
    yield code.co_code + repr(code.co_names).encode()
    for value in (*code.co_consts, *map(names.get, code.co_names)):
        if isinstance(value, _Kernel):
            yield from _ingredients(value.py_func.__code__, value.py_func.__globals__)
        elif isinstance(value, CodeType):
            yield from _ingredients(value, names)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, int | float | tuple | np.generic):
            yield repr(value).encode()
