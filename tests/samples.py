"""Small streams that several test files share."""

import numpy as np
import pyarrow as pa


def mixed_stream(rows=3000, seed=0):
    """Numbers, text and blanks. A class and many categories join late; then all changes."""
    rng = np.random.default_rng(seed)
    a, b, row = rng.random(rows), rng.normal(size=rows), np.arange(rows)
    y = (a > 0.5).astype(int)
    y[(row > rows // 4) & (a > 0.9)] = 2
    y = np.where((row >= rows // 2) ^ (rng.random(rows) < 0.08), (y + 1) % 2, y)
    b[row >= 3 * rows // 4] += 4
    town = np.where(row < rows // 3, rng.integers(3, size=rows), rng.integers(150, size=rows))
    table = pa.table(
        {
            "a": a,
            "b": pa.array(b, mask=rng.random(rows) < 0.05),
            "town": [f"t{number}" for number in town],
            "late": [None if number < 100 else "xy"[number % 2] for number in row],
        }
    )
    return table, np.array(["cat", "dog", "emu"], object)[y]


def model_log(error_rates, spell=3000, seed=0, positives=0.5):
    """Labels and a deployed model's predictions, with one error rate for each spell."""
    rng = np.random.default_rng(seed)
    y = (rng.random(spell * len(error_rates)) < positives).astype(int)
    return y, y ^ (rng.random(len(y)) < np.repeat(error_rates, spell))


def said(events):
    """Events without what depends on their key."""
    return [{**event.to_dict(), "id": None, "incident": None, "key": None} for event in events]
