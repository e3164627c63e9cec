"""Estimates for windows whose labels are missing."""

import numpy as np
import pytest
from scipy.special import softmax

import windshift as ws
from tests.metrics.model_logs import (
    accuracies,
    binary,
    figures,
    flipped,
    joined,
    part,
    referenced,
    unlabelled,
)


def test_with_no_labels_a_move_to_harder_rows_is_followed():
    log, monitor = joined(binary(4000), binary(4000, 1, spread=1)), referenced()
    monitor.run(None, **unlabelled(log))
    assert np.abs(figures(monitor).estimate - accuracies(log)).mean() < 0.02
    sentence = monitor.overview().keys[0].headline.sentence
    assert "assumes" in sentence and "too far" not in sentence


@pytest.mark.parametrize("share", [0, 0.02, 0.5])
def test_the_intervals_hold_the_truth_for_every_metric(share):
    log, known, monitor = (
        binary(60_000, centre=-1),
        referenced(-1),
        referenced(-1, keep_labels=share),
    )
    for each in (known, monitor):
        each.run(None, **log)
    table = monitor.metrics().to_pandas().assign(truth=known.metrics()["realized"].to_numpy())
    holds = table.truth.between(table.low, table.high).groupby(table.metric).mean()
    assert len(holds) == 9 and holds.min() >= 0.85
    widths = (table.high - table.low) / (table.estimate - table.truth).abs().groupby(
        table.metric
    ).transform("mean")
    assert widths.median() < 15  # a normal interval is 4.9 mean errors wide


def test_a_few_labels_correct_a_change_that_the_scores_hide():
    log, monitor = (
        joined(binary(3000), flipped(binary(20_000, 1), 0.4)),
        referenced(keep_labels=0.02),
    )
    monitor.run(None, **log)
    table, truth = figures(monitor)[5:], accuracies(log)[5:]
    error = np.abs(table.estimate - truth).mean()
    assert error < 0.06 and error < 0.7 * np.abs(table.realized - truth).mean()


def test_a_window_uses_nothing_from_after_its_end():
    log, monitor = (
        joined(binary(9000), flipped(binary(12_000, 1), 0.9)),
        referenced(keep_labels=0.05),
    )
    monitor.run(None, **part(log, slice(9000)))
    before = monitor.metrics()
    monitor.run(None, **part(log, slice(9000, None)))
    assert monitor.metrics()[: len(before)] == before


@pytest.mark.parametrize("slow", [0, 1])
@pytest.mark.parametrize("scattered", [False, True])
@pytest.mark.parametrize("rows", [3000, 20_000])
def test_labels_that_come_sooner_for_one_class_do_not_bias_it(slow, scattered, rows):
    log, ids, monitor = binary(rows), np.arange(rows), referenced()
    delays = np.where(log["y"] == slow, 4000, 100)
    delays = delays * (np.random.default_rng(0).exponential(size=rows) if scattered else 1)
    monitor.labels(ids, log["y"], ids + delays)
    monitor.run(None, **unlabelled(log), id=ids, time=ids)
    precision = figures(monitor, "precision")[-3:]
    truth = log["y"][-3000:][log["prediction"][-3000:] == 1].mean()
    assert abs(precision.realized.mean() - truth) > 0.08
    assert precision.estimate.mean() == pytest.approx(truth, abs=0.03)


def test_labels_that_the_budget_chose_do_not_bias_it():
    bad = np.random.default_rng(0).random(240) < 0.25
    log = joined(*(flipped(binary(250, seed), 0.8 * bad[seed], seed) for seed in range(240)))
    monitor = referenced(label_budget=0.05)
    monitor.run(None, **log)
    table, truth = figures(monitor), accuracies(log).mean()
    assert abs(table.estimate.mean() - truth) < 0.025 < abs(table.realized.mean() - truth)


def test_many_classes_are_estimated():
    rng = np.random.default_rng(0)
    score = softmax(np.repeat([3, 1.5], 4000)[:, None] * rng.normal(size=(8000, 4)), axis=1)
    y, tables = (score.cumsum(1) < rng.random((8000, 1))).sum(1), []
    for share in (0, 1):
        monitor = ws.Monitor(keep_labels=share, window=4000)
        monitor.set_reference(None, y[:4000], score=score[:4000])
        monitor.run(None, y[4000:], score=score[4000:])
        tables.append(monitor.metrics()["estimate"].to_numpy())
    assert tables[0] == pytest.approx(tables[1], rel=0.05)


def test_with_nothing_to_go_by_there_is_no_estimate():
    monitor = ws.Monitor()
    monitor.run(None, prediction=binary(1000)["prediction"])
    assert monitor.metrics()["estimate"].null_count == len(monitor.metrics()) == 5


@pytest.mark.parametrize("moved", ["scores", "features"])
def test_far_from_the_reference_it_says_so_and_promises_little(moved):
    X, monitor = np.random.default_rng(0).normal(size=(3000, 2)), ws.Monitor()
    monitor.set_reference(X, **binary(3000))
    log = binary(3000, 1, centre=8 if moved == "scores" else 2)
    monitor.run(X + 20 * (moved == "features"), **unlabelled(log))
    headline = monitor.overview().keys[0].headline
    assert "too far from the reference" in headline.sentence
    assert headline.estimate < accuracies(log)[-1] - 0.02 and headline.low < 0.7


def amounts(rows, seed=0, low=50, bias=0.0):
    rng = np.random.default_rng(seed)
    prediction = rng.uniform(low, 200, rows)
    return {"y": prediction * (1 + bias + 0.1 * rng.normal(size=rows)), "prediction": prediction}


@pytest.mark.parametrize(("share", "change"), [(0, {"low": 150}), (0.02, {"bias": 0.3}), (0.5, {})])
def test_a_regressor_is_estimated(share, change):
    tables = []
    for kept in (share, 1):
        monitor = ws.Monitor(keep_labels=kept)
        monitor.set_reference(None, **amounts(5000, 9))
        monitor.run(None, **amounts(20_000, **change))
        tables.append(monitor.metrics().to_pandas())
    table = tables[0].assign(truth=tables[1].realized)
    assert table.truth.between(table.low, table.high).groupby(table.metric).mean().min() >= 0.8
    mae = table[table.metric == "mae"]
    assert (mae.estimate / mae.truth - 1).abs().mean() < 0.06


def test_a_fault_is_not_taken_to_mend_because_labels_stop():
    monitor = referenced()
    monitor.run(None, **joined(binary(3000), flipped(binary(400, 1), 0.5)))
    monitor.run(None, **unlabelled(binary(12_000, 2)))
    latest = figures(monitor).iloc[-1]
    assert latest.estimate == pytest.approx(0.5, abs=0.08) and latest.high > 0.8
