"""A whole state behind one pointer.

Numba unpacks every array of an argument on every call, at some 50 ns each. A box is unpacked once,
so a call for one row costs the same however many arrays the state has. Compiled code reads
`box.state`.
"""

from functools import cached_property
from itertools import accumulate
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from windshift.core.arrays import leaves, mapped

_TYPES: dict[tuple[Any, ...], Any] = {}  # numba.typeof takes a millisecond on a large state


class Box(int):
    """The address of a state laid out as Numba lays it out. It keeps the arrays alive."""

    _words: np.ndarray
    type: Any  # as Numba sees it
    _template: "BoxTemplate"
    _memory: np.ndarray

    def __new__(cls, state: Any) -> "Box":
        words: list[int] = []
        kinds: list[Any] = []
        _describe(state, words, kinds)
        key = tuple(kinds)
        if key not in _TYPES:
            _TYPES[key] = _BoxType(numba.typeof(state))
        box = cls._over(np.array(words, np.intp), _TYPES[key])
        box.state = state
        return box

    @classmethod
    def _over(cls, words: np.ndarray, kind: Any) -> "Box":
        box = super().__new__(cls, words.ctypes.data)
        box._words, box.type = words, kind
        return box

    @cached_property
    def state(self) -> Any:
        return self._template.arrays_in(self._memory, self._template.state)

    @cached_property
    def first(self) -> Any:
        """`state[0]`, without making Python objects of the rest."""
        if "state" in vars(self):
            return self.state[0]
        return self._template.arrays_in(self._memory, self._template.state[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Box, (self.state,)  # a copy has other addresses


class BoxTemplate:
    """Makes boxed copies of a state, each in one block of memory, for a few microseconds each.

    A copy's arrays become Python objects only if Python asks for them.
    """

    def __init__(self, state: Any) -> None:
        self.state = state
        sizes = [-(-array.nbytes // 64) * 64 + 64 * (not array.size) for array in leaves(state)]
        self._starts = [0, *accumulate(sizes)]
        self.size = self._starts.pop()
        self._memory = np.zeros(self.size, np.uint8)
        self._box = Box(self.arrays_in(self._memory, state))
        mapped(np.copyto, self._box.state, state)
        self._is_address = np.concatenate([np.arange(5 + 2 * a.ndim) == 4 for a in leaves(state)])
        self._offsets = self._box._words - self._is_address * self._memory.ctypes.data

    def copy(self) -> Box:
        memory = self._memory.copy()
        box = Box._over(self._offsets + self._is_address * memory.ctypes.data, self._box.type)
        box._template, box._memory = self, memory
        return box

    def arrays_in(self, memory: np.ndarray, leading: Any) -> Any:
        starts = iter(self._starts)
        return mapped(
            lambda like: np.ndarray(like.shape, like.dtype, memory, next(starts)), leading
        )


def _describe(state: tuple[Any, ...], words: list[int], kinds: list[Any]) -> None:
    kinds.append(type(state))
    for part in state:
        if isinstance(part, tuple):
            _describe(part, words, kinds)
        elif isinstance(part, np.ndarray) and part.flags.carray:
            kinds += (part.dtype, part.ndim)
            # Numba's array: memory owner, Python parent, items, item size, data, shape, strides.
            words += (0, 0, part.size, part.itemsize, part.ctypes.data, *part.shape, *part.strides)
        else:
            raise TypeError("a state holds only writable C-order arrays and named tuples of them")


class _BoxType(types.Type):
    def __init__(self, content: Any) -> None:
        self.content = content
        super().__init__(f"Box({content})")

    @property
    def key(self) -> Any:
        return self.content

    def __hash__(self) -> int:
        return hash(self.name)  # the key's hash would walk the whole state on every call


register_model(_BoxType)(models.OpaqueModel)
typeof_impl.register(Box, lambda box, context: box.type)


@unbox(_BoxType)
def _unbox(box_type: Any, box: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(box))


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _BoxType

    def resolve_state(self, box_type: Any) -> Any:
        return box_type.content


@lower_getattr(_BoxType, "state")
def _load(context: Any, builder: Any, box_type: Any, address: Any) -> Any:
    pointer_type = context.get_value_type(box_type.content).as_pointer()
    return builder.load(builder.bitcast(address, pointer_type))
