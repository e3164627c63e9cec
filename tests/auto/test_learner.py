"""The default method with the default learner."""

import numpy as np
import pytest

import windshift as ws

LATE = np.arange(12_000) >= 6000


def delays(events, drifts):
    rows = np.array([event.row for event in events if event.kind == "concept"])
    return rows[np.searchsorted(rows, drifts)] - drifts


def linear(shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(LATE), 4))
    X[LATE, 0] += shift
    return X, (X[:, 0] + X[:, 1] > 0) ^ (rng.random(len(X)) < 0.1)


@pytest.mark.parametrize(
    ("settings", "longest_mean", "accuracy"),
    [({"keep_labels": 0.5}, 20, 0.87), ({"label_budget": 0.05}, 40, 0.84)],
)
def test_reversals_are_found_quickly_and_relearned(settings, longest_mean, accuracy):
    stream = ws.generate("sine1", 130_000, drifts=range(10_000, 130_000, 10_000), width=0)
    result = ws.Monitor(**settings).run(stream.X, stream.y)
    assert delays(result.events, stream.drifts).mean() <= longest_mean
    assert len(result.events) <= len(stream.drifts) + 2  # at the rate asked for, 3 is 1 in 400
    assert np.mean(result.predictions == stream.y) >= accuracy


def test_a_gradual_drift_is_one_event():
    stream = ws.generate("sine1", 20_000, drifts=[8000], width=4000)
    (event,) = ws.Monitor().run(stream.X, stream.y).events
    assert (event.kind, event.row) == ("concept", pytest.approx(8500, abs=500))


def test_two_classes_of_ten_swap():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=len(LATE))
    X = rng.normal(size=(len(y), 10)) + 3 * np.eye(10)[y]
    (event,) = ws.Monitor().run(X, np.where(LATE & (y < 2), 1 - y, y)).events
    assert (event.kind, event.row) == ("concept", pytest.approx(6050, abs=50))
    assert event.shifts[0].bins[0] in ("0", "1")


def test_an_input_shift_leaves_the_model_alone():
    X, y = linear(shift=1.5)
    result = ws.Monitor().run(X, y)
    assert [(event.kind, event.features) for event in result.events] == [("input", ["x0"])]
    assert np.mean(result.predictions[6000:6300] == y[6000:6300]) > 0.84


def test_a_shift_that_brings_a_reversal_is_one_incident():
    X, y = linear(shift=4)
    events = {event.kind: event for event in ws.Monitor().run(X, y ^ LATE).events}
    assert events["input"].features == ["x0"]
    assert events["input"].incident == events["concept"].incident


def test_a_class_share_is_reported_where_no_feature_shows_it():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(len(LATE)) < np.where(LATE, 0.1, 0.3), "fraud", "ok")
    (event,) = ws.Monitor(keep_labels=0.5).run(rng.normal(size=(len(y), 3)), y).events
    assert (event.kind, event.measure) == ("input", "share of 'ok' among the labels")
    assert event.onset == pytest.approx(6000, abs=300)


def test_repeated_rows_are_no_concept_event():
    X, y = (each[:2000].repeat(20, axis=0) for each in linear())
    assert "concept" not in [event.kind for event in ws.Monitor().run(X, y).events]


@pytest.mark.parametrize(("classes", "noise"), [(2, 0.85), (4, 0.0)])
def test_a_learners_own_ups_and_downs_are_seldom_drifts(classes, noise):
    events = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100_000, 20))
        y = (X @ rng.normal(size=(20, classes))).argmax(axis=1)
        y = np.where(rng.random(len(y)) < noise, rng.integers(classes, size=len(y)), y)
        events += len(ws.Monitor().run(X, y).events)
    assert events <= 4  # one is expected


@pytest.mark.parametrize(("feature", "rose"), [(0, True), (3, False)])
def test_an_input_event_says_whether_the_pair_parted(feature, rose):
    X = np.random.default_rng(0).normal(size=(len(LATE), 4))
    X[LATE, feature] += 2.5 if rose else 1
    bent = (X[:, 1] > 0) ^ (X[:, 0] > 2)  # no straight boundary can follow it out there
    (event,) = ws.Monitor().run(X, prediction=bent).events
    assert event.disagreement_rose is rose
    assert ("second classifier rose" in event.summary) is rose
