import numpy as np
import pytest

from windshift.core import archive
from windshift.monitor.saved_tables import narrowed, widened

EDGE = 2.0**31
COLUMNS = [
    [np.nan] * 4,
    [0.1] * 4,
    [-128, 127, 0, 1],
    [127, 128, 0, 1],
    [0, 1, np.nan, 1],
    [EDGE - 1, -EDGE, EDGE - 1, 0],
    [EDGE, 0, 1, 2],
    [2.0**53, 2.0**40, 256, 0],
    [0.5, 1.5, 2.5, 3.5],
    [np.inf, -np.inf, 1e-300, 0],
]


@pytest.mark.parametrize("sizes", [[4], [1], [1, 0, 3], [0], []])
def test_every_value_comes_back(sizes):
    lines = np.array(COLUMNS).T[: sum(sizes)]
    tables = np.split(lines, np.cumsum(sizes))[:-1]
    saved = archive.unpack(archive.pack({}, narrowed("open", tables))).arrays
    np.testing.assert_array_equal(widened("open", saved, len(COLUMNS)), lines, strict=True)


def test_classes_and_row_numbers_take_about_a_byte_a_row():
    rows = np.arange(70_000, 75_000)
    labels = np.random.default_rng(0).integers(2, size=len(rows))
    lines = np.column_stack([rows, labels, rows, np.full(len(rows), np.nan)])
    assert len(archive.pack({}, narrowed("open", [lines]))) < 1.2 * len(rows)
