"""The default learner: each part earns its place, and awkward rows do no harm."""

import copy

import numpy as np
import pytest
from learners.test_classifiers import coded, mixed, run
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from windshift.core.arrays import flattened, grown, restore
from windshift.errors import InputError
from windshift.learners import Mixture
from windshift.learners.base import teach


def wave(rows, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 2))
    y = (x[:, 1] < 0.5 + 0.3 * np.sin(3 * np.pi * x[:, 0])) ^ (rng.random(rows) < noise)
    return x, y.astype(int)


def accuracy(x, y, categories=None):
    """On the second half of the rows."""
    predictions = run(Mixture(), x, y, categories)[1]
    return np.mean((predictions == y)[len(y) // 2 :])


def test_nears_a_batch_forest_that_has_the_same_rows():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    x, y = x[order], y[order]
    predictions = run(Mixture(), x, np.r_[y[:1200], np.full(597, -1)])[1]
    batch = RandomForestClassifier(10, random_state=0).fit(x[:1200], y[:1200])
    assert np.mean(predictions[1200:] == y[1200:]) > batch.score(x[1200:], y[1200:]) - 0.02


def test_learns_mixed_rows_with_missing_values():
    assert accuracy(*mixed(6000)) > 0.92


def test_learns_from_a_value_being_missing():
    x, y = np.random.default_rng(0).random((1000, 2)), wave(1000, seed=1)[1]
    x[y == 1, 0] = np.nan
    assert accuracy(x, y) > 0.99


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda x, rng: x * [1e30, 1e-9] + [0, 1], id="units"),
        pytest.param(lambda x, rng: np.exp(60 * x), id="heavy tails"),
        pytest.param(lambda x, rng: np.where(rng.random(x.shape) < 0.003, -1e30, x), id="outliers"),
        pytest.param(lambda x, rng: np.c_[np.arange(len(x)), x], id="rising id"),
        pytest.param(lambda x, rng: np.c_[rng.random((len(x), 98)), x], id="irrelevant"),
        pytest.param(
            lambda x, rng: x * (np.arange(len(x)) > 2000)[:, None], id="constant at first"
        ),
    ],
)
def test_awkward_columns_do_little_harm(spoil):
    x, y = wave(12_000)
    assert accuracy(spoil(x, np.random.default_rng(1)), y) > 0.95


@pytest.mark.parametrize("features", [0, 3])
def test_follows_runs_of_labels_when_features_say_nothing(features):
    rng = np.random.default_rng(0)
    y = np.repeat(rng.integers(4, size=400), 10)
    assert accuracy(rng.random((4000, features)), y) > np.mean(y[1:] == y[:-1]) - 0.02


def test_follows_a_turning_plane():
    x = np.random.default_rng(0).normal(size=(10_000, 10))
    angle = np.arange(10_000) / 3000
    y = x[:, :5].sum(axis=1) * np.cos(angle) + x[:, 5:].sum(axis=1) * np.sin(angle) > 0
    assert accuracy(x, y.astype(int)) > 0.94


def test_learns_a_class_and_category_that_come_late():
    x, y, categories = mixed(4000)
    early = np.flatnonzero(y[:3000] < 2)
    rows = np.r_[early, 3000:4000]
    predictions = run(Mixture(), x[rows], y[rows], categories)[1][len(early) :]
    assert np.mean((predictions[x[3000:, 2] == 3] == 2)[50:]) > 0.9


@pytest.mark.parametrize("noise", [0.0, 0.1, 0.3])
def test_probabilities_are_calibrated(noise):
    x, y = wave(20_000, noise=noise)
    _, predictions, probabilities = run(Mixture(), x, y)
    assert predictions[0] == -1 and np.isnan(probabilities[0])
    assert np.all((probabilities[1:] > 0) & (probabilities[1:] < 1))
    for part in np.array_split(1 + np.argsort(probabilities[1:]), 3):
        right = np.mean(predictions[part] == y[part])
        assert probabilities[part].mean() == pytest.approx(right, abs=0.08)


@pytest.mark.parametrize("flip", [0, 1])
def test_recovers_within_tens_of_labels_from_a_reset_true_or_mistaken(flip):
    x, y = wave(4300)
    y[4000:] ^= flip
    rows, capacity, layout = coded(x, y)
    model = Mixture().start(capacity, 0)
    teach(model, layout, rows[:4000], y[:4000])
    model.reset()
    predictions = teach(model, layout, rows[4000:], y[4000:])[0]
    fresh = run(Mixture(), x[4000:], y[4000:])[1]
    assert predictions[0] == -1
    assert np.mean(predictions[20:] == y[4020:]) > 0.94 > np.mean(fresh[20:] == y[4020:])


def test_follows_a_gradual_reversal_soon_after_its_middle():
    x, y = wave(4600)
    y[4000:] ^= np.random.default_rng(1).random(600) < np.linspace(0, 1, 600)
    rows, capacity, layout = coded(x, y)
    model = Mixture().start(capacity, 0)
    teach(model, layout, rows[:4000], y[:4000])
    model.reset()
    predictions = teach(model, layout, rows[4000:], y[4000:])[0]
    assert np.mean(predictions[450:] == y[4450:]) > 0.75  # the new concept itself gets 0.875


def test_drops_the_old_trees_when_they_no_longer_help():
    x, y = wave(5000)
    y[4000:] = np.sin(20 * x[4000:, 0]) > 0
    rows, capacity, layout = coded(x, y)
    model = Mixture().start(capacity, 0)
    teach(model, layout, rows[:4000], y[:4000])
    model.reset()
    assert model.veterans.scalars[0].left > 1000
    teach(model, layout, rows[4000:], y[4000:])
    assert model.veterans.scalars[0].left == 0


def test_capacity_restoring_and_unlabelled_rows_change_nothing():
    x, y, categories = mixed(9000)
    y[:1000] = np.minimum(y[:1000], 1)
    y[::3] = -1
    rows, capacity, layout = coded(x, y, categories)
    model = Mixture().start(capacity._replace(classes=2, rows=1000), 0)
    early = teach(model, layout, rows[:1000], y[:1000])[1]
    roomy = capacity._replace(classes=8, slots=16)
    restored = Mixture().start(roomy, 1)
    restore(restored, flattened(grown(model, Mixture().start(roomy, 0))))
    late = teach(restored, layout, rows[1000:], y[1000:])[1]
    expected = teach(Mixture().start(capacity, 0), layout, rows[y >= 0], y[y >= 0])[1]
    np.testing.assert_array_equal(np.r_[early, late][y >= 0], expected)


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("scalars", "classes"),
        ("forest.scalars", "turn"),
        ("forest.trees.nodes", "child"),
        ("forest.trees.nodes", "feature"),
        ("forest.trees.sizes", ...),
        ("forest.window.y", ...),
        ("forest.splitter.favourites", ...),
        ("veterans.trees.nodes", "child"),
        ("panel.window.y", ...),
        ("panel.slots", ...),
        ("panel.neighbours.countdown", ...),
    ],
)
def test_refuses_indices_out_of_range(path, field):
    model = run(Mixture(), *mixed(500))[0]
    saved = copy.deepcopy(flattened(model))
    restore(model, saved)
    saved[path][field] = 10**6
    with pytest.raises(InputError, match="out of range"):
        restore(model, saved)
