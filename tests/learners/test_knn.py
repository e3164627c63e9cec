"""Sliding-window kNN, against scikit-learn and on awkward rows."""

import numpy as np
import pytest
from learners.test_classifiers import coded, mixed, run
from sklearn.neighbors import KNeighborsClassifier

from windshift.core.arrays import grown
from windshift.errors import InputError
from windshift.learners import KNN
from windshift.learners.base import teach


@pytest.mark.parametrize(("k", "window"), [(1, 100), (7, 300)])
def test_agrees_with_scikit_learn_on_the_latest_rows(k, window):
    rng = np.random.default_rng(k)
    x = rng.random((1200, 3)) * [1, 1e3, 1e-3]
    y = (x[:, 0] + rng.normal(0, 0.3, 1200) > 0.5).astype(int)
    rows, capacity, layout = coded(x, y)
    model = KNN(k, window).start(capacity, 0)
    teach(model, layout, rows[:1000], y[:1000])
    predictions, probabilities = teach(model, layout, rows[1000:], np.full(200, -1))

    np.testing.assert_allclose(model.scales.spread, [1 / 3, 1e3 / 3, 1e-3 / 3], rtol=0.6)
    x, latest = x / model.scales.spread, slice(1000 - window, 1000)
    shares = KNeighborsClassifier(k).fit(x[latest], y[latest]).predict_proba(x[1000:])
    np.testing.assert_array_equal(predictions, shares.argmax(axis=1))
    np.testing.assert_allclose(probabilities, (k * shares.max(axis=1) + 0.5) / (k + 1))


def test_unscaled_distance_is_plain_euclidean():
    rng = np.random.default_rng(1)
    x, y = rng.random((300, 2)) * [1, 50], rng.integers(2, size=300)
    rows, capacity, layout = coded(x, y)
    model = KNN(1, 200, scaled=False).start(capacity, 0)
    teach(model, layout, rows[:200], y[:200])
    predictions, _ = teach(model, layout, rows[200:], np.full(100, -1))
    expected = KNeighborsClassifier(1).fit(x[:200], y[:200]).predict(x[200:])
    np.testing.assert_array_equal(predictions, expected)


def test_learns_mixed_rows_with_missing_values_and_outliers():
    x, y, categories = mixed(3000)
    x[50::100, 0] = 1e30
    _, predictions, probabilities = run(KNN(), x, y, categories)
    assert predictions[0] == -1 and np.isnan(probabilities[0])
    assert np.mean(predictions[1000:] == y[1000:]) > 0.9


def test_the_newest_of_equal_rows_wins():
    y = np.random.default_rng(0).integers(3, size=50)
    np.testing.assert_array_equal(run(KNN(1, 8), np.ones((50, 1)), y)[1][1:], y[:-1])


def test_growing_changes_nothing_and_a_reset_forgets():
    x, y, categories = mixed(1500)
    rows, capacity, layout = coded(x, y, categories)
    model = KNN().start(capacity._replace(rows=6), 0)
    teach(model, layout, rows[:6], y[:6])
    model = grown(model, KNN().start(capacity._replace(classes=8), 0))
    late = teach(model, layout, rows[6:], y[6:])[1]
    np.testing.assert_array_equal(late, run(KNN(), x, y, categories)[2][6:])
    model.reset()
    assert teach(model, layout, rows[:3], [2, -1, -1])[0].tolist() == [-1, 2, 2]
    model.labels[0] = 8
    assert not model.is_valid()


@pytest.mark.parametrize("settings", [{"k": 0}, {"k": 1.5}, {"window": -1}, {"window": 9}])
def test_refuses_bad_settings(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        KNN(**settings)
