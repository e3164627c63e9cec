"""How many observations of a signal say as much as one independent observation would.

This is the long-run variance over the variance. It is exactly 1 until dependence is significant.
"""

import math
from typing import Any

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import inlined

SCALES = 4  # sums over 1, 4, 16 and 64 strides
MEMORY = 30_000  # observations; past it, the older ones count half
SLIGHT = 1.5  # over longer spans, the first rows of real changes can add up to this
SIGNIFICANT = 3.5  # standard errors

FIELDS = [
    ("strides", "u4"),
    ("studied", "f4"),  # observations,
    ("expected", "f4"),  # and the sum of their variances
    ("partial", "f4", SCALES),
    ("previous", "f4", SCALES),
    ("squares", "f4", SCALES),  # of the sums,
    ("steps", "f4", SCALES),  # and of the differences between neighbouring sums
]


@inlined
def study(signal: Any, deviation: np.float32, observations: np.float32) -> None:
    """Take in one stride's summed deviation from the baseline. The sums outlast the baseline."""
    strides = signal.strides = signal.strides + 1
    signal.studied += observations
    signal.expected += observations * signal.variance
    for scale in range(SCALES):
        step, total = deviation - signal.previous[scale], deviation + signal.partial[scale]
        signal.squares[scale] += deviation * deviation
        signal.steps[scale] += step * step
        signal.previous[scale], signal.partial[scale] = deviation, total
        if strides >> 2 * scale & 3:
            break
        deviation, signal.partial[scale] = total, 0.0


@inlined
def allowance(signal: Any, stride: int, kurtosis: float, scales: int) -> float:
    """The largest that any scale shows, taking its sums as an AR(1) series."""
    if signal.studied > MEMORY:
        signal.studied, signal.expected = signal.studied / 2, signal.expected / 2
        for scale in range(SCALES):
            signal.squares[scale] /= 2
            signal.steps[scale] /= 2
    found = 1.0
    for scale in range(scales):
        sums = signal.studied // (stride << 2 * scale)
        # Spans longer than a change takes to be found do not matter.
        if sums < 8 or signal.steps[scale] == 0 or 1 << 2 * scale > 16 * found:
            break
        inflation = signal.squares[scale] / signal.expected
        correlation = 1 - signal.steps[scale] / (2 * signal.squares[scale])
        estimate = inflation * (1 + correlation) / (1 - correlation)
        error = math.sqrt(6 / sums + kurtosis / signal.studied)  # of its logarithm
        if estimate > max(math.exp(SIGNIFICANT * error), SLIGHT if scale else 1.0):
            # A sample that holds few independent stretches understates it.
            found = max(
                found, estimate * math.exp(error + 2 * math.sqrt(min(estimate / signal.studied, 1)))
            )
    return found


def assume(signals: Any, at: Ints, allowances: Floats) -> None:
    """Start some rates' sums as if their baselines had shown these allowances."""
    at, allowances = at[allowances > SLIGHT], allowances[allowances > SLIGHT]
    misses, hits = signals["counts"][at, :2].T
    observations = np.maximum(misses + hits, 1)
    studied = signals["studied"][at] = np.minimum(observations, MEMORY)
    expected = signals["expected"][at] = studied * (hits + 1) * (misses + 1) / observations**2
    signals["squares"][at, 0] = allowances * expected
    signals["steps"][at, 0] = 2 * allowances * expected  # as of uncorrelated strides
