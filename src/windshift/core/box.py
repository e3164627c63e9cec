"""A whole state behind one pointer.

Numba unpacks every array of a named tuple on every call from Python, and passes each as seven or
more arguments between compiled functions. A box is a table of each array's address and shape.
Compiled code holds a state, or a part of one, as a pointer into that table, and reads its fields
by name: it cannot unpack or index a state.
"""

import hashlib
from functools import cache
from typing import Any, Self

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_WORD = ir.IntType(8 * np.dtype(np.intp).itemsize)
_ARRAY_FIELDS = {"meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"}


class Box(int):
    """The address of a state's table. It keeps the arrays alive. Kernels read `box.state`."""

    _words: np.ndarray
    type: "StateType"
    state: Any

    def __new__(cls, state: Any) -> "Box":
        words: list[int] = []
        kind = _state_type(_describe(state, words))
        box = cls._over(np.array(words, np.intp), kind)
        box.state = state
        return box

    @classmethod
    def _over(cls, words: np.ndarray, kind: "StateType") -> Self:
        box = super().__new__(cls, words.ctypes.data)
        box._words, box.type = words, kind
        return box

    def __reduce__(self) -> tuple[Any, ...]:
        return Box, (self.state,)  # a copy has other addresses


def _describe(state: tuple[Any, ...], words: list[int]) -> tuple[Any, ...]:
    """Add a state's arrays to a table. Returns its class, and the form of each field."""
    form: list[Any] = [type(state)]
    for part in state:
        if isinstance(part, tuple):
            form.append(_describe(part, words))
        elif isinstance(part, np.ndarray) and part.flags.carray:
            form.append((part.ndim, part.dtype))
            words += (part.ctypes.data, *part.shape)
        else:
            raise TypeError("a state holds only writable C-order arrays and named tuples of them")
    return tuple(form)


@cache
def _state_type(form: tuple[Any, ...]) -> Any:
    if isinstance(form[0], int):
        return types.Array(numba.from_dtype(form[1]), form[0], "C")
    return StateType(form[0], [_state_type(part) for part in form[1:]])


class StateType(types.Type):
    """How Numba sees a box, and each named tuple in it."""

    def __init__(self, instance_class: Any, parts: list[Any]) -> None:
        self.instance_class = instance_class
        self.fields: dict[str, tuple[Any, int]] = {}  # each one's type, and its place in the table
        self.words = 0
        for name, part in zip(instance_class._fields, parts, strict=True):
            self.fields[name] = part, self.words
            self.words += part.words if isinstance(part, StateType) else 1 + part.ndim
        # The name is in every symbol of the machine code, so it must be short, yet unique.
        digest = hashlib.sha256(f"{instance_class}{self.fields}".encode()).hexdigest()
        super().__init__(f"{instance_class.__name__}_{digest[:16]}")

    @property
    def key(self) -> Any:
        return self.instance_class, self.name


@register_model(StateType)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StateType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


typeof_impl.register(Box, lambda box, context: box.type)


@unbox(StateType)
def _unbox(kind: StateType, box: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(box), _WORD.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = StateType

    def generic_resolve(self, owner: StateType, name: str) -> Any:
        if name in owner.fields:
            return owner.fields[name][0]
        return owner if name == "state" else None


@lower_getattr_generic(StateType)
def _field(context: Any, builder: Any, owner: StateType, table: Any, name: str) -> Any:
    kind, place = owner.fields.get(name, (owner, 0))
    if isinstance(kind, StateType):
        return builder.gep(table, [_WORD(place)], inbounds=True)
    address, *shape = (_word(builder, table, place + at) for at in range(1 + kind.ndim))
    return _array(context, builder, kind, address, shape)


def _word(builder: Any, table: Any, place: int) -> Any:
    word = builder.load(builder.gep(table, [_WORD(place)], inbounds=True))
    # A table never changes, so a loop need not read it again after each store to an array.
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    """Numba's C-order array over memory that it does not own."""
    model = context.data_model_manager[kind]
    check_array_fields(model)
    array, place = model.get_value_type()(None), model.get_field_position
    stride = itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    items = _WORD(1)
    for axis in reversed(range(kind.ndim)):
        array = builder.insert_value(array, shape[axis], [place("shape"), axis])
        array = builder.insert_value(array, stride, [place("strides"), axis])
        items = builder.mul(items, shape[axis]) if axis < kind.ndim - 1 else shape[axis]
        stride = builder.mul(items, itemsize) if axis else None
    data = builder.inttoptr(address, array.type.elements[place("data")])
    for name, value in ("nitems", items), ("itemsize", itemsize), ("data", data):
        array = builder.insert_value(array, value, place(name))
    return array


def check_array_fields(model: Any) -> None:
    """Any field that `_array` does not know of would be left zero, and could corrupt memory."""
    if set(model._fields) != _ARRAY_FIELDS:
        raise RuntimeError(
            f"Numba {numba.__version__} lays out its arrays in a way that windshift does not know. "
            "Upgrade windshift, or install an older Numba."
        )
