"""numba's compiler, without the work whose result a kernel never uses.

numba makes machine code of every function, down to `max` and `np.empty`, although each caller takes a copy of its own.
Here only the function that Python calls gets any. The loops are optimised as numba would.
"""

import gc
from functools import partial
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_TRIED_WITH = (0, 68)
_WRAPPER_PREFIX = "_ZN7cpython"
_signatures: dict[tuple[Any, ...], Any] = {}


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """Not the declarations, nor the wrapper that unpacks Python's arguments, which is longer than most kernels."""
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if function.name.startswith(_WRAPPER_PREFIX):
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
            elif not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _finalize_final_module(self) -> None:
        if any(function.name.startswith(_WRAPPER_PREFIX) for function in self._final_module.functions):
            super()._finalize_final_module()
        self._finalized = True


class _LeanCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        """Runs under numba's lock. What numba compiles for the kernel meanwhile gets a `_Library` too."""
        codegen, typing = self.state.targetctx.codegen(), self.state.typingctx
        if codegen._library_class is _Library:
            return super().compile_extra(func)
        set_env, was_collecting = codegen.set_env, gc.isenabled()
        codegen._library_class = _Library
        codegen.set_env = lambda name, env: codegen._engine.is_symbol_defined(name) and set_env(name, env)
        typing.resolve_function_type = partial(_resolve_once, typing.resolve_function_type)
        gc.disable()  # collections in the midst of compiling would take a tenth of the time
        try:
            return super().compile_extra(func)
        finally:
            del codegen._library_class, codegen.set_env, typing.resolve_function_type
            if was_collecting:
                gc.enable()


def _resolve_once(resolve: Any, function: Any, args: Any, kws: Any) -> Any:
    """numba tries every overload of `+` or `max` again at each use."""
    if kws or not isinstance(function, numba.types.Function):
        return resolve(function, args, kws)
    if (key := (function, *args)) not in _signatures:
        _signatures[key] = resolve(function, args, kws)
    return _signatures[key]


COMPILER = _LeanCompiler if numba.version_info.short == _TRIED_WITH else Compiler
"""These are numba's internals, so any other version of it compiles in its own, slower way."""
