"""Which features differ most between two samples of coded rows, and how."""

import numpy as np

from windshift.core.arrays import Floats
from windshift.events import Shift
from windshift.method import StreamView

QUANTILES, MOST = 5, 5
NOTABLE = 3.0  # standard deviations


def largest_shifts(stream: StreamView, before: Floats, after: Floats) -> list[Shift]:
    """The feature with the highest χ² for its number of bins, then any others that stand out."""
    rows, layout = np.concatenate([before, after]), stream.layout
    features, missing = np.arange(rows.shape[1]), np.isnan(rows)
    places = np.arange(1, QUANTILES)[:, None] * ((~missing).sum(axis=0) - 1) // QUANTILES
    edges = np.sort(rows, axis=0)[places, features]
    # Where several edges are the largest value, that value still needs a bin of its own.
    below_top = np.where(rows < np.fmax.reduce(rows), rows, -np.inf).max(axis=0)
    edges = np.minimum(edges, np.where(np.isinf(below_top), edges, below_top))
    bins = (rows[:, None] > edges).sum(axis=1)
    categorical = (layout.categories > 0) & ~missing
    bins[categorical] = layout.rank.take(rows[categorical].astype(int), mode="clip")
    last = max(QUANTILES, int(bins.max()) + 1)
    bins[missing] = last

    counts = np.zeros((2, len(features), last + 1))
    is_new = np.arange(len(rows))[:, None] >= len(before)
    np.add.at(counts, (is_new.astype(int), features, bins), 1)
    old, new, pooled = counts[0] / len(before), counts[1] / len(after), counts.sum(axis=0)
    chi2 = len(before) * len(after) * ((old - new) ** 2 / np.maximum(pooled, 1)).sum(axis=1)
    freedom = np.maximum((pooled > 0).sum(axis=1) - 1, 1)
    spread = 2 / (9 * freedom)
    scores = (np.cbrt(chi2 / freedom) - 1 + spread) / np.sqrt(spread)  # Wilson and Hilferty
    scores[chi2 == 0] = -np.inf

    shifts, sizes = [], [len(before), len(after)]
    for place, feature in enumerate(np.argsort(-scores, kind="stable")[:MOST]):
        if place == 0 or scores[feature] > NOTABLE:
            used = np.flatnonzero(pooled[feature])
            names = [_bin_name(stream, feature, rows[bins[:, feature] == each]) for each in used]
            shares = old[feature, used].tolist(), new[feature, used].tolist()
            shifts.append(Shift(stream.feature_name(feature), names, *shares, sizes))
    return shifts


def _bin_name(stream: StreamView, feature: int, members: Floats) -> str:
    low, high = members[:, feature].min(), members[:, feature].max()
    if np.isnan(low):
        return "missing"
    if stream.layout.categories[feature]:
        return stream.category_name(int(low))
    return f"{low:.6g}" if low == high else f"{low:.6g} to {high:.6g}"
