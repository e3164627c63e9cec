"""SEED."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, STABLE, UNIT_INTERVAL, Detector
from windshift.detectors.cut import cut_test
from windshift.detectors.parameters import LONGEST_WINDOW, count, fraction, probability
from windshift.errors import require

_N, _TOTAL, _SQUARES = 0, 1, 2


@dataclass(frozen=True)
class SEED(Detector):
    """A window of blocks, which sheds all that lies before a change in either direction.

    After each block, the boundaries are tested from the newest: with n₀ and n₁ values on its
    sides, h = 1/n₀ + 1/n₁ and L = ln(2·ln(n₀ + n₁)/delta), drift if the means differ by more than
    √(2hσ²L) + ⅔hL. Once more than compression_term blocks have come, neighbours are fused: the
    j-th pair from the newest if its means differ by less than j·alpha·epsilon.

    Huang, Koh, Dobbie and Pears, "Detecting Volatility Shift in Data Streams", ICDM 2014.

    >>> SEED().scan([1, 0, 0, 0, 0] * 100 + [1] * 500).tolist().index(2)  # the first drift
    543
    """

    domain = UNIT_INTERVAL
    two_sided = True  # a fall alarms too

    delta: float = probability(0.05)
    block_size: int = count(32, least=2)
    epsilon: float = fraction(0.01)
    alpha: float = fraction(0.8)
    compression_term: int = count(75, most=LONGEST_WINDOW)

    def check(self) -> None:
        least = 1 / LONGEST_WINDOW
        require(self.alpha * self.epsilon >= least, f"alpha·epsilon must be at least {least:g}")

    def start(self) -> "SEEDState":
        # Means differ by at most 1, so every pair past the first 1/(alpha·epsilon) is fused.
        most_blocks = int(1 / (self.alpha * self.epsilon)) + self.compression_term + 4
        return SEEDState(
            scalars(**self.parameters, newest=0, opened=0, n=0.0, total=0.0, squares=0.0),
            np.zeros((most_blocks, 3)),
        )


@state
class SEEDState(NamedTuple):
    scalars: Scalars  # newest: the block being filled; opened: blocks since the last compression
    blocks: Floats  # oldest first: count, sum, and share of the window's squared deviations

    def step(self, x: float) -> int:
        s, blocks = self.scalars[0], self.blocks
        earlier_n, newest = s.n, s.newest
        s.n += 1.0
        s.total += x
        # As in the authors' code, the earlier mean is taken from a total that already holds x.
        squares = (x * earlier_n - s.total) ** 2 / (earlier_n * s.n) if earlier_n else 0.0
        s.squares += squares
        blocks[newest, _N] += 1.0
        blocks[newest, _TOTAL] += x
        blocks[newest, _SQUARES] += squares
        if blocks[newest, _N] < s.block_size:
            return STABLE
        first_kept = self.newest_cut()
        for block in range(first_kept):
            s.n -= blocks[block, _N]
            s.total -= blocks[block, _TOTAL]
            s.squares -= blocks[block, _SQUARES]
        self.open_block(first_kept)
        return DRIFT if first_kept else STABLE

    def newest_cut(self) -> int:
        """The first block after the newest boundary at which the means differ, or 0."""
        s = self.scalars[0]
        test = cut_test(s.n, s.total, s.squares / s.n, s.delta)
        newer_n = newer_total = 0.0
        for block in range(s.newest, 0, -1):
            newer_n += self.blocks[block, _N]
            newer_total += self.blocks[block, _TOTAL]
            if test.splits(newer_n, newer_total, 0.0):
                return block
        return 0

    def open_block(self, first_kept: int) -> None:
        s = self.scalars[0]
        if s.opened > s.compression_term and first_kept < s.newest:
            first_kept = self.compress(first_kept)
            s.opened = 0
        if first_kept:
            s.newest -= first_kept
            for block in range(s.newest + 1):
                self.move(first_kept + block, block)
        s.opened += 1
        s.newest = min(s.newest + 1, len(self.blocks) - 1)  # a damaged state cannot overrun
        for field in range(3):
            self.blocks[s.newest, field] = 0.0

    def compress(self, first: int) -> int:
        """Fuse like neighbours, packing them toward the newest, and say where they now begin."""
        s, blocks = self.scalars[0], self.blocks
        newer, tolerance = s.newest, 0.0
        for older in range(s.newest - 1, first - 1, -1):
            tolerance += s.epsilon * s.alpha  # this very rounding settles ties as MOA does
            if abs(self.mean(older) - self.mean(newer)) < tolerance:
                for field in range(3):
                    blocks[newer, field] += blocks[older, field]
            else:
                newer -= 1
                self.move(older, newer)
        return newer

    def mean(self, block: int) -> float:
        return self.blocks[block, _TOTAL] / self.blocks[block, _N]

    def move(self, block: int, to: int) -> None:
        for field in range(3):
            self.blocks[to, field] = self.blocks[block, field]

    def is_valid(self) -> bool:
        return 0 <= self.scalars[0].newest < len(self.blocks)
