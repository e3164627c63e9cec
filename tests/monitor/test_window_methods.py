"""DMDDM-S and the window methods in a monitor."""

import numpy as np
import pyarrow as pa
import pytest

import windshift as ws
from windshift.core.layout import Capacity, numeric_layout
from windshift.core.random import generator
from windshift.detectors import D3, DMDDM, HLFR, NNDVI, STUDD, DetectA
from windshift.errors import InputError
from windshift.learners import HoeffdingTree, Perceptron
from windshift.learners.kprototypes import k_prototypes, label_by_cluster
from windshift.streams.generators import generate


def plain_dmddm_s(X, y, restart, cluster, window):
    """Algorithm 1, a row at a time. It uses the learners' states as plain Python."""
    capacity, rng, test = Capacity(X.shape[1]), generator(0), DMDDM(counts="running", lambda_=20)
    layout, labelled, unlabelled, alarms, predictions = numeric_layout(capacity), [], [], [], []

    def new_pair():
        return [HoeffdingTree().start(capacity, 0), Perceptron().start(capacity, 0)]

    def learn(x, label):
        for model in pair:
            model.predict(layout, x)
            model.learn(layout, x, label)

    pair = new_pair()
    for row, x in enumerate(X):
        tree, perceptron = (model.predict(layout, x)[0] for model in pair)
        predictions.append(tree)
        if tree >= 0 and test.update(tree != perceptron) == 2:
            alarms.append(row)
            rows = labelled[-window:] + unlabelled[-window:]
            labels = y[rows]
            if cluster:
                labels = label_by_cluster(k_prototypes(layout, X[rows], 2, rng), labels)
            pair, unlabelled = new_pair() if restart else pair, []
            for old, label in sorted(zip(rows, labels, strict=True)):
                if label >= 0 and (restart or y[old] < 0):
                    learn(X[old], label)
        if y[row] >= 0:
            learn(x, y[row])
        (labelled if y[row] >= 0 else unlabelled).append(row)
    return alarms, predictions


@pytest.mark.parametrize(("restart", "cluster"), [(True, True), (False, True), (True, False)])
def test_dmddm_s_follows_algorithm_1(restart, cluster):
    stream = generate("sine1", 380, drifts=[200], seed=1)
    hidden = np.random.default_rng(0).random(380) < 0.5
    hidden[0] = False
    y = np.where(hidden, -1, stream.y ^ stream.y[0])  # classes are coded as they appear
    params = {"counts": "running", "lambda": 20, "restart": restart, "k_prototypes": cluster}
    params |= {"labelled_window": 20, "unlabelled_window": 20}
    result = ws.Monitor("dmddm-s", params=params).run(stream.X, np.where(hidden, None, y))
    with np.errstate(all="ignore"):  # as in compiled code
        alarms, predictions = plain_dmddm_s(stream.X, y, restart, cluster, 20)
    assert len(alarms) >= 3
    assert [event.row for event in result.events] == alarms
    assert [-1 if each is None else each for each in result.predictions] == predictions


def test_dmddm_s_is_quiet_and_slow_by_flags_and_alarms_regardless_by_running_totals():
    stream = generate("sine1", 30_000)
    (event,) = ws.Monitor("dmddm-s", keep_labels=0.5).run(stream.X, stream.y).events
    assert 20_000 < event.onset < event.row
    assert event.row > 21_000
    assert (event.kind, event.disagreement_rose) == ("concept", True)
    running = ws.Monitor("dmddm-s", params={"counts": "running"}, keep_labels=0.5)
    assert len(running.run(stream.X[:10_000], stream.y[:10_000]).events) > 40


def test_dmddm_s_runs_with_no_labels():
    result = ws.Monitor("dmddm-s").run(generate("sine1", 500).X)
    assert (result.events, set(result.predictions)) == ([], {None})


@pytest.mark.parametrize("column", [[1.5] * 2000, ["a"] * 2000, ["a", None, "b", "c"] * 500])
def test_dmddm_s_finishes_on_rows_that_barely_differ(column):
    y = np.random.default_rng(0).integers(3, size=2000)
    monitor = ws.Monitor("dmddm-s", params={"counts": "running"}, keep_labels=0.5)
    assert monitor.run(pa.table({"x": column}), y).events


def test_a_late_label_takes_its_row_out_of_the_unlabelled_window():
    monitor = ws.Monitor("dmddm-s")
    for row in range(6):
        monitor.update([float(row)], id=row)
    monitor.label(2, "yes")
    monitor.update([6.0], id=6)
    lesson = monitor._parts.method._training_rows(
        *(getattr(monitor._parts.router.streams[0], each) for each in ("watcher", "layout"))
    )
    assert lesson[0].ravel().tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("nn-dvi", NNDVI), ("d3", D3), ("detecta", DetectA), ("studd", STUDD), ("hlfr", HLFR)],
)
def test_a_method_on_a_log_alarms_where_its_detector_does(name, kind):
    stream = generate("clusters", 6000, drifts=[3000])
    y = stream.y ^ stream.y[0]
    logged = (np.abs(stream.X[:, 1] - 2) < 0.8) ^ y
    logged[0] = 0
    inputs = {"row": stream.X, "label": y, "prediction": logged}
    alarms = np.flatnonzero(kind().scan(*(inputs[each] for each in kind.inputs)) == 2).tolist()
    events = ws.Monitor(name).run(stream.X, y, prediction=logged).events
    assert [event.row for event in events] == alarms
    assert any(3000 <= row < 3400 for row in alarms)


@pytest.mark.parametrize("method", ["nn-dvi", "d3", "detecta", "studd"])
@pytest.mark.parametrize("moved", ["amount", "town", "age"])
def test_input_events_name_the_feature_that_moved(method, moved):
    rng, late = np.random.default_rng(1), np.arange(2400) >= 2000
    changed = {name: late & (name == moved) for name in ("amount", "town", "age")}
    table = {
        "amount": 1e-6 * (rng.normal(size=2400) + 4 * changed["amount"]),
        "town": np.where(changed["town"], "Oslo", rng.choice(["Rome", "Bern"], 2400)),
        "age": pa.array(1e9 * rng.random(2400), mask=(rng.random(2400) < 0.1) | changed["age"]),
    }
    events = ws.Monitor(method).run(pa.table(table), prediction=changed[moved].astype(int)).events
    event = next(event for event in events if event.row >= 2000)
    assert (event.kind, event.features[0]) == ("input", moved)
    assert event.row < 2200
    shift = event.shifts[0]
    assert (shift.name, sum(shift.before), sum(shift.after)) == (moved, *[pytest.approx(1)] * 2)
    grew = shift.bins.index({"town": "Oslo", "age": "missing"}.get(moved, shift.bins[-1]))
    assert shift.after[grew] > shift.before[grew] + 0.3


@pytest.mark.parametrize("method", ["lfr", "hlfr"])
def test_a_deployed_model_fails_and_recovers_with_three_classes(method):
    rng, row = np.random.default_rng(2), np.arange(4500)
    X = rng.random((4500, 2))
    logged = (3 * X[:, 0]).astype(int)
    y = (logged + ((row // 1500 == 1) ^ (rng.random(4500) < 0.05))) % 3
    events = ws.Monitor(method).run(X, y, prediction=logged).events
    assert [(e.kind, e.direction) for e in events] == [("concept", "worse"), ("concept", "better")]
    assert [event.onset for event in events] == pytest.approx([1500, 3000], abs=40)


class Majority:
    """A learner in river's style that predicts the commonest class so far."""

    def __init__(self):
        self.seen = []

    def clone(self):
        return Majority()

    def learn_one(self, x, y):
        self.seen.append(y)

    def predict_proba_one(self, x):
        return {y: self.seen.count(y) / len(self.seen) for y in sorted(set(self.seen))}

    def predict_one(self, x):
        return max(sorted(set(self.seen)), key=self.seen.count, default=None)


def test_after_an_input_event_the_model_restarts_only_once_it_has_labels():
    late = np.arange(1200) >= 800
    X = np.random.default_rng(0).normal(size=(1200, 1)) + 5 * late[:, None]
    labelled = ws.Monitor("nn-dvi", Majority()).run(X, late.astype(int))
    starved = ws.Monitor("nn-dvi", Majority()).run(X, np.where(late, None, 0))
    assert [event.row for event in starved.events] == [899]
    assert (labelled.predictions[-1], starved.predictions[-1]) == (1, 0)


def test_studd_takes_only_the_labels_that_its_teacher_needs():
    stream = generate("sine1", 1000)
    result = ws.Monitor("studd", Majority(), params={"window": 100}).run(stream.X, stream.y)
    assert result.label_used.tolist() == [True] * 100 + [False] * 900
    with pytest.warns(UserWarning, match="labels or predictions"):
        ws.Monitor("studd", Majority(), params={"window": 100}).run(stream.X)


@pytest.mark.parametrize(
    ("method", "params", "cause"),
    [
        ("dmddm-s", {"lambda": "-1"}, "lambda_"),
        ("dmddm-s", {"counts": "both"}, "flag, running"),
        ("dmddm-s", {"labelled_window": 0}, "labelled_window"),
        ("dmddm-s", {"k_prototypes": False, "clusters": 3}, "clusters"),
        ("nn-dvi", {"k": 500}, "window"),
    ],
)
def test_bad_parameters_fail_at_construction(method, params, cause):
    with pytest.raises(InputError, match=cause):
        ws.Monitor(method, params=params)
