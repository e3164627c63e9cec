"""Entries as plain Python, for a debugger or a coverage tool: NUMBA_DISABLE_JIT=1."""

from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import numpy as np

from windshift.core.arrays import mapped
from windshift.core.box import Box

# Numba widens a number that meets a Python one, where NumPy would let it overflow.
_WIDER = {"i": np.int64, "u": int, "f": np.float64}


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):  # hashes and random numbers overflow by design
            return function(*map(_as_kernels_see, arguments))

    return call


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return _as_kernels_see(super().__getitem__(index))


class _Record(np.record):  # type: ignore[misc]
    """As in compiled code, `record.size` or `record.mean` is the field, and not NumPy's own."""

    def __getattribute__(self, name: str) -> Any:
        if name in np.void.__getattribute__(self, "dtype").fields:
            return _as_kernels_see(np.void.__getitem__(self, name))
        return np.void.__getattribute__(self, name)


def _as_kernels_see(value: Any) -> Any:
    if isinstance(value, Box):
        return SimpleNamespace(state=mapped(_as_kernels_see, value.state))
    if type(value) is np.ndarray:
        return value.view((_Record, value.dtype) if value.dtype.names else value.dtype, _Array)
    if isinstance(value, np.number) and value.itemsize < 8:
        return _WIDER[value.dtype.kind](value)
    return value
