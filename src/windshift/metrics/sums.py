"""Sums and means by window. `sizes` cuts the last axis into windows, none of them empty."""

import numpy as np

from windshift.core.arrays import Floats, Ints

BATCH = 12_000  # numbers that are worked on together, so that they stay in the processor's cache


def window_sums(values: np.ndarray, sizes: Ints) -> np.ndarray:
    return np.add.reduceat(values, sizes.cumsum() - sizes, -1)


@np.errstate(invalid="ignore")
def window_means(values: Floats, sizes: Ints) -> Floats:
    """Of the values that are not NaN."""
    known = ~np.isnan(values)
    return window_sums(np.where(known, values, 0), sizes) / window_sums(known, sizes)


def mean_known(values: Floats) -> Floats:
    return window_means(values, np.array(values.shape[-1:]))[..., 0]
