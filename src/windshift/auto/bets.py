"""A bet that a score's mean has moved: a CUSUM of the log likelihood ratio of an exponential tilt.

With no change, a CUSUM passes h about I·ν²·exp(-h) times an observation, where I is the ratio's
mean after the change and ν allows for overshoot (Siegmund, Sequential Analysis, 1985).
"""

import math
from typing import Any

import numpy as np

from windshift.core.arrays import Floats
from windshift.core.jit import inlined
from windshift.learners.vectors import quick_exp

RAREST = 5e-4  # so that it takes three odd rows to pass a usual limit, not one or two
DOUBT = 1.5  # observations added to a baseline at the end that a bet gains most from
FAINTEST = 0.004  # nats an observation; a bet that could gain less would take too long

BET = np.dtype(
    [
        ("slope", "f4"),  # an observation's log likelihood ratio is slope * score - cost
        ("cost", "f4"),
        ("gradient", "f4"),  # of exp(cost), relative, as a season moves the rate
        ("limit", "f4"),
        ("evidence", "f4"),
        ("record", "f4"),  # the most evidence that it has had, as that fades
        ("age", "f4"),  # strides since the evidence was last 0: its estimate of the onset
    ]
)


@inlined
def withdraw(bet: Any) -> None:
    bet.slope = bet.cost = bet.gradient = bet.limit = bet.evidence = bet.age = 0.0


@inlined
def moved_rate(rate: float, size: float) -> float:
    """A step on the arcsine scale, where a rate's standard deviation is always a half."""
    if size >= math.pi:  # all the way
        return max(rate, 1 - RAREST)
    moved = math.sin(min(max(math.asin(math.sqrt(rate)) + size / 2, 0.0), math.pi / 2)) ** 2
    return min(max(moved, rate / 16), 1 - (1 - rate) / 16)


@inlined
def tilt_rate(bet: Any, rate: float, moved: float) -> tuple[float, float, float]:
    """Bet on one rate against another. Gives the mean gain, and the usual and largest step up."""
    hit, miss = math.log(moved / rate), math.log((1 - moved) / (1 - rate))
    bet.slope, bet.cost = hit - miss, -miss
    bet.gradient = moved / rate - (1 - moved) / (1 - rate)
    return moved * hit + (1 - moved) * miss, max(hit, miss), max(hit, miss)


@inlined
def tilt_scores(
    bet: Any, counts: Floats, scores: Floats, deviation: float, skew: float, size: float
) -> tuple[float, float, float]:
    """`tilt_rate` for a score of many values."""
    # The bend makes `size` a step in the square root of a rare count, and so suits any skew.
    bend = max(size * skew / 2, -0.75)
    slope = size / deviation * (math.log1p(bend) / bend if abs(bend) > 1e-6 else 1.0)
    slope = slope if bend > -0.75 else 2 * math.log1p(bend) / (skew * deviation)
    total = tilted = moved = 0.0
    best = -math.inf
    for cell in range(len(counts)):
        best = max(best, slope * scores[cell])
        weight = counts[cell] * quick_exp(slope * scores[cell])
        total, tilted, moved = total + counts[cell], tilted + weight, moved + weight * scores[cell]
    cost = math.log((tilted + DOUBT * math.exp(best)) / (total + DOUBT))
    bet.slope, bet.cost, bet.gradient = slope, cost, 0.0
    return slope * moved / tilted - cost, 0.0, math.inf


@inlined
def nats(terms: tuple[float, float, float], stride: int, every: float) -> float:
    """The limit that is passed by chance once in `every` independent observations."""
    gain, usual_step, largest_step = terms
    normal_step = 1.25 * math.sqrt(2 * gain * stride) + gain * stride / 2  # E x² / E x, for x > 0
    step = min(max(usual_step, normal_step), largest_step * stride)
    overshoot = -math.expm1(-step) / step
    limit = math.log(math.e**2 + every * gain * overshoot**2)
    return limit + (6 / limit) ** 3  # the formula is asymptotic, and too kind to short limits
