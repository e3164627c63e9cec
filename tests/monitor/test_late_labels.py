import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import model_log

import windshift as ws


class Recorder:
    """A detector that keeps the errors that it is shown."""

    def __init__(self):
        self.errors = []

    def update(self, error):
        self.errors.append(error)
        return 0


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 60))
def test_labels_count_in_order_of_arrival_as_a_plain_replay_has_it(seed, max_pending, batch):
    rng, rows = np.random.default_rng(seed), 200
    predictions = rng.integers(2, size=rows)
    ids = rng.integers(rows + 20, size=250)  # some twice, some never, some unknown
    times, labels = ids + rng.random(250) * 80, rng.integers(2, size=250)

    expected, given = [], {}
    counts = dict.fromkeys(["expired", "duplicate", "unknown", "corrected"], 0)
    for at in np.argsort(times):
        id, newest = ids[at], min(int(times[at]), rows - 1)
        if id >= rows:
            counts["unknown"] += 1
        elif newest - id >= max_pending:
            counts["expired"] += 1
        elif given.get(id) == labels[at]:
            counts["duplicate"] += 1
        else:
            expected.append(int(predictions[id] != labels[at]))
            counts["corrected"] += id in given
            given[id] = labels[at]

    recorder = Recorder()
    monitor = ws.Monitor(recorder, max_pending=max_pending)
    monitor.labels(ids, labels, times)
    for start in range(0, rows, batch):
        part = np.arange(start, min(start + batch, rows))
        monitor.run(None, prediction=predictions[part], id=part, time=part)
    monitor.settle()
    assert recorder.errors == expected
    assert {name: monitor.overview().late_labels[name] for name in counts} == counts
    assert monitor.totals().errors == sum(predictions[id] != given[id] for id in given)


def test_a_label_is_scored_against_the_prediction_made_at_the_time():
    monitor = ws.Monitor("ddm", "naive-bayes")
    monitor.update({"x": 0.0}, "old")
    assert monitor.update({"x": 0.0}, id="early").prediction == "old"
    for _ in range(20):
        step = monitor.update({"x": 0.0}, "new")
    errors = monitor.overview().total("errors")
    assert step.prediction == "new"
    monitor.label("early", "new")
    assert monitor.overview().total("errors") == errors + 1


def test_expired_duplicate_and_unknown_ids_are_counted():
    monitor = ws.Monitor("ddm", max_pending=10)
    for row in range(15):
        monitor.update(None, id=row, prediction=1)
    for id in (0, 14, "14", 14.0, "nobody"):
        monitor.label(id, 1)
    counts = monitor.overview().late_labels
    assert (counts["expired"], counts["duplicate"], counts["unknown"]) == (1, 2, 1)
    assert (counts["rows_waiting"], monitor.overview().total("labels")) == (9, 1)


def test_old_ids_are_forgotten():
    monitor, rows = ws.Monitor("ddm", max_pending=100), np.arange(50_000)
    monitor.run(None, prediction=rows % 2, id=rows)
    monitor.labels(rows[-100:], rows[-100:] % 2)
    assert monitor.overview().total("labels") == 100
    assert len(monitor.to_bytes()) < 40_000


def test_silence_can_mean_legitimate():
    monitor = ws.Monitor("ddm", assume_label="legit", assume_after="2d")
    monitor.labels(["b"], ["fraud"], ["2026-01-03"])
    days = [f"2026-01-0{day}" for day in range(1, 7)]
    monitor.run(None, prediction=["legit"] * 6, id=list("abcdef"), time=days)
    overview = monitor.overview()
    assert (overview.late_labels["assumed"], overview.total("errors")) == (2, 1)


def test_one_class_being_labelled_sooner_raises_no_alarm():
    rng, rows = np.random.default_rng(5), np.arange(60_000)
    y = (rng.random(len(rows)) < 0.1).astype(int)
    predictions = y ^ (rng.random(len(rows)) < np.where(y, 0.3, 0.02))
    monitor = ws.Monitor()
    monitor.labels(rows, y, rows + np.where(y, 50, 10_000))
    result = monitor.run(None, prediction=predictions, id=rows, time=rows)
    assert result.events + monitor.settle() == []


def test_a_label_budget_is_kept_when_labels_are_asked_for():
    y, predictions = model_log([0.1, 0.6], spell=4000)
    monitor, asked, events = ws.Monitor(label_budget=0.05), 0, []
    for row, (label, prediction) in enumerate(zip(y, predictions, strict=True)):
        if monitor.update(None, id=row, prediction=prediction).wants_label:
            asked += 1
            events += monitor.label(row, label)
    assert asked <= 0.05 * len(y) + 200
    assert events == ws.Monitor(label_budget=0.05).run(None, y, prediction=predictions).events
    assert [event.kind for event in events] == ["concept"]


def test_timed_labels_need_timed_rows():
    monitor = ws.Monitor("ddm")
    monitor.update(None, id=1, prediction=1)
    with pytest.raises(ws.InputError, match="rows do not"):
        monitor.label(1, 1, time=5)


@pytest.mark.parametrize("labels", [["fraud", "legit"], ["legit", "fraud"], ["fraud", "fraud"]])
def test_labels_may_come_before_the_first_bare_scores(labels):
    monitor = ws.Monitor(recorder := Recorder())
    monitor.labels([0, 1], labels, [5, 6])
    monitor.run(None, score=[0.9, 0.9], id=[0, 1], time=[0, 1])
    monitor.settle()
    assert recorder.errors == [label == "legit" for label in labels]


def test_a_span_of_time_is_not_taken_for_a_number_of_rows():
    with pytest.raises(ws.InputError, match="rows have no time"):
        ws.Monitor(assume_label=0, assume_after="30d").run(None, prediction=[0, 1])


def test_a_label_with_no_time_is_named():
    with pytest.raises(ws.InputError, match="id b has no time"):
        ws.Monitor().labels(["a", "b"], [0, 1], [3, None])


@pytest.mark.parametrize("first", ["assumed", "late", "with the row"])
def test_a_chargeback_corrects_the_label_in_counts_and_status(first):
    rows, legit = np.arange(400), ["legit"] * 400
    assumed = {"assume_label": "legit", "assume_after": 0} if first == "assumed" else {}
    monitor = ws.Monitor("adwin", **assumed)
    monitor.run(None, legit if first == "with the row" else None, prediction=legit, id=rows)
    if first == "late":
        monitor.labels(rows, legit)
    assert monitor.status()[None]["status"] == "ok"
    monitor = ws.Monitor.load(monitor.to_bytes())
    events = monitor.labels(rows[250:350], ["fraud"] * 100)
    assert (monitor.totals().errors, monitor.overview().late_labels["corrected"]) == (100, 100)
    assert monitor.totals().labels == 400 - (first == "assumed")
    assert monitor.status()[None]["status"] == "degraded"
    assert events[0].kind == "concept"


def test_an_older_label_corrects_no_newer_one():
    monitor = ws.Monitor("ddm")
    monitor.run(None, prediction=["fraud"] * 2, id=[1, 2], time=[0, 10])
    monitor.label(1, "fraud", time=5)
    monitor.label(1, "legit", time=3)
    assert (monitor.totals().labels, monitor.totals().errors) == (1, 0)


@pytest.mark.parametrize("labels_first", [False, True])
def test_labels_are_matched_by_key_and_id(labels_first):
    shops, ids = np.tile(["a", "b", "c"], 300), np.repeat(np.arange(300), 3)
    monitor, calls = ws.Monitor("ddm"), []
    calls.append(lambda: monitor.run(None, prediction=shops, id=ids, key=shops))
    calls.append(lambda: monitor.labels(ids, shops, key=shops))
    for call in calls[::-1] if labels_first else calls:
        call()
    monitor.settle()
    assert (monitor.totals().labels, monitor.totals().errors) == (900, 0)
    assert not any("reused" in note for note in monitor.overview().notes)


@pytest.mark.parametrize("labels_first", [False, True])
def test_a_quiet_keys_label_is_used_once_any_row_is_later(labels_first):
    monitor = ws.Monitor("ddm")
    if labels_first:
        monitor.labels([1, 2], [0, 0], [5, 50])
    monitor.run(None, prediction=[1] * 3, id=[1, 2, 3], time=[0, 1, 9], key=["a", "a", "b"])
    if not labels_first:
        monitor.labels([1, 2], [0, 0], [5, 50])
    assert monitor.totals().labels == 1
    monitor = ws.Monitor.load(monitor.to_bytes())
    monitor.update(None, id=4, prediction=1, time=51, key="b")
    assert monitor.totals().labels == 2


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 400))
def test_keys_share_a_clock_alike_in_rows_and_batches(seed, batch):
    rng, rows = np.random.default_rng(seed), np.arange(1200)
    y, predictions = model_log([0.05, 0.7], spell=600, seed=seed)
    keys, times = rng.geometric(0.4, len(rows)), rows + rng.normal(0, 20, len(rows))
    one, many, singly, together = ws.Monitor("ddm"), ws.Monitor("ddm"), [], []
    due = times + rng.exponential(40, len(rows))
    one.labels(rows, y, due), many.labels(rows, y, due)
    for row in rows:
        given = {"prediction": predictions[row], "time": times[row], "key": keys[row]}
        singly += one.update(None, id=row, **given).events
    for part in np.split(rows, rows[batch::batch]):
        given = {"prediction": predictions[part], "time": times[part], "key": keys[part]}
        together += many.run(None, id=part, **given).events
    assert singly == together != []
    assert one.totals() == many.totals()


def test_a_log_sorted_by_key_does_not_hurry_the_next_keys_labels():
    monitor = ws.Monitor("ddm")
    monitor.labels([3], [0], [50])
    monitor.run(None, prediction=[1] * 4, id=[1, 2, 3, 4], time=[0, 99, 0, 9], key=list("aabb"))
    assert monitor.totals().labels == 0


def test_a_wait_is_in_the_unit_of_epoch_times():
    start = 1_700_000_000_000
    for wait in ("2s", 2000):
        monitor = ws.Monitor("ddm", assume_label=0, assume_after=wait)
        monitor = ws.Monitor.load(monitor.to_bytes())
        monitor.run(None, prediction=[0] * 3, time=[start, start + 1000, start + 2500])
        assert monitor.totals().labels == 1


def test_one_waiting_row_costs_little():
    X, y = np.zeros((10_000, 50)), np.zeros(10_000)
    monitor = ws.Monitor("ddm", assume_label=0, assume_after=10**6)
    monitor.run(X, y, prediction=y)
    tracemalloc.start()
    for _ in range(10):
        monitor.run(X, np.append(y[1:], np.nan), prediction=y)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert monitor.overview().late_labels["rows_waiting"] == 10
    assert held < 3e6  # of which 1.6 MB is the history, and a place for every row would be 40 MB
