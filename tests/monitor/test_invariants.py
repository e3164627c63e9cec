"""What holds for every method. Each pair here is a compilation, so learners take one method."""

import gc
import tracemalloc
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from samples import mixed_stream

import windshift as ws
from windshift.detectors import DETECTORS
from windshift.learners import LEARNERS, HoeffdingTree
from windshift.metrics import history
from windshift.monitor import stream_spec
from windshift.monitor.methods import METHODS
from windshift.monitor.stream_spec import HISTORY

X, Y = mixed_stream()
LOGGED = np.where(X["a"].to_numpy() > 0.5, "dog", "cat").astype(object)
LEARNING = {"auto": "mixture", "dmddm-s": None}

CASES = [(name, LEARNING.get(name, "log")) for name in sorted(DETECTORS | METHODS)]
CASES += [("auto", "referred log")]
CASES += [("ddm", name) for name in LEARNERS if name != "mixture"]


@pytest.fixture(params=CASES, ids=lambda case: "-".join(filter(None, case)))
def case(request):
    method, learner = request.param
    params = {"counts": "running"} if method == "dmddm-s" else {}
    logged = learner in ("log", "referred log")

    def start(**settings):
        monitor = ws.Monitor(method, None if logged else learner, params=params, seed=3, **settings)
        if learner == "referred log":
            rows, y = (each[:700] for each in mixed_stream(seed=1))
            monitor.set_reference(
                rows, y, prediction=np.where(rows["a"].to_numpy() > 0.5, "dog", "cat")
            )
        return monitor

    def run(monitor, start=0, stop=None, y=Y, **columns):
        prediction = LOGGED[start:stop] if logged else None
        return monitor.run(X[start:stop], y[start:stop], prediction=prediction, **columns)

    return start, run, logged


def test_rows_batches_and_resumed_runs_agree(case):
    start, run, logged = case
    whole = run(start(keep_labels=0.8))

    monitor, parts = start(keep_labels=0.8), []
    cuts = [0, 1, 7, 100, 1023, 1024, 1510, 1520, 1540, 2260, len(Y)]
    for first, last in pairwise(cuts):
        parts.append(run(monitor, first, last))
        monitor = ws.Monitor.load(monitor.to_bytes())
    assert [event for part in parts for event in part.events] == whole.events
    assert [label for part in parts for label in part.predictions] == list(whole.predictions)
    assert monitor.overview().events == whole.events

    monitor = start(keep_labels=0.8)
    steps = [
        monitor.update(x, y, prediction=prediction if logged else None)
        for x, y, prediction in zip(X.to_pylist(), Y, LOGGED, strict=True)
    ]
    assert [event for step in steps for event in step.events] == whole.events
    assert [step.prediction for step in steps] == list(whole.predictions)
    np.testing.assert_array_equal([step.probability for step in steps], whole.probabilities)


def test_a_hidden_label_influences_nothing(case):
    start, run, _ = case
    first = run(start(keep_labels=0.5))
    second = run(start(keep_labels=0.5), y=np.where(first.label_used, Y, "yak"))
    assert 0.45 < first.label_used.mean() < 0.55
    assert second.events == first.events
    np.testing.assert_array_equal(second.probabilities, first.probabilities)


def test_a_row_is_predicted_before_its_label_is_seen(case):
    start, run, _ = case
    changed = Y.copy()
    changed[1200] = "yak"
    first, second = run(start(), stop=1201), run(start(), stop=1201, y=changed)
    assert list(second.predictions) == list(first.predictions)
    np.testing.assert_array_equal(second.probabilities, first.probabilities)


def test_an_immediate_label_is_a_late_label_with_no_wait(case):
    start, run, _ = case
    whole, monitor = run(start()), start()
    rows = np.arange(len(Y))
    monitor.labels(rows, Y, rows)
    late = run(monitor, y=np.full(len(Y), None), id=rows, time=rows)
    placed = [(event.kind, event.row, event.onset) for event in late.events + monitor.settle()]
    assert placed == [(event.kind, event.row, event.onset) for event in whole.events]
    assert list(late.predictions) == list(whole.predictions)


def test_memory_stops_growing(case, monkeypatch):
    # The metrics reach their true cap in ten million rows, a tree in one, and all else in 33,000.
    monkeypatch.setattr(history, "KEPT_WINDOWS", 20)
    small, start_tree = HoeffdingTree(max_nodes=64), HoeffdingTree.start
    monkeypatch.setattr(HoeffdingTree, "start", lambda _, *given: start_tree(small, *given))
    monkeypatch.setattr(stream_spec, "_TEMPLATES", {})
    start, _, logged = case
    monitor = start()
    rows = np.tile(np.arange(100, 700), 60)
    given = {"X": X.take(rows), "y": Y[rows], "prediction": LOGGED[rows] if logged else None}
    monitor.run(**given)
    stream = monitor._parts.router.streams[0]
    stream.spec.template(stream.capacity._replace(rows=4 * stream.capacity.rows))  # it is shared
    tracemalloc.start()
    for _ in range(3):  # states grow each time that the rows quadruple
        monitor.run(**given)
    monitor._parts.router.events.clear()  # they have a cap of their own
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    # The metrics' arrays are replaced as windows close, so they count as new at any size.
    kept = stream.scorecard.history
    assert (len(kept.closed), len(kept.earlier)) == (20, HISTORY) and len(kept._buffer) < 20_000
    assert held - kept.earlier.values.nbytes - kept._buffer.nbytes < 200_000


def test_a_column_that_comes_or_goes_is_one_event(case):
    start, _, logged = case
    steady = X.select(["a", "town"])[:740]
    extra = np.random.default_rng(0).normal(size=740)
    table = steady.append_column("extra", pa.array(extra, mask=np.arange(740) < 300))
    predictions = LOGGED[:740] if logged else [None] * 740

    def run(monitor, rows, first, last):
        logs = LOGGED[first:last] if logged else None
        return monitor.run(rows[first:last], Y[first:last], prediction=logs)

    monitor, by_row = start(), start()
    for each in (monitor, by_row):
        run(each, steady, 0, 200)
    result = run(monitor, table, 200, 600)
    steps = [
        by_row.update({n: v for n, v in x.items() if v is not None}, y, prediction=prediction)
        for x, y, prediction in zip(
            table.to_pylist()[200:600], Y[200:], predictions[200:], strict=False
        )
    ]
    assert [event for step in steps for event in step.events] == result.events
    assert [step.prediction for step in steps] == list(result.predictions)
    assert np.mean(result.predictions[100:] == Y[300:600]) > 0.75
    monitor = ws.Monitor.load(monitor.to_bytes())
    events = result.events + run(monitor, steady, 600, 740).events
    assert [(each.kind, each.row) for each in events if "extra" in each.features] == [
        ("input", 300),
        ("input", 600),
    ]
