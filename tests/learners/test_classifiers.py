"""The tree, naive Bayes and the perceptron, against references and on awkward rows."""

import copy

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from benchmarks.peers import run_moa
from windshift.core.arrays import flattened, grown, restore
from windshift.core.layout import Capacity, new_layout
from windshift.errors import InputError
from windshift.learners import HoeffdingTree, NaiveBayes, Perceptron
from windshift.learners.base import teach
from windshift.learners.splits import CATEGORY, MULTIWAY, THRESHOLD
from windshift.learners.vectors import normal_below, quick_exp, quick_log

each_learner = pytest.mark.parametrize("learner", [HoeffdingTree(), NaiveBayes(), Perceptron()])


def coded(x, y, categories=None):
    """Rows with slots in the columns that have categories, and their capacity and layout."""
    categories = np.zeros(x.shape[1], int) if categories is None else np.array(categories)
    capacity = Capacity(x.shape[1], max(int(y.max()) + 1, 2), int(categories.sum()), len(x))
    layout = new_layout(capacity)
    layout.seen[0].classes, layout.seen[0].slots = capacity.classes, capacity.slots
    layout.categories[:] = categories
    layout.owner[:] = np.repeat(np.arange(capacity.features), categories)
    layout.rank[:] = [rank for count in categories for rank in range(count)]
    return x + np.where(categories > 0, np.cumsum(categories) - categories, 0), capacity, layout


def run(learner, x, y, categories=None):
    rows, capacity, layout = coded(x, y, categories)
    model = learner.start(capacity, 0)
    return model, *teach(model, layout, rows, y)


def mixed(rows, seed=0):
    """Three classes set by two numbers and a category, with 5% of the values missing."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random((rows, 2)), rng.integers(4, size=rows)])
    y = np.where(x[:, 2] == 3, 2, x[:, 0] + x[:, 1] > 1)
    x[rng.random(x.shape) < 0.05] = np.nan
    return x, y, [0, 0, 4]


def bayes_by_the_book(x, y, row, categories):
    scores = []
    for c in range(y.max() + 1):
        score = np.log(np.mean(y == c))
        for column, value, count in zip(x[y == c].T, row, categories, strict=True):
            known = column[~np.isnan(column)]
            if np.isnan(value):
                continue
            if count:
                score += np.log((np.sum(known == value) + 1) / (len(known) + count))
            else:
                score += norm.logpdf(value, known.mean(), known.std(ddof=1))
        scores.append(score)
    return softmax(scores)


@pytest.mark.parametrize(("features", "scale"), [(3, 1.0), (600, 1e28), (600, 1e-28)])
def test_naive_bayes_follows_the_formula(features, scale):
    rng = np.random.default_rng(features)
    y = rng.integers(3, size=300)
    x = (rng.normal(size=(300, features)) + y[:, None] / features) * scale
    x[:, ::3] = rng.integers(5, size=(300, features // 3))
    x[rng.random(x.shape) < 0.1] = np.nan
    categories = [5, 0, 0] * (features // 3)
    _, predictions, probabilities = run(NaiveBayes(), x, y, categories)
    for i in range(-1, -1 - max(60 // features, 1), -1):
        expected = bayes_by_the_book(x[:i], y[:i], x[i], categories)
        assert predictions[i] == expected.argmax()
        assert probabilities[i] == pytest.approx(expected.max(), rel=1e-8)


@each_learner
def test_learns_mixed_rows_with_missing_values(learner):
    x, y, categories = mixed(6000)
    _, predictions, probabilities = run(learner, x, y, categories)
    assert predictions[0] == -1 and np.isnan(probabilities[0])
    assert np.all((probabilities[1:] > 0) & (probabilities[1:] <= 1))
    assert np.mean(predictions[3000:] == y[3000:]) > 0.88


@each_learner
def test_units_and_constant_features_do_no_harm(learner):
    x, y, categories = mixed(6000)
    plain = run(learner, x, y, categories)[1]
    x = np.column_stack([x * [1e30, 1e-9, 1] + [0, 1, 0], np.full((6000, 2), [0, -1e30])])
    awkward = run(learner, x, y, [*categories, 0, 0])[1]
    assert np.mean(awkward == y) > np.mean(plain == y) - 0.01


def test_perceptron_learns_from_heavy_tails_and_outliers():
    rng = np.random.default_rng(0)
    x = rng.lognormal(10, 2, (10_000, 3))
    y = (x[:, 0] > x[:, 1]).astype(int)
    x[500::1000, :2] = 1e30
    assert np.mean(run(Perceptron(), x, y)[1][5000:] == y[5000:]) > 0.85


@each_learner
def test_capacity_and_unlabelled_rows_change_nothing(learner):
    x, y, categories = mixed(8000)
    y[:1000] = np.minimum(y[:1000], 1)
    y[::3] = -1
    rows, capacity, layout = coded(x, y, categories)
    model = learner.start(capacity._replace(classes=2, rows=1000), 0)
    early = teach(model, layout, rows[:1000], y[:1000])[1]
    model = grown(model, learner.start(capacity._replace(classes=8, slots=16), 0))
    late = teach(model, layout, rows[1000:], y[1000:])[1]
    expected = teach(learner.start(capacity, 0), layout, rows[y >= 0], y[y >= 0])[1]
    np.testing.assert_array_equal(np.concatenate([early, late])[y >= 0], expected)


@each_learner
def test_reset_and_restore(learner):
    x, y, categories = mixed(8000)
    rows, capacity, layout = coded(x, y, categories)
    model, _, fresh = run(learner, x, y, categories)
    restored = learner.start(capacity, 0)
    restore(restored, flattened(model))
    np.testing.assert_array_equal(teach(restored, layout, rows, y), teach(model, layout, rows, y))
    model.reset()
    np.testing.assert_array_equal(teach(model, layout, rows, y)[1], fresh)


def test_tree_refuses_indices_out_of_range():
    tree = run(HoeffdingTree(), *mixed(4000))[0]
    assert tree.is_valid()
    for field in ("child", "feature", "branches", "heaviest"):
        damaged = copy.deepcopy(tree)
        damaged.nodes[0][field] = 2**31 - 1
        assert not damaged.is_valid()
    tree.profile[1, 0] = 10**6
    assert not tree.is_valid()


def test_tree_splits_a_tie_when_the_bound_falls_below_the_threshold():
    x = np.repeat(np.random.default_rng(0).random((3400, 1)), 2, axis=1)
    y = (x[:, 0] > 0.45).astype(int)
    assert not run(HoeffdingTree(), x[:-1], y[:-1])[0].nodes[0].child  # the bound needs 3,224 rows
    root = run(HoeffdingTree(), x, y)[0].nodes[0]
    assert root.child and root.kind == THRESHOLD and root.value == pytest.approx(5 / 11, abs=0.01)


def test_tree_gives_each_category_a_branch_and_later_ones_a_spare():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random(1000), rng.integers(4, size=1000)])
    x[:500, 1] %= 3
    y = x[:, 1].astype(int)
    rows, capacity, layout = coded(x, y, [0, 4])
    tree = HoeffdingTree().start(capacity, 0)
    teach(tree, coded(x, y, [0, 3])[2], rows[:500], y[:500])
    assert (tree.nodes[0].kind, tree.nodes[0].branches) == (MULTIWAY, 4)
    predictions = teach(tree, layout, rows[500:], y[500:])[0]
    assert np.sum(predictions != y[500:]) == 1  # the first sight of the new class


def test_tree_sets_a_common_category_against_many_rare_ones():
    x = np.zeros((200, 1))
    x[::5, 0] = np.arange(1, 41)
    tree = run(HoeffdingTree(), x, (x[:, 0] > 0).astype(int), [41])[0]
    assert (tree.nodes[0].kind, tree.nodes[0].value) == (CATEGORY, 0)
    np.testing.assert_array_equal(tree.weights[1:3], [[160, 0], [0, 40]])


def test_tree_ignores_a_feature_that_is_nearly_always_missing():
    rng = np.random.default_rng(0)
    x = rng.random((1000, 2))
    y = ((x[:, 1] > 0.5) ^ (rng.random(1000) < 0.1)).astype(int)
    x[:, 0] = np.where(np.arange(1000) < 10, y, np.nan)
    root = run(HoeffdingTree(), x, y)[0].nodes[0]
    assert root.child and root.feature == 1


def test_tree_stops_at_its_cap_and_goes_on_learning():
    x = np.random.default_rng(0).random((60_000, 2))
    y = (x[:, 0] > x[:, 1]).astype(int)
    y[10_000:] ^= 1
    tree, predictions, _ = run(HoeffdingTree(max_nodes=16, tie_threshold=1), x, y)
    assert tree.is_valid() and 7 <= tree.scalars[0].nodes <= len(tree.nodes) == 16
    assert np.mean(predictions[-5000:] == y[-5000:]) > 0.8


@pytest.mark.parametrize("classes", [2, 5])
def test_tree_is_as_accurate_as_rivers(classes):
    river_tree = pytest.importorskip("river.tree").HoeffdingTreeClassifier()
    x = np.random.default_rng(classes).random((12_000, 3))
    y = (np.abs(x[:, 0] - x[:, 1] ** 2) * classes).astype(int)
    right = 0
    for row, label in zip(x.tolist(), y.tolist(), strict=True):
        right += river_tree.predict_one(dict(enumerate(row))) == label
        river_tree.learn_one(dict(enumerate(row)), label)
    assert np.mean(run(HoeffdingTree(), x, y)[1] == y) == pytest.approx(right / len(y), abs=0.02)


@pytest.mark.moa
def test_tree_predicts_as_moa_does():
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.random((30_000, 2)), rng.integers(3, size=30_000)])
    y = ((x[:, 0] > x[:, 1] ** (1 + x[:, 2])) ^ (rng.random(30_000) < 0.1)).astype(int)
    theirs = run_moa("trees.HoeffdingTree", x, y, categorical=[2]).predictions
    assert np.mean(run(HoeffdingTree(), x, y, [0, 0, 3])[1] == theirs) > 0.99


@pytest.mark.parametrize(
    ("learner", "name", "value"),
    [
        (HoeffdingTree, "grace_period", 0),
        (HoeffdingTree, "max_nodes", 100.5),
        (HoeffdingTree, "delta", 1),
        (HoeffdingTree, "tie_threshold", np.nan),
        (Perceptron, "learning_rate", 0),
    ],
)
def test_bad_settings_are_named(learner, name, value):
    with pytest.raises(InputError, match=name):
        learner(**{name: value})


def test_quick_functions_are_as_exact_as_they_say():
    for value in np.random.default_rng(0).normal(size=300) * np.repeat([1, 5, 150], 100):
        assert quick_exp(value) == pytest.approx(np.exp(value), rel=1e-9, abs=0)
        assert quick_log(np.exp(value)) == pytest.approx(value, abs=1e-12)
        assert normal_below(value) == pytest.approx(norm.cdf(value), abs=1.5e-7)
