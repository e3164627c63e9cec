"""A state in one block of memory, so that it is made, grown and saved without a pass in Python
over its hundreds of arrays."""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from windshift.core.arrays import by_field, flattened, leaves, mapped
from windshift.core.box import Box

_LINE, _PAGE = 64, 1024  # bytes: each array starts a line, and a block is whole pages


class Place:
    """Where an array lies in a block."""

    __slots__ = ("dtype", "shape", "start", "strides")

    def __init__(self, dtype: np.dtype, shape: Iterable[int], start: int, strides: Iterable[int]):
        self.dtype, self.shape, self.start, self.strides = dtype, (*shape,), start, (*strides,)

    @classmethod
    def of(cls, view: np.ndarray, memory: np.ndarray) -> "Place":
        start = view.ctypes.data - memory.ctypes.data if view.size else 0
        if not 0 <= start < len(memory):
            raise TypeError("the array is not a view of the state")
        return cls(view.dtype, view.shape, start, view.strides)

    def array(self, memory: np.ndarray) -> np.ndarray:
        """In one block, or with a first axis for each of a stack of blocks."""
        if memory.ndim == 1:
            return np.ndarray(self.shape, self.dtype, memory, self.start, self.strides)
        shape, strides = (len(memory), *self.shape), (memory.shape[1], *self.strides)
        return np.ndarray(shape, self.dtype, memory, self.start, strides)


def arrays_in(memory: np.ndarray, places: Any) -> Any:
    """The array at a place, or the state whose arrays are at these places."""
    if type(places) is Place:
        return places.array(memory)
    return tuple.__new__(type(places), [arrays_in(memory, each) for each in places])


class Block(Box):
    """Its arrays become Python objects only if Python asks for them."""

    template: "Template"
    memory: np.ndarray
    outside: Mapping[str, Any]  # by dotted path, the parts that have memory of their own
    _parts: dict[str, Any]

    @property
    def state(self) -> Any:
        return self.part("")

    def part(self, path: str) -> Any:
        """One array or named tuple of the state, by its dotted path."""
        found = self._parts.get(path)
        if found is None:
            place = reduce(getattr, _names(path), self.template.places)
            found = arrays_in(self.memory, place)
            for inner, part in self.outside.items():
                if inner.startswith(path):
                    found = _replaced(found, _names(inner.removeprefix(path)), part)
            self._parts[path] = found
        return found

    def replacing(self, parts: Mapping[str, Any]) -> "Block":
        """The same memory, with these parts outside it."""
        return self.template.block(self.memory, {**self.outside, **parts})


class Template:
    """Makes blocks that start as a given state."""

    def __init__(self, state: Any) -> None:
        self.size = 0
        self.places = mapped(self._place, state)
        self.size += -self.size % _PAGE
        memory = np.zeros(self.size, np.uint8)
        box = Box(arrays_in(memory, self.places))
        # By field, so that a record's padding is 0. Memory that is never written costs nothing.
        pairs = zip(*(by_field(flattened(s)).values() for s in (box.state, state)), strict=True)
        for array, values in pairs:
            if np.count_nonzero(values):
                array[...] = values
        is_filled = memory.view(np.uint64).reshape(-1, _PAGE // 8).any(axis=1)
        edges = _PAGE * np.flatnonzero(np.diff(is_filled, prepend=False, append=False))
        self._filled = [(a, memory[a:b].copy()) for a, b in edges.reshape(-1, 2).tolist()]
        self.own_bytes = sum(len(values) for _, values in self._filled)
        self._type = box.type
        self._is_address = np.array(
            [at == 0 for array in leaves(state) for at in range(1 + array.ndim)], np.intp
        )
        self._words = box._words - self._is_address * memory.ctypes.data
        self._moves: WeakKeyDictionary[Template, Any] = WeakKeyDictionary()

    def _place(self, array: np.ndarray) -> Place:
        place = Place(array.dtype, array.shape, self.size, array.strides)
        self.size += _lines(place)
        return place

    def blank(self) -> np.ndarray:
        """The memory of a new block."""
        memory = np.zeros(self.size, np.uint8)
        for start, values in self._filled:
            memory[start : start + len(values)] = values
        return memory

    def state(self) -> Any:
        return arrays_in(self.blank(), self.places)

    def block(self, memory: np.ndarray, outside: Mapping[str, Any]) -> Block:
        words = self._words + self._is_address * memory.ctypes.data
        for path, part in outside.items():
            kind, start = self._type, 0
            for name in _names(path):
                kind, place = kind.fields[name]
                start += place
            words[start : start + kind.words] = Box(part)._words
        block = Block._over(words, self._type)
        block.template, block.memory, block.outside = self, memory, outside
        block._parts = dict(outside)
        return block

    def grown(self, memory: np.ndarray, smaller: "Template") -> np.ndarray:
        """Each array of a smaller block, laid over the leading corner of its counterpart here."""
        if smaller not in self._moves:
            self._moves[smaller] = _moves(leaves(smaller.places), leaves(self.places))
        stretches, corners = self._moves[smaller]
        if not corners:
            return memory
        larger = self.blank()
        for old, new, size in stretches:
            larger[new : new + size] = memory[old : old + size]
        for old, new in corners:
            new.array(larger)[...] = old.array(memory)
        return larger


def _moves(olds: list[Any], news: list[Any]) -> tuple[list[list[int]], list[tuple[Place, Place]]]:
    """The stretches of bytes that only move, and the arrays that change shape."""
    stretches, corners = [[0, 0, 0]], []
    for old, new in zip(olds, news, strict=True):
        if old.shape == new.shape:
            stretches[-1][2] += _lines(old)
        else:
            whole = np.dtype((np.void, old.dtype.itemsize))  # records are slow to copy by field
            corners.append(
                (
                    Place(whole, old.shape, old.start, old.strides),
                    Place(whole, old.shape, new.start, new.strides),
                )
            )
            stretches.append([old.start + _lines(old), new.start + _lines(new), 0])
    return stretches, corners


def _lines(place: Place) -> int:
    """An array's bytes, as whole lines. An empty one has a line too."""
    return max(-(-math.prod(place.shape) * place.dtype.itemsize // _LINE), 1) * _LINE


def _names(path: str) -> list[str]:
    return [name for name in path.split(".") if name]


def _replaced(state: Any, names: list[str], part: Any) -> Any:
    if not names:
        return part
    return state._replace(**{names[0]: _replaced(getattr(state, names[0]), names[1:], part)})
