"""The realized metrics, their windows, and their keeping."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

import windshift as ws
from tests.metrics.model_logs import binary, figures, flipped, joined, part, referenced
from windshift.metrics import history


def by_scikit_learn(y, prediction, score):
    if score.ndim == 1:
        average, truth = "binary", y
    else:
        average, truth = "macro", np.eye(score.shape[1])[y]
    return {
        "accuracy": sk.accuracy_score(y, prediction),
        "balanced-accuracy": sk.balanced_accuracy_score(y, prediction),
        "precision": sk.precision_score(y, prediction, average=average),
        "recall": sk.recall_score(y, prediction, average=average),
        "f1": sk.f1_score(y, prediction, average=average),
        "roc-auc": sk.roc_auc_score(truth, score),
        "average-precision": sk.average_precision_score(truth, score),
        "log-loss": sk.log_loss(y, score),
        "brier": sk.brier_score_loss(y, score),
    }


def assert_agrees(monitor, y, prediction, score):
    table = monitor.metrics().to_pandas()
    assert table.end_row.max() == len(y) - 1
    for (start, end), window in table.groupby(["start_row", "end_row"]):
        rows = slice(start, end + 1)
        wanted = by_scikit_learn(y[rows], prediction[rows], score[rows])
        for column in ("realized", "estimate", "low", "high"):
            assert dict(zip(window.metric, window[column], strict=True)) == pytest.approx(wanted)


@pytest.mark.parametrize(
    "spoil", [lambda s: s, lambda s: s.round(1), lambda s: 0.5 + (s - 0.5) / 1e6]
)
def test_two_classes_agree_with_scikit_learn(spoil):
    log = binary(11_500, centre=-1)
    log["score"] = spoil(log["score"])
    monitor = ws.Monitor()
    monitor.run(None, **log)
    assert_agrees(monitor, **log)


@pytest.mark.parametrize("form", ["of the other", "of the prediction", "alone", "both"])
def test_a_score_is_read_whichever_class_it_is_of(form):
    log = binary(2000, centre=-1)
    score, names = log["score"], np.array(["stay", "churn"])
    given = {
        "of the other": 1 - score,
        "of the prediction": np.maximum(score, 1 - score),
        "alone": score,
        "both": pd.DataFrame({"stay": 1 - score, "churn": score}),
    }[form]
    monitor, prediction = ws.Monitor(positive="churn"), names[log["prediction"]]
    prediction = None if form == "alone" else prediction
    monitor.run(None, names[log["y"].astype(int)], prediction=prediction, score=given)
    assert_agrees(monitor, **log)


@pytest.mark.parametrize("form", ["matrix", "lists", "pattern", "sorted", "rows"])
def test_many_classes_agree_with_scikit_learn(form):
    rng, names = np.random.default_rng(0), np.array(["ant", "bee", "cat", "dog"])
    score = softmax(2 * rng.normal(size=(1500, 4)), axis=1)
    y, monitor = (score.cumsum(1) < rng.random((1500, 1))).sum(1), ws.Monitor()
    if form == "pattern":
        monitor.run(pd.DataFrame(score, columns=[f"p_{n}" for n in names]), names[y], score="p_*")
    elif form == "sorted":
        monitor.run(None, names[y], prediction=names[score.argmax(1)], score=score)
    elif form == "rows":
        for label, row in zip(names[y], score, strict=True):
            monitor.update(None, label, score=dict(zip(names, row, strict=True)))
    else:
        monitor.run(None, y, score=score if form == "matrix" else score.tolist())
    assert_agrees(monitor, y, score.argmax(1), score)


@pytest.mark.parametrize("classes", [2, 15])
def test_uneven_windows_with_gaps_agree_with_scikit_learn(classes):
    rng, sizes = np.random.default_rng(0), [2500, 300, 400, 1100, 4000, 350, 2000]
    day = np.arange(len(sizes)).repeat(sizes)
    score = softmax(rng.integers(3, size=(len(day), classes)), axis=1)  # with ties, in every window
    y, prediction = (score.cumsum(1) < rng.random((2, len(day), 1))).sum(2)
    score = score[:, 1] if classes == 2 else score
    labelled = (rng.random(len(day)) < 0.9) & (day != 1)
    scored = (rng.random(len(day)) < 0.9) & (day != 2)
    monitor, given = ws.Monitor(window="1d"), np.where(scored, score.T, np.nan).T
    labels = np.where(labelled, y, np.nan)
    monitor.run(None, labels, prediction=prediction, score=given, time=86_400 * day)
    found = monitor.metrics().to_pandas().realized.to_numpy().reshape(len(sizes), -1)
    assert np.isnan(found[1]).all() and np.isnan(found[2, 5:]).all()
    for window in (0, 2, 3, 4, 5, 6):
        for metrics, kept in ((slice(5), labelled), (slice(5, None), labelled & scored)):
            if (rows := kept & (day == window)).any():
                wanted = [*by_scikit_learn(y[rows], prediction[rows], score[rows]).values()]
                assert found[window, metrics] == pytest.approx(wanted[metrics])


def test_late_and_corrected_labels_count_in_their_rows_window():
    log, ids, monitor = binary(20_000), np.arange(20_000), ws.Monitor()
    monitor.run(None, **log | {"y": None}, id=ids)
    assert not figures(monitor).labels.any()
    monitor.labels(ids, flipped(log, 0.2)["y"])
    monitor.labels(ids[::-1], log["y"][::-1])
    assert_agrees(monitor, **log)


@pytest.mark.parametrize("window", [1000, "1000s"])
def test_a_waiting_row_keeps_only_its_own_window_open(window):
    log, monitor, waiting = binary(30_000), ws.Monitor(window=window), [5, 14_500]
    rows = np.arange(30_000)
    ids = np.where(np.isin(rows, waiting), rows, np.nan)
    monitor.run(None, **log | {"y": np.where(ids > 0, np.nan, log["y"])}, id=ids, time=rows)
    monitor = ws.Monitor.load(monitor.to_bytes())
    monitor.labels(waiting, log["y"][waiting])
    assert figures(monitor).start_row.tolist() == rows[::1000].tolist()
    assert_agrees(monitor, **log)


def test_regression_agrees_with_scikit_learn():
    prediction, error = np.random.default_rng(0).normal([[50], [2]], 5, (2, 1000))
    monitor, y = ws.Monitor(), prediction - error
    monitor.run(None, y, prediction=prediction)
    formulas = sk.mean_absolute_error, sk.root_mean_squared_error, sk.mean_absolute_percentage_error
    wanted = [*(formula(y, prediction) for formula in formulas), error.mean()]
    assert monitor.metrics()["realized"].to_pylist() == pytest.approx(wanted)


def test_windows_of_time_follow_the_calendar_for_each_key():
    times = pd.date_range("2024-03-01 18:00", periods=60, freq="h").to_series()
    times.iloc[20] = pd.Timestamp("2031-01-01")
    monitor = ws.Monitor(window="1d", metric=["recall", "accuracy"])
    monitor.run(None, **binary(60), time=times, key=[7, 8] * 30)
    table = monitor.metrics([7]).to_pandas()
    assert table.metric.tolist() == ["recall", "accuracy"] * 4 and set(table.key) == {7}
    assert table.labels[::2].tolist() == [3, 12, 12, 3]
    assert table.start_time[2].startswith("2024-03-02T00:00")
    assert table.end_time[2].startswith("2024-03-02T22:00")


def test_the_reference_column_is_the_reference_or_the_first_stretch():
    log, reference = flipped(binary(12_000), 0.2), binary(5000, seed=100)
    for monitor, standard in ((referenced(), reference), (ws.Monitor(), part(log, slice(1000)))):
        monitor.run(None, **log)
        wanted = (standard["y"] == standard["prediction"]).mean()
        assert figures(monitor).reference.to_numpy() == pytest.approx(wanted)


def test_rows_batches_and_resumed_runs_agree():
    log = joined(binary(3000), binary(3000, 1, spread=0.5), flipped(binary(14_000, 2), 0.3))
    log |= {"key": 1 * (np.arange(20_000) % 4 > 0), "model_version": np.arange(20_000) // 13_000}
    settings = {"keep_labels": 0.2, "require": "accuracy>=0.75"}
    whole, resumed, single = (referenced(**settings) for _ in range(3))
    events, again, singly = whole.run(None, **log).events, [], []
    for start in range(0, 20_000, 1777):
        again += resumed.run(None, **part(log, slice(start, start + 1777))).events
        resumed.overview()
        resumed = ws.Monitor.load(resumed.to_bytes())
    for row in pd.DataFrame(log).to_dict("records"):
        singly += single.update(None, **row).events
    assert any("requirement" in each.summary for each in events)
    assert events == again == singly
    assert whole.metrics() == resumed.metrics() == single.metrics()
    assert whole.status() == resumed.status() == single.status()


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(history, "KEPT_WINDOWS", 20)
    log, monitor, held = binary(8192 * 5), ws.Monitor(window=1024), []
    monitor.run(None, **log)
    tracemalloc.start()
    for _ in range(6):
        monitor.run(None, **log)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[0] < 100_000
    assert figures(monitor).end_row.iloc[-1] == 7 * 8192 * 5 - 1 and len(figures(monitor)) < 40


def test_windows_are_dropped_alike_however_often_they_are_read(monkeypatch):
    monkeypatch.setattr(history, "KEPT_WINDOWS", 100)
    log, read, unread = binary(8192), ws.Monitor(), ws.Monitor()
    for _ in range(20):
        for monitor in (read, unread):
            monitor.run(None, **log)
        read.metrics(latest=1)
    assert read.metrics() == unread.metrics() and 100 < len(figures(read)) < 111


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "auc"}, "no metric 'auc'"),
        ({"metric": "roc-auc"}, "needs a score"),
        ({"require": "recall=0.8"}, "looks like"),
        ({"require": "recall>=80"}, "from 0 to 1"),
        ({"require": "recall<=0.8"}, "bad model"),
        ({"window": 0}, "whole number of rows"),
        ({"window": "1d"}, "no time"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ws.InputError, match=message):
        ws.Monitor(**settings).run(None, [0, 1], prediction=[0, 1])


def test_a_positive_class_that_never_appears_is_noted():
    monitor = ws.Monitor(positive="frad")
    monitor.run(None, ["ok", "fraud"], prediction=["ok", "ok"])
    assert any("'frad', never appeared" in note for note in monitor.overview().notes)


def test_scores_must_keep_their_classes():
    monitor = ws.Monitor()
    monitor.run(None, [0], score=[[0.6, 0.3, 0.1]])
    with pytest.raises(ws.InputError, match="for 0, 1, 2 at first"):
        monitor.run(None, [0], score=[0.5])
    with pytest.raises(ws.InputError, match="from 0 to 1"):
        monitor.run(None, [0], score=[[6, 3, 1]])
