"""State as nested named tuples of arrays: making, growing, saving and checking it."""

import operator
from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from windshift.errors import require

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Scalars = Any  # one record, made by `scalars`; a kernel takes `s = self.scalars[0]`
Arrays = dict[str, np.ndarray]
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


def flattened(state: Any) -> dict[str, Any]:
    return {path: part for path, part in walk(state) if not isinstance(part, tuple)}


def leaves(state: Any) -> list[Any]:
    return list(flattened(state).values())


def grown(state: S, blank: S) -> S:
    """Lay each array of `state` over the leading corner of its counterpart in a larger blank."""

    def lay(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        if old.shape == new.shape:
            return old
        new[tuple(map(slice, old.shape))] = old
        return new

    return mapped(lay, state, blank)


def split(array: np.ndarray, sizes: Ints) -> list[np.ndarray]:
    """Views of its consecutive stretches."""
    return [array[start:stop] for start, stop in pairwise(accumulate(sizes.tolist(), initial=0))]


def records(kind: np.dtype, name: str, saved: Mapping[str, np.ndarray]) -> np.ndarray:
    """A table from its columns, as `by_field` names them. One that was not saved is 0."""
    columns = {field: saved.get(f"{name}.{field}") for field in kind.names or ()}
    found = {field: column for field, column in columns.items() if column is not None}
    table = np.zeros(max(map(len, found.values()), default=0), (np.record, kind))
    for field, column in found.items():
        table[field] = column
    return table


def by_field(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each field of a record array under a path of its own, as a view."""
    found: dict[str, np.ndarray] = {}
    for path, array in arrays.items():
        names = array.dtype.names
        found |= {f"{path}.{name}": array[name] for name in names} if names else {path: array}
    return found


def differences(arrays: Mapping[str, np.ndarray], blank: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays and fields of a state, or of a stack of states, that are not as in a blank one.

    What is left out includes every setting and constant, so `overlay` keeps its own blank's.
    """
    blanks, found = by_field(blank), {}
    for path, array in by_field(arrays).items():
        usual = blanks[path].tobytes()
        if usual and array.tobytes() != usual * (array.size // blanks[path].size):
            found[path] = array
    return found


def fits(blank: Any, saved: Mapping[str, np.ndarray], larger: bool = False) -> bool:
    """Whether the saved arrays have the blank's shapes, or with `larger` at most those."""
    arrays = by_field(flattened(blank))
    pairs = [(each, arrays[path]) for path, each in by_field(saved).items() if path in arrays]
    return all(
        old.ndim == new.ndim
        and all(map(operator.le if larger else operator.eq, old.shape, new.shape))
        and np.can_cast(old.dtype, new.dtype, "same_kind")
        for old, new in pairs
    )


def overlay(blank: Any, saved: Mapping[str, np.ndarray]) -> None:
    """Lay saved arrays that fit over a blank state. It keeps its own where none was saved."""
    arrays = by_field(flattened(blank))
    for path, old in by_field(saved).items():
        if path in arrays:
            arrays[path][tuple(map(slice, old.shape))] = old


def restore(blank: Any, saved: Mapping[str, np.ndarray]) -> None:
    """Fill a blank state from saved arrays, refusing any that a kernel could not safely index."""
    require(fits(blank, saved), "a saved array has the wrong shape or type")
    overlay(blank, saved)
    validate(blank)


def validate(state: Any) -> None:
    for path, part in indexing_parts(mapped(lambda array: array[None], state)).items():
        validate_part(path, part, 1)


def indexing_parts(state: Any) -> dict[str, Any]:
    """By path, the parts whose arrays hold indices.

    They check them in plain Python, in one of two methods: `is_valid()` of one state, or
    `all_valid()` of a stack, which is quicker where keys are many.
    """
    parts = walk(state)
    return {path: p for path, p in parts if hasattr(p, "all_valid") or hasattr(p, "is_valid")}


def validate_part(path: str, stack: Any, count: int) -> None:
    """Of some states at once. Each array of `stack` has a first axis for them."""
    if hasattr(stack, "all_valid"):
        is_valid = stack.all_valid()
    else:
        is_valid = all(mapped(operator.itemgetter(at), stack).is_valid() for at in range(count))
    require(is_valid, f"the saved state has an index out of range in {path or 'its top level'}")


def within(values: Any, low: Any, high: Any) -> bool:
    """Whether low <= value < high for all the values."""
    inside = np.asarray((low <= values) & (values < high))
    return bool(np.count_nonzero(inside) == inside.size)
