"""The steps of Numba's compiler that kernels need. All of them would take a third longer."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager


class Pipeline(CompilerBase):
    """Kernels have no closures, `with` blocks or array expressions to rewrite."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.InlineOverloads,
            *[typed_passes.IRLegalization] * self.state.flags.nrt,  # it frees what was allocated
            typed_passes.AnnotateTypes,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class EntryPipeline(Pipeline):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with _without_collection(), _remembering_operators():
            return super().compile_extra(function)


@contextmanager
def _without_collection() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _remembering_operators() -> Iterator[None]:
    """Numba tries dozens of overloads at each `a[i]` or `a + b`. It holds its lock meanwhile."""
    resolve, known = types.Function.get_call_type, {}

    def remembered(function: Any, context: Any, args: Any, keywords: Any) -> Any:
        if getattr(function.typing_key, "__module__", None) != "_operator":
            return resolve(function, context, args, keywords)
        if (key := (function, *args)) not in known:
            known[key] = resolve(function, context, args, keywords)
        return known[key]

    types.Function.get_call_type = remembered
    try:
        yield
    finally:
        types.Function.get_call_type = resolve
