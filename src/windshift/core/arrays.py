"""State as nested named tuples of arrays: making, growing, saving and checking it."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from windshift.errors import require

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Scalars = Any  # one record, made by `scalars`; a kernel takes `s = self.scalars[0]`
S = TypeVar("S")


def scalars(**values: float) -> Scalars:
    """A one-element record array whose fields have the given values and their Python types."""
    return np.array(
        [tuple(values.values())], _record(tuple(values), tuple(map(type, values.values())))
    )


@cache
def _record(names: tuple[str, ...], kinds: tuple[type, ...]) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(zip(names, kinds, strict=True)), align=True)))


def mapped(change: Callable[..., Any], state: Any, *others: Any) -> Any:
    """A state like `state`, each array replaced by `change(array, *its counterparts)`."""
    return state._make(
        [
            mapped(change, *parts) if isinstance(parts[0], tuple) else change(*parts)
            for parts in zip(state, *others, strict=True)
        ]
    )


def walk(state: Any, path: str = "") -> list[tuple[str, Any]]:
    """Every named tuple and array in a state, with its dotted path."""
    found, prefix = [(path, state)], path and f"{path}."
    for name, part in zip(state._fields, state, strict=True):
        found += walk(part, prefix + name) if isinstance(part, tuple) else [(prefix + name, part)]
    return found


def flattened(state: Any) -> dict[str, np.ndarray]:
    return {path: part for path, part in walk(state) if not isinstance(part, tuple)}


def leaves(state: Any) -> list[np.ndarray]:
    return list(flattened(state).values())


def grown(state: S, blank: S) -> S:
    """Lay each array of `state` over the leading corner of its counterpart in a larger blank."""

    def lay(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        if old.shape == new.shape:
            return old
        new[tuple(map(slice, old.shape))] = old
        return new

    return mapped(lay, state, blank)


def restore(blank: Any, saved: Mapping[str, np.ndarray]) -> None:
    """Fill a blank state from saved arrays, refusing any that a kernel could not safely index.

    A state whose arrays hold indices has a plain Python method `is_valid()` to check their range.
    """
    arrays = flattened(blank)
    require(arrays.keys() == saved.keys(), "the saved state holds other arrays than expected")
    for path, array in arrays.items():
        fits = saved[path].shape == array.shape and saved[path].dtype == array.dtype
        require(fits, f"the saved array {path} has the wrong shape or type")
        array[...] = saved[path]
    for path, part in walk(blank):
        is_valid = part.is_valid() if hasattr(part, "is_valid") else True
        require(is_valid, f"the saved state has an index out of range in {path or 'its top level'}")


def within(values: Any, low: float, high: float) -> bool:
    """Whether low <= value < high for all the values."""
    return bool(np.logical_and(low <= values, values < high).all())
