"""The layer over Numba, apart from any real kernel. These fail first if Numba's internals move."""

import gc
import math
import pickle
from types import SimpleNamespace
from typing import Any, NamedTuple

import numba
import numpy as np
import pytest

from windshift.core import parts
from windshift.core.arrays import scalars
from windshift.core.blocks import Template
from windshift.core.box import Box, check_array_fields
from windshift.core.jit import bind, inlined, rare, state
from windshift.core.jit import entry as cached_entry

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="they test the compiler")


def entry(function):
    compiled = cached_entry(function)
    compiled._cache = numba.core.caching.NullCache()  # these kernels are not in the cache's digest
    return compiled


@state
class Sum(NamedTuple):
    scalars: Any
    values: Any

    def add(self, at, amount):
        self.values[at] += amount
        self.scalars[0].total += amount
        return self.scalars[0].total


class Whole(NamedTuple):
    first: Any
    sum: Sum
    last: Any


@state
class Line(NamedTuple):
    slope: float

    def at(self, x):
        return self.slope * x


def whole(first=None):
    part = Sum(scalars(flag=True, total=0.0), np.zeros(3, np.float32))
    return Whole(np.zeros(1) if first is None else first, part, np.zeros(2, np.int8))


@entry
def add(box, at, amount):
    return box.state.sum.add(at, amount)


@entry
def describe(box):
    array = box.state.first
    return array.ctypes.data, array.shape, array.strides, array.size, array.itemsize


@pytest.mark.parametrize(
    "array",
    [
        np.zeros(5, bool),
        np.zeros(0, np.uint32),
        np.zeros((3, 7), np.float32),
        np.zeros((2, 3, 5), np.int16),
        np.tile(scalars(flag=True, total=0.0), (2, 3)),
    ],
    ids=["flags", "empty", "matrix", "cube", "records"],
)
def test_a_kernel_sees_a_boxed_array_as_numpy_does(array):
    strides = array.strides if array.size else (array.itemsize,)
    expected = array.ctypes.data, array.shape, strides, array.size, array.itemsize
    assert describe(Box(whole(array))) == expected


def test_a_method_changes_its_own_arrays_wherever_they_lie_in_the_box():
    for first in (np.zeros(4), np.zeros((2, 2, 2))):
        box = Box(whole(first))
        assert [add(box, 1, 2.0), bind(add, box, 0, 0.0)(box, 2, 0.5)] == [2.0, 2.5]
        assert box.state.sum.values.tolist() == [0, 2, 0.5]
        assert not first.any() and not box.state.last.any()


def test_copies_of_a_box_share_nothing():
    original = Box(whole())
    add(original, 0, 1.0)
    template = Template(original.state)
    blocks = [template.block(template.blank(), {}) for _ in range(2)]
    boxes = [original, *blocks, pickle.loads(pickle.dumps(original))]
    assert [add(box, 0, float(n)) for n, box in enumerate(boxes)] == [1, 2, 3, 4]
    assert [box.state.sum.values[0] for box in boxes] == [1, 2, 3, 4]


def test_a_block_grows_into_the_corners_of_a_larger_one():
    small, large = (Template(whole(np.full(shape, np.nan))) for shape in ((2, 3), (5, 400)))
    block = small.block(small.blank(), {})
    block.state.first[:] = np.arange(6).reshape(2, 3)
    add(block, 1, 7.0)
    block = large.block(large.grown(block.memory, small), {})
    expected = np.full((5, 400), np.nan)
    expected[:2, :3] = np.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(block.state.first, expected)
    assert add(block, 2, 1.0) == 8.0


def test_a_state_type_follows_the_kinds_of_its_arrays_and_not_their_sizes():
    kinds = [Box(whole(a)).type for a in (np.zeros(2), np.zeros(9), np.zeros(2, int), np.eye(2))]
    assert kinds[0] is kinds[1]
    assert len({kind.name for kind in kinds}) == 3


@pytest.mark.parametrize("part", [np.eye(3)[:, 0], np.frombuffer(b"12345678"), 1.0])
def test_a_box_refuses_what_a_kernel_would_misread(part):
    with pytest.raises(TypeError, match="writable C-order arrays"):
        Box(whole(part))


def test_an_unknown_array_layout_is_refused():
    fields = "meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"
    check_array_fields(SimpleNamespace(_fields=fields))
    with pytest.raises(RuntimeError, match=f"Numba {numba.__version__} lays out its arrays"):
        check_array_fields(SimpleNamespace(_fields=(*fields, "offset")))


@inlined
def ratio(a, b):
    return Line(a).at(1.0) / b


@rare
def spread(values):
    copy = values.copy()
    copy[0] = ratio(float(values[-1]), 0.5)
    return copy[0] - values[0]


@inlined
def both(box):
    return spread(box.state.first), ratio(1.0, 0.0), ratio(3.0, 2.0)


def test_parts_call_each_other_and_only_the_entry_becomes_machine_code():
    kernel, box = entry(lambda box: both(box)), Box(whole(np.array([1.0, 4.0])))
    assert kernel(box) == (7.0, math.inf, 1.5)
    assert box.state.first[0] == 1.0
    code = kernel.inspect_llvm(kernel.signatures[0])
    defined = [line for line in code.splitlines() if line.startswith("define")]
    assert [name for name in ("spread", "ratio", "both") if name in str(defined)] == ["spread"]
    library = parts._translated(ratio, (numba.float64, numba.float64)).library
    assert not library.get_pointer_to_function(next(library.get_defined_functions()).name)


def test_a_large_part_is_called_and_not_copied(monkeypatch):
    monkeypatch.setattr(parts, "LARGEST_INLINED", 0)

    @inlined
    def bulky(x):
        return x + 1

    kernel = entry(lambda x: bulky(bulky(x)))
    assert kernel(1) == 3
    lines = kernel.inspect_llvm(kernel.signatures[0]).splitlines()
    assert sum("call " in line and "bulky" in line for line in lines) >= 2


def test_a_keyword_argument_is_refused_and_not_dropped():
    with pytest.raises(Exception, match="must call ratio with positional arguments"):
        entry(lambda: ratio(1.0, b=2.0))()


def test_compiling_leaves_numba_and_the_collector_as_they_were_even_if_it_fails():
    before = numba.types.Function.get_call_type, gc.get_threshold()
    assert entry(lambda x: x[1] + x[0] / 2)(np.array([1, 3])) == 3.5
    with pytest.raises(numba.TypingError, match="getitem"):
        entry(lambda x: x[0.5])(np.zeros(1))
    assert (numba.types.Function.get_call_type, gc.get_threshold()) == before
