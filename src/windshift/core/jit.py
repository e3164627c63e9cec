"""How windshift uses Numba.

`entry` marks a function that Python calls; it is cached on disk. `inlined`, `rare` and the methods
of a `state` class are compiled into the entries that use them. Only `rare` code may allocate
arrays or assign one array to another: the rest runs without reference counts, which would
otherwise cost more than the arithmetic. So an entry returns numbers, and fills arrays it is given.
With NUMBA_DISABLE_JIT=1 all of it runs as the plain Python that it is.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from windshift.core.code_cache import CodeCache
from windshift.core.parts import register
from windshift.core.pipeline import EntryPipeline
from windshift.core.uncompiled import uncompiled

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def entry(function: Any = None, *, nogil: bool = False) -> Any:
    """Compile a function that Python calls."""
    if function is None:
        return lambda function: entry(function, nogil=nogil)
    if numba.config.DISABLE_JIT:
        return uncompiled(function)
    compiled = numba.njit(
        function, _nrt=False, nogil=nogil, pipeline_class=EntryPipeline, **_OPTIONS
    )
    compiled._cache = CodeCache(function)
    return compiled


def inlined(function: F) -> F:
    """Compile a function that runs on every row; unless it is large, into its callers."""
    return register(function, _nrt=False, inline=True, **_OPTIONS)


def summing(function: F) -> F:
    """Like `inlined`, but the compiler may regroup the terms of a sum. NaN keeps its meaning."""
    return register(function, _nrt=False, inline=True, fastmath={"reassoc"}, **_OPTIONS)


def rare(function: F) -> F:
    """Compile a function that runs now and then, and may allocate. It returns no array."""
    return register(function, _nrt=True, inline=False, **_OPTIONS)


def state(cls: C) -> C:
    """Make the methods of a named tuple of arrays callable from compiled code, as `inlined`."""
    for member in vars(cls).values():
        if inspect.isfunction(member) and member.__module__ == cls.__module__:
            inlined(member)
    return cls


def bind(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """An entry's machine code for arguments typed as the examples, with no check on each call."""
    if numba.config.DISABLE_JIT:
        return compiled
    return compiled.compile(tuple(map(numba.typeof, examples)))
