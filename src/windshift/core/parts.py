"""Compiling the functions that `windshift.core.jit` links into entries.

Through its public decorators, Numba would optimise each one and make machine code of it, then do
both again in every caller up to the entry, and start afresh for literal arguments and for each
caller's options. Here a part is translated once for its argument types, and only the entry is
optimised.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr, lower_builtin

from windshift.core.box import StateType
from windshift.core.pipeline import Pipeline

F = TypeVar("F", bound=Callable[..., Any])

# In LLVM instructions. The optimiser's time grows faster than a function's size, and beside this
# much work a call costs little.
LARGEST_INLINED = 4000

_OPTIONS: dict[Callable[..., Any], dict[str, Any]] = {}


def register(function: F, **options: Any) -> F:
    """Let compiled code call a function, with positional arguments."""
    _OPTIONS[function] = options

    class Call(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return _signature(function, args, keywords)

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        part = _translated(function, signature.args)
        part.library.add_to(context.active_code_library)
        return context.call_internal(builder, part.fndesc, part.signature, args)

    infer_global(function, types.Function(Call))
    return function


@infer_getattr
class _Methods(AttributeTemplate):
    """Types `state.method(...)` as a call of the plain function that the state's class holds."""

    key = StateType

    def generic_resolve(self, owner: Any, name: str) -> Any:
        function: Any = getattr(owner.instance_class, name, None)
        if not inspect.isfunction(function) or function not in _OPTIONS:
            return None

        class Bound(AbstractTemplate):
            key = function

            def generic(self, args: Any, keywords: Any) -> Any:
                return _signature(function, (owner, *args), keywords).as_method()

        return types.BoundFunction(Bound, owner)


@infer_getattr
class _ValueMethods(_Methods):
    """The same for a named tuple that compiled code makes."""

    key = types.BaseNamedTuple


def _signature(function: Callable[..., Any], args: Any, keywords: Any) -> Any:
    if keywords:
        raise TypeError(f"compiled code must call {function.__name__} with positional arguments")
    return _translated(function, tuple(map(types.unliteral, args))).signature


@cache
def _translated(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    flags, target = compiler.Flags(), cpu_target.target_context
    options = {"nopython": True, **_OPTIONS[function]}
    library = _Part(target.codegen(), function.__qualname__, options.pop("inline"))
    cpu_target.options.parse_as_flags(flags, options)
    flags.no_compile = flags.no_cpython_wrapper = True
    typing = cpu_target.typing_context
    part = compiler.compile_extra(
        typing, target, function, args, None, flags, {}, library, Pipeline
    )
    return part._replace(signature=part.signature.replace(pysig=inspect.signature(function)))


class _Part(JITCodeLibrary):
    """The LLVM code of one function, which is only ever linked into entries."""

    def __init__(self, codegen: Any, name: str, inline: bool) -> None:
        super().__init__(codegen, name)
        self.inline = inline
        self.size = 0  # with the parts that are inlined into it
        self.callees: dict[_Part, None] = {}  # direct or not, each after one of its callers

    def add_to(self, caller: Any) -> None:
        if isinstance(caller, _Part):
            caller.callees |= {self: None} | self.callees
            caller.size += self.size * self.inline
        else:
            for part in (self, *self.callees):
                caller.add_linking_library(part)

    def add_ir_module(self, module: Any) -> None:
        own = [each for each in module.functions if each.blocks and not each.linkage]
        self.size += sum(len(block.instructions) for each in own for block in each.blocks)
        self.inline &= self.size <= LARGEST_INLINED
        for function in own:
            function.attributes.add("alwaysinline" if self.inline else "noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
