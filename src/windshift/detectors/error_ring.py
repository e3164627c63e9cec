"""A ring of the latest errors, one bit each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import state


@state
class ErrorRing(NamedTuple):
    """It starts full of zeros."""

    scalars: Scalars  # length; oldest: the place to be written next; errors: how many bits are set
    packed: NDArray[np.uint8]

    def push(self, error: int) -> int:
        """Store a bit over the oldest one, and return that."""
        s = self.scalars[0]
        at = s.oldest
        leaving = self.bit(at)
        self.packed[at >> 3] ^= (leaving ^ error) << (at & 7)
        s.errors += error - leaving
        s.oldest = at + 1 if at + 1 < s.length else 0
        return leaving

    def bit(self, at: int) -> int:
        return (int(self.packed[at >> 3]) >> (at & 7)) & 1

    def ago(self, pushes: int) -> int:
        """The bit stored that many pushes ago: 1 is the newest, and the ring's size the oldest."""
        s = self.scalars[0]
        return self.bit(s.oldest - pushes + (s.length if pushes > s.oldest else 0))

    def clear(self) -> None:
        self.scalars[0].errors = 0
        for i in range(len(self.packed)):
            self.packed[i] = 0

    def is_valid(self) -> bool:
        s = self.scalars[0]
        fits = 0 <= s.oldest < s.length <= 8 * len(self.packed)
        return fits and s.errors == np.unpackbits(self.packed, bitorder="little")[: s.length].sum()


def new_error_ring(size: int) -> ErrorRing:
    return ErrorRing(scalars(length=size, oldest=0, errors=0), np.zeros(-(-size // 8), np.uint8))
