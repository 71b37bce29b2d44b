"""A compiler for functions that only other compiled functions call.

numba optimises each function alone and makes machine code of it, then does both again inside every caller. For a
helper the first round is wasted, and skipping it saves a seventh of all the compiling.
"""

from typing import Any

import numba
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Its callers do."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Callers get this copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM emits no code for these.
        super()._finalize_final_module()


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def helper(function: Any, **options: Any) -> Any:
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=_HelperCompiler, **options)(function)
    template = dispatcher.get_call_template
    # Otherwise numba compiles it again for each integer constant that an argument may start as.
    dispatcher.get_call_template = lambda arguments, named: template(tuple(map(types.unliteral, arguments)), named)
    return dispatcher
