"""The default learner's probabilities when neighbouring rows are alike and labels come late."""

import numpy as np
import pytest

import windshift as ws

RNG = np.random.default_rng(0)
ROWS = np.arange(24_000)
Y = np.repeat(RNG.integers(2, size=len(ROWS) // 20), 20)
X = RNG.normal(size=(len(Y), 1)) + Y[:, None]
BEST = np.mean((X[:, 0] > 0.5) == Y)  # with no help from the latest labels


def run(delays, x=X, y=Y):
    monitor = ws.Monitor()
    monitor.labels(ROWS, y, ROWS + delays + 0.5)
    return monitor.run(x, id=ROWS, time=ROWS)


@pytest.mark.parametrize(
    "delays",
    [
        pytest.param(100, id="fixed"),
        pytest.param(5000, id="more rows wait than votes are kept for"),
        pytest.param(RNG.integers(50, 2000, len(Y)), id="out of order"),
        pytest.param(np.where(ROWS < 4000, 0, 100), id="prompt at first"),
    ],
)
def test_confidence_matches_accuracy(delays):
    result = run(delays)
    accuracy = np.mean((result.predictions == Y)[16_000:])
    assert result.probabilities[16_000:].mean() == pytest.approx(accuracy, abs=0.04)
    assert accuracy > BEST - 0.03


def test_a_label_before_the_next_row_is_not_late():
    np.testing.assert_array_equal(run(0).probabilities, ws.Monitor().run(X, Y).probabilities)


@pytest.mark.parametrize("delay", [300, 1000])
def test_confidence_allows_for_drifts_that_come_before_their_labels(delay):
    x = np.random.default_rng(1).normal(size=(len(ROWS), 2))
    y = (x[:, 0] > 0) ^ (ROWS // 4000 % 2 == 1)
    result = run(delay, x, y)
    accuracy = np.mean((result.predictions == y)[8000:])
    assert accuracy < 1 - delay / 4000
    assert result.probabilities[8000:].mean() == pytest.approx(accuracy, abs=0.03)
