"""DMDDM and the window methods, against slow and obvious references."""

import pickle

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from windshift.core.layout import Capacity, new_layout, numeric_layout
from windshift.core.random import generator
from windshift.detectors import (
    D3,
    DMDDM,
    HLFR,
    LFR,
    NNDVI,
    STUDD,
    DetectA,
    PageHinkley,
    Status,
    d3,
    detecta,
    hlfr,
)
from windshift.detectors.lfr import fading_limits
from windshift.detectors.samples import embed, tolerated
from windshift.errors import InputError
from windshift.learners import Perceptron
from windshift.learners.base import teach


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def alarms(statuses):
    return np.flatnonzero(statuses == Status.DRIFT).tolist()


def plain_dmddm(flags, counts="flag", short_alpha=0):
    """The paper's equations 2 to 9, worked out afresh from each alarm."""
    found, start = [], 0
    while True:
        d = flags[start:] if counts == "flag" else np.cumsum(flags[start:]) / 2

        def faded(alpha, d=d):
            return lfilter([1], [1, -alpha], d) / lfilter([1], [1, -alpha], np.ones(len(d)))

        x = faded(0.9996)
        if short_alpha:
            x = np.divide(faded(short_alpha), x, out=np.ones(len(x)), where=x > 0)
        m = np.cumsum(x - np.cumsum(x) / np.arange(1, len(x) + 1) - 0.1)
        over = np.flatnonzero(m - np.minimum.accumulate(np.minimum(m, 0)) > 100)
        if not len(over):
            return found
        found.append(start + over[0])
        start += over[0] + 1


@pytest.mark.parametrize("reading", [{}, {"counts": "running"}, {"short_alpha": 0.99}])
def test_dmddm_follows_the_papers_equations(rng, reading):
    flags = (rng.random(12_000) < np.repeat([0.05, 0.8, 0.1, 0.9], 3000)).astype(float)
    assert alarms(DMDDM(**reading).scan(flags)) == plain_dmddm(flags, **reading) != []


def test_embedding_scales_numbers_and_spells_out_categories_and_gaps():
    layout = new_layout(Capacity(features=3, slots=4))
    layout.categories[1], layout.owner[:3], layout.seen[0].slots = 3, 1, 3
    rows = np.array([[1e20, 0, 0.1], [np.nan, 2, 0.1], [3e20, np.nan, 0.1]])
    expected = [[-0.5, 0, 0.5], [0, 1, 0], [1, 0, 0], [0, 1, 0]]
    assert embed(layout, rows) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(("alpha", "shuffles"), [(0.01, 99), (0.01, 200), (0.05, 1000), (0.3, 9)])
def test_a_permutation_test_rejects_when_its_p_value_is_at_most_alpha(alpha, shuffles):
    most = tolerated(alpha, shuffles)
    assert (1 + most) / (1 + shuffles) <= alpha < (2 + most) / (1 + shuffles)


@pytest.mark.parametrize("decimals", [9, 0], ids=["distinct", "tied"])
def test_nn_dvi_distance(rng, decimals):
    points = (rng.normal(size=(40, 2)) + 3 * (np.arange(40) >= 20)[:, None]).round(decimals)
    regions = [np.flatnonzero(row <= sorted(row)[5]) for row in cdist(points, points)]
    holders = np.bincount(np.concatenate(regions))
    masses = [[(1 / holders[r[side]]).sum() for side in (r < 20, r >= 20)] for r in regions]
    expected = np.mean([abs(a - b) / (a + b) for a, b in masses])
    _, usual, distance = NNDVI(window=20, k=6).compare(points.T.copy(), None, generator(0))
    assert usual < distance == pytest.approx(expected)


@pytest.mark.parametrize("features", [1, 5, 150])
def test_d3_scores_as_scikit_learn_does(rng, features):
    is_new = np.arange(130) >= 100
    points = rng.normal(0, 0.5, (130, features)) + 0.4 * is_new[:, None] / features**0.5
    scores, odd = np.empty(130), np.arange(130) % 2 == 1
    for train in (odd, ~odd):
        peer = LogisticRegression(solver="liblinear", tol=1e-8).fit(points[train], is_new[train])
        scores[~train] = peer.decision_function(points[~train])
    auc = d3._cross_validate(points @ points.T, 100, np.zeros((3, 130)))
    assert auc == pytest.approx(roc_auc_score(is_new, scores), abs=0.002)


def test_detecta_statistics(rng):
    points, cluster = rng.normal(size=(120, 3)) ** 3, rng.integers(2, size=120)
    is_new, t2, m = np.arange(120) >= 60, 0, 0
    for each in range(2):
        a, b = points[(cluster == each) & ~is_new], points[(cluster == each) & is_new]
        pooled = ((len(a) - 1) * np.cov(a.T) + (len(b) - 1) * np.cov(b.T)) / (len(a) + len(b) - 2)
        gap = a.mean(axis=0) - b.mean(axis=0)
        t2 += len(a) * len(b) / (len(a) + len(b)) * gap @ np.linalg.solve(pooled, gap)
        for part in (a, b):
            m += (len(part) - 1) * np.log(np.linalg.det(pooled) / np.linalg.det(np.cov(part.T)))
    sizes = [np.bincount(cluster[side]) for side in (is_new, ~is_new)]
    clusters = detecta.new_clusters(points, cluster)
    clusters.measure()
    chi2 = chi2_contingency(sizes, correction=False).statistic
    assert clusters.statistics == pytest.approx([t2, m, chi2], rel=1e-4)


@pytest.mark.parametrize("change", ["spread", "share", "opposite means"])
def test_detecta_sees_a_change_within_classes_before_its_labels(rng, change):
    new = np.arange(400) >= 200
    labels = (rng.random(400) < np.where(new & (change == "share"), 0.8, 0.5)).astype(int)
    rows = rng.normal(size=(400, 2))
    rows[new & (labels == 1)] *= 2.5 if change == "spread" else 1
    rows[:, 0] += 12 * labels
    rows[new, 1] += (labels[new] - 0.5) * 2 * (change == "opposite means")
    assert alarms(DetectA().scan(rows, np.where(new, -1, labels))) == [399]


@pytest.mark.parametrize("values", ["uniform", "heavy-tailed", "binary"])
def test_permutation_tests_keep_their_level_on_awkward_data(rng, values):
    rows = rng.random((12_000, 3))
    rows = {"uniform": rows, "heavy-tailed": 1 / rows, "binary": rows < 0.1}[values]
    assert len(alarms(DetectA(window=40, alpha=0.05).scan(rows, rng.random(12_000) < 0.5))) < 25
    assert len(alarms(NNDVI(window=40, k=10, alpha=0.05).scan(rows))) < 25  # 15 at most expected


@pytest.mark.parametrize("kind", [NNDVI, DetectA, D3])
def test_a_drift_in_mid_batch_gives_one_alarm_whatever_the_units(rng, kind):
    rows = rng.normal(size=(1400, 2))
    rows[670:, 0] += 5
    detector = D3(rho=0.5) if kind is D3 else kind()
    labels = [np.full(1400, -1)] if kind is DetectA else []
    (alarm,) = alarms(detector.scan(rows * [1e-9, 1e9] + [0, 1e12], *labels))
    assert 670 < alarm < 800


@pytest.mark.parametrize(("eta", "p"), [(0.9, 0.1), (0.9, 0.5), (0.9, 0.9), (0.99, 0.3)])
def test_lfr_limits_match_simulation(rng, eta, p):
    sums = lfilter([1 - eta], [1, -eta], rng.random(2_000_000) < p)[2000:]
    limits = fading_limits(eta, 0.05, 0.01)[round(200 * p)]
    assert limits == pytest.approx(np.quantile(sums, [0.95, 0.99]), abs=0.005)


def plain_lfr(labels, predictions):
    limits, history = fading_limits(0.9, 0.01, 1e-5), {}
    for label, prediction in zip(labels, predictions, strict=True):
        status = 0
        for rate in (("recall", label), ("precision", prediction)):
            history[rate] = correct = np.append(history.get(rate, []), label == prediction)
            weights = 0.1 * 0.9 ** np.arange(len(correct))[::-1]
            for outcomes in (correct, 1 - correct):
                p = (outcomes.sum() + 1) / (len(outcomes) + 2)
                beyond = weights @ outcomes > limits[int(np.ceil(200 * p - 1e-9))]
                status = max(status, beyond.sum())
        history = {} if status == 2 else history
        yield status


@pytest.mark.parametrize("classes", [2, 4])
def test_lfr_follows_its_definition_as_classes_join(rng, classes):
    labels = np.concatenate([rng.integers(2, size=300), rng.integers(classes, size=2700)])
    wrong = rng.random(3000) < np.repeat([0.1, 0.9, 0.05], 1000)
    predictions, detector = labels ^ wrong, LFR()
    statuses = [detector.update(*pair) for pair in zip(labels, predictions, strict=True)]
    assert statuses == list(plain_lfr(labels, predictions))
    assert [alarm // 100 for alarm in alarms(np.array(statuses))] == [10, 20]


def test_hlfr_counts_errors_as_scikit_learn_does(rng):
    points, labels, trains = rng.random((80, 2)), rng.integers(2, size=80), rng.random(80) < 0.5
    peer = KNeighborsClassifier(5).fit(points[trains], labels[trains])
    errors = hlfr._errors(cdist(points, points).argsort(), labels, trains, np.zeros(2, int))
    assert errors == (peer.predict(points[~trains]) != labels[~trains]).sum()


def test_hlfr_confirms_a_new_concept_and_overrules_a_burst_of_errors(rng):
    rows, row = rng.normal(size=(2000, 2)), np.arange(2000)
    labels = (rows[:, 0] > 0) ^ (row >= 1500)
    predictions = (rows[:, 0] > 0) ^ (rng.random(2000) < 0.05) ^ ((row >= 700) & (row < 730))
    burst, *_, drift = alarms(LFR().scan(labels, predictions))
    statuses = HLFR().scan(labels, predictions, rows)
    assert 700 <= burst < 730
    assert set(statuses[burst : burst + 100]) == {Status.WARNING}
    assert alarms(statuses) == [drift + 100]


def test_studd_is_page_hinkley_on_a_frozen_students_mistakes(rng):
    rows = rng.normal(size=(4000, 2)) + 6 * (np.arange(4000) >= 2000)[:, None]
    teacher, capacity = (np.sin(0.75 * rows[:, 0]) > 0).astype(int), Capacity(2)
    trained = np.where(np.arange(4000) < 1000, teacher, -1)
    student, _ = teach(Perceptron().start(capacity, 0), numeric_layout(capacity), rows, trained)
    first = alarms(PageHinkley(0.001, floored=True).scan((student != teacher)[1000:]))[0]
    assert alarms(STUDD().scan(rows, teacher)) == [1000 + first]


@pytest.mark.parametrize("kind", [D3, DetectA, HLFR, LFR, NNDVI, STUDD])
def test_memory_is_fixed_by_the_first_row(rng, kind):
    detector, sizes = kind(), []
    for rows in (1, 5000):
        inputs = (rng.integers(2, size=(rows, 3) if n == "row" else rows) for n in kind.inputs)
        detector.scan(*inputs)
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[0] == sizes[1] < 20_000


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        (NNDVI, {"k": 101}, "at most window"),
        (NNDVI, {"alpha": 0.001}, "at least 999"),
        (DetectA, {"shuffles": 200}, "at least 299"),
        (D3, {"rho": 0.01}, "each fold"),
        (D3, {"tau": 0.4}, "guess"),
        (HLFR, {"drift_level": 0.1}, "warning_level"),
        (DMDDM, {"short_alpha": 0.9999}, "below alpha"),
    ],
)
def test_parameters_that_do_not_go_together_fail(kind, parameters, cause):
    with pytest.raises(InputError, match=cause):
        kind(**parameters)
