"""The status of methods that have none of their own, and the verdict."""

import numpy as np
import pytest
from samples import model_log

import windshift as ws


def watched(rates, spell=2000, labelled=slice(None)):
    y, predictions = model_log(rates, spell=spell)
    labels = np.full(len(y), None)
    labels[labelled] = y[labelled]
    monitor = ws.Monitor("adwin")
    return monitor, monitor.run(None, labels, prediction=predictions).events


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([0.1, 0.1], "ok"),
        ([0.1, 0.3], "degraded"),
        ([0.1, 0.5, 0.3, 0.3], "degraded"),
        ([0.1, 0.5, 0.1], "ok"),
        ([0.9], "degraded"),
    ],
)
def test_the_status_follows_the_level_of_errors(rates, expected):
    monitor, _ = watched(rates)
    status, verdict = monitor.status()[None], monitor.overview().verdict
    assert status["status"] == expected
    assert status["current"] == pytest.approx(rates[-1], abs=0.06)
    assert verdict.startswith(f"Status: {expected}")
    assert status["summary"] in verdict
    assert "own first stretch" in verdict


@pytest.mark.parametrize(
    ("labelled", "why"),
    [(slice(0), "not watched"), (slice(-20, None), "too few"), (slice(2000), "last 4,000 rows")],
)
def test_nothing_is_cleared_that_was_not_watched(labelled, why):
    monitor, _ = watched([0.1], 6000, labelled)
    verdict = monitor.overview().verdict
    assert monitor.status()[None]["status"] == "unknown"
    assert why in verdict
    assert "No drift" not in verdict


def test_a_drift_and_its_recovery_are_one_incident():
    _, (worse, better, again) = watched([0.05, 0.6, 0.05, 0.6])
    assert worse.status == "degraded"
    assert worse.incident == better.incident != again.incident


def test_an_onset_long_ago_has_its_time():
    y, predictions = model_log([0.1, 0.3], spell=40_000)
    monitor = ws.Monitor("adwin")
    monitor.run(None, y, prediction=predictions, time=3.0 * np.arange(len(y)))
    status = monitor.status()[None]
    assert status["since"] == pytest.approx(40_000, abs=100)
    assert status["since_time"] == pytest.approx(3 * status["since"])


def test_the_headline_of_a_fall_compares_the_rows_on_either_side_of_it():
    monitor, _ = watched([0.05, 0.5], spell=500)
    headline = monitor.overview().keys[0].headline
    assert monitor.status()[None]["status"] == "degraded"
    right = np.equal(*model_log([0.05, 0.5], spell=500))
    expected = right[:500].mean(), right[500:].mean()
    assert (headline.reference, headline.realized) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("rows", "said"), [(1, "latest 1 row,"), (800, "latest 800 rows,")])
def test_the_headline_does_not_compare_rows_with_themselves(rows, said):
    sentence = watched([0.1], rows)[0].overview().keys[0].headline.sentence
    assert said in sentence and "against" not in sentence
