"""Unlabelled streams for `auto_inputs`: steady ones, and changes to lay over them."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

Maker = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
Change = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]


def table(values: np.ndarray) -> pd.DataFrame:
    """Columns x0, x1, ..., in which integers are categories."""
    frame = pd.DataFrame(values).add_prefix("x")
    if values.dtype.kind == "i":
        return frame.apply(lambda column: column.astype("category").cat.rename_categories(str))
    return frame.astype(float)


def autoregressive(rng, shape, correlation):
    noise = rng.normal(size=(shape[0] + 1000, shape[1]))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=0)[1000:]


def _rows(shape):
    return np.arange(shape[0])[:, None]


def _cycle(rng, shape, period):
    return np.sin(2 * np.pi * (_rows(shape) / period + rng.random(shape[1])))


def _sparse(rng, shape):
    return rng.exponential(size=shape) * (rng.random(shape) < 0.02)


def _repeated(make):
    return lambda rng, shape: make(rng, shape)[np.arange(shape[0]) // 20]


INDEPENDENT: dict[str, Maker] = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "Uniform": lambda rng, shape: rng.random(shape),
    "Log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "Student's t, 3 degrees": lambda rng, shape: rng.standard_t(3, shape),
    "Counts": lambda rng, shape: rng.poisson(2, shape) * 1.0,
    "Binary": lambda rng, shape: (rng.random(shape) < 0.3) * 1.0,
    "98% zero": _sparse,
    "Every second column constant": lambda rng, shape: (
        rng.normal(size=shape) * (np.arange(shape[1]) % 2 == 0)
    ),
    "Correlated at 0.9": lambda rng, shape: (
        3 * rng.normal(size=(shape[0], 1)) + rng.normal(size=shape)
    ),
    "30% blank": lambda rng, shape: np.where(rng.random(shape) < 0.3, np.nan, rng.random(shape)),
    "Categories, many rare": lambda rng, shape: np.minimum(rng.zipf(1.8, shape), 40),
    "5,000 categories": lambda rng, shape: rng.integers(5000, size=shape),
}

DEPENDENT: dict[str, Maker] = {
    "AR(1) at 0.9": lambda rng, shape: autoregressive(rng, shape, 0.9),
    "AR(1) at 0.99": lambda rng, shape: autoregressive(rng, shape, 0.99),
    "AR(1) at 0.98 under noise": lambda rng, shape: (
        autoregressive(rng, shape, 0.98) / 2 + rng.normal(size=shape)
    ),
    "Cycle of 50 rows": lambda rng, shape: 2 * _cycle(rng, shape, 50) + rng.normal(size=shape),
    "Hourly, with days and weeks": lambda rng, shape: (
        2 * _cycle(rng, shape, 24) + _cycle(rng, shape, 168) + rng.normal(size=shape)
    ),
    "Rows repeated 20 times": _repeated(INDEPENDENT["Gaussian"]),
    "98% zero, repeated 20 times": _repeated(_sparse),
    "Spells of high variance": lambda rng, shape: (
        np.exp(autoregressive(rng, shape, 0.95) / 2) * rng.normal(size=shape)
    ),
}

UNBOUNDED: dict[str, Maker] = {
    "Timestamps": lambda rng, shape: 1.7e9 + rng.exponential(size=shape).cumsum(axis=0),
    "Random walks": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
}


def _category(rng, since, before, after):
    draws = [rng.choice(len(shares), len(since), p=shares) for shares in (before, after)]
    return np.array(list("abcde"))[np.where(since < 0, *draws)]


def shift(deviations: float, over: int = 1) -> Change:
    return lambda rng, x, since: x + deviations * x.std() * np.clip((since + 1) / over, 0, 1)


# Each makes a new column from a Gaussian one and the rows since the change, negative before it.
CHANGES: dict[str, Change] = {
    "Mean up 0.5 sd": shift(0.5),
    "Mean up 0.25 sd": shift(0.25),
    "Mean up 3 sd over 1,000 rows": shift(3, 1000),
    "Mean up 1 sd over 5,000 rows": shift(1, 5000),
    "Standard deviation doubles": lambda rng, x, since: np.where(since < 0, x, 2 * x),
    "Standard deviation halves": lambda rng, x, since: np.where(since < 0, x, x / 2),
    "Goes blank": lambda rng, x, since: np.where(since < 0, x, np.nan),
    "Fills": lambda rng, x, since: np.where(since < 0, np.nan, x),
    "Constant starts to move": lambda rng, x, since: np.where(since < 0, 0, x),
    "Shares 40/30/20/10 become even": lambda rng, x, since: _category(
        rng, since, [0.4, 0.3, 0.2, 0.1], [0.25] * 4
    ),
    "New category takes 10%": lambda rng, x, since: _category(
        rng, since, [0.25] * 4, [0.225] * 4 + [0.1]
    ),
}


def seasonal(rng, per_day, days):
    """A daily wave of twice the noise, and weekends higher by as much as the noise."""
    day = 19_675.9 + np.arange(per_day * days) / per_day
    columns = {"daily": 2 * np.sin(2 * np.pi * day), "weekly": day % 7 >= 5, "steady": 0}
    rows = pd.DataFrame({name: each + rng.normal(size=len(day)) for name, each in columns.items()})
    return rows, pd.to_datetime(day * 86_400, unit="s")
