"""What a numeric column is like, judged from its latest rows: its ranks, range and smoothness."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from windshift.auto.dependence import SIGNIFICANT
from windshift.auto.evidence import CELLS
from windshift.core.arrays import Floats
from windshift.core.jit import inlined, rare

# Even steps of the normal curve, out to the last rank that a few hundred rows can show.
QUANTILES = np.array([NormalDist().cdf(z) for z in np.linspace(-2.45, 2.45, CELLS - 1)])
LONG_TAILS = 5.0  # the range over that between the quartiles; 256 normal values have about 4
TRIM = 100  # one value in so many, at each end, may be an outlier

PROFILE = [
    ("edges", "f8", CELLS - 1),  # between cells of ranks, after taking out the season
    ("low", "f8"),  # the known range
    ("high", "f8"),
    ("centre", "f8"),
    ("spread", "f8"),
    ("correlation", "f8"),  # with the row before; 0 unless the column is smooth
    ("step_mean", "f8"),  # of what that leaves unexplained
    ("step_spread", "f8"),
    ("resolution", "f8"),  # of its season
    ("knee", "f8"),  # past it, values count by their logarithm; 0 for none
]


@inlined
def cell_of(edges: Floats, value: float) -> int:
    """How many of 8 to 15 sorted edges lie below the value: a search without branches."""
    at = (len(edges) - 7) * (value > edges[len(edges) - 8])
    at += 4 * (value > edges[at + 3])
    at += 2 * (value > edges[at + 1])
    return at + (value > edges[at])


@inlined
def scaled(value: Any, knee: float) -> Any:
    return np.arcsinh(value / knee) if knee > 0 else value


@inlined
def unscaled(value: float, knee: float) -> float:
    return math.sinh(value) * knee if knee > 0 else value


@rare
def knee_of(ordered: Floats) -> float:
    """Long tails would swamp an hour's mean. In amounts, the season is a factor as well."""
    last = len(ordered) - 1
    lower, upper = ordered[last // 4], ordered[last - last // 4]
    short = LONG_TAILS * (upper - lower)
    if ordered[last] - ordered[0] <= short:
        return 0.0
    if lower < 0 < upper:
        return short
    sizes, count = np.empty(len(ordered)), 0
    for value in ordered:
        sizes[count] = abs(value)
        count += value != 0
    sort(sizes[:count])
    return sizes[count // 4]


@rare
def sort(values: Floats) -> None:
    """By merging, without branches. Numba's own is slower, and takes a second to compile."""
    size, run = len(values), 1
    merged = np.empty(size)
    while run < size:
        for start in range(0, size, 2 * run):
            middle, stop = min(start + run, size), min(start + 2 * run, size)
            left, right = start, middle
            for at in range(start, stop):
                one = values[np.uint64(left)] if left < middle else math.inf
                other = values[np.uint64(right)] if right < stop else math.inf
                merged[np.uint64(at)] = min(one, other)
                left, right = left + (one <= other), right + (one > other)
        for at in range(size):
            values[at] = merged[at]
        run *= 2


@rare
def fit_range(column: Any, ordered: Floats) -> None:
    """From the distinct values, so that a mostly-zero column has the range of the others."""
    distinct = np.empty(len(ordered))
    count = 0
    for value in ordered:
        if count == 0 or value != distinct[count - 1]:
            distinct[count] = value
            count += 1
    column.low, column.high = distinct[count // TRIM], distinct[count - 1 - count // TRIM]


@rare
def fit_ranks(column: Any, ordered: Floats, levels: Floats) -> int:
    """Cut halfway between distinct values, and give each cell the normal score of its middle.

    Returns the number of cells that hold a value.
    """
    size, below, used = len(ordered), 0, 0
    for at in range(CELLS):
        end = size
        if at < CELLS - 1:
            aim = min(int(QUANTILES[at] * size), size - 1)
            start = end = aim
            while start > 0 and ordered[start - 1] == ordered[aim]:
                start -= 1
            while end < size and ordered[end] == ordered[aim]:
                end += 1
            if end == size or (start > 0 and aim - start <= end - aim):
                end = start
            column.edges[at] = (ordered[end - 1] + ordered[end]) / 2 if end else -math.inf
            if ordered[0] == ordered[size - 1]:  # a rare flag may yet show another value
                column.edges[at] = ordered[0] if at else np.nextafter(ordered[0], -math.inf)
                end = size if at else 0
        rank = min(max((below + end) / (2 * size), QUANTILES[0] / 2), 1 - QUANTILES[0] / 2)
        levels[at] = 4.91 * (rank**0.14 - (1 - rank) ** 0.14)  # Tukey's lambda curve
        below, used = end, used + (end > below)
    return used


@rare
def fit_steps(column: Any, values: Floats, low: float, high: float) -> None:
    """Regress each value, clipped to the range, on the one before."""
    size, total, squares, steps = len(values), 0.0, 0.0, 0.0
    clipped = np.empty(size)
    for at in range(size):
        clipped[at] = min(max(values[at], low), high)
        total += clipped[at]
    column.centre = total / size
    for at in range(size):
        clipped[at] -= column.centre
        squares += clipped[at] ** 2
        steps += (clipped[at] - clipped[max(at - 1, 0)]) ** 2
    column.spread = math.sqrt(squares / size)
    correlation = 1 - steps / (2 * squares) if squares > 0 else 0.0
    # Under a half, the step says little that the level does not.
    column.correlation = correlation if correlation > max(0.5, SIGNIFICANT / size**0.5) else 0.0
    if (1 - correlation) * size < 2 * SIGNIFICANT:  # a random walk or a counter would do that
        column.correlation = 1.0
    total = squares = 0.0
    for at in range(1, size):
        step = clipped[at] - column.correlation * clipped[at - 1]
        total, squares = total + step, squares + step**2
    column.step_mean = total / (size - 1)
    column.step_spread = math.sqrt(max(squares / (size - 1) - column.step_mean**2, 0.0))
