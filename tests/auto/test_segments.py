"""Errors that rise in a part of the rows."""

import json

import numpy as np
import pandas as pd
import pytest

import windshift as ws

ROWS, ONSET = 12_000, 4000
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "channel": rng.choice(["shop", "web", "app", "phone"], ROWS, p=[0.5, 0.27, 0.2, 0.03]),
        "amount": rng.uniform(0, 1000, ROWS),
        "age": np.where(rng.random(ROWS) < 0.03, np.nan, rng.normal(40, 10, ROWS)),
    }
)
Y, CHANCE = rng.integers(2, size=ROWS), rng.random(ROWS)
PHONE = X.channel == "phone"


def predictions(hurt, rate=0.7, until=ROWS):
    return Y ^ (np.where(hurt & (X.index >= ONSET) & (X.index < until), rate, 0.08) > CHANCE)


def concept(events):
    return [event for event in events if event.kind == "concept"]


def watched(prediction):
    monitor = ws.Monitor()
    events = concept(monitor.run(X, Y, prediction=prediction).events)
    return events, monitor.status()[None]


@pytest.mark.parametrize(
    ("hurt", "segment"),
    [
        (PHONE, {"channel": "phone"}),
        (X.age.isna(), {"age": None}),
        (X.amount > 970, {"amount": {"above": pytest.approx(970, abs=12)}}),
    ],
)
def test_a_small_segment_is_found_and_named(hurt, segment):
    [event], status = watched(predictions(hurt))
    assert 5 < hurt[ONSET : event.row].sum() < 45
    assert json.loads(json.dumps(event.to_dict()))["segment"] == segment == status["segment"]
    assert (event.features, status["status"]) == (list(segment), "degraded")
    assert status["current"] == pytest.approx(0.7, abs=0.15)
    assert status["segment_rows"] == pytest.approx(0.03, abs=0.012)
    assert status["segment_errors"] > 0.6


def test_it_is_refined_to_two_conditions():
    _, status = watched(predictions((X.channel == "app") & (X.amount <= 250)))
    assert status["segment"] == {"channel": "app", "amount": {"up_to": pytest.approx(250, abs=25)}}


def test_a_large_segment_is_named_while_the_error_rate_leads():
    _, status = watched(predictions(X.channel == "web", 0.9))
    assert (status["measure"], status["segment"]) == ("error rate", {"channel": "web"})


@pytest.mark.parametrize("rate", [0.25, 0.7])
def test_a_fall_everywhere_names_none(rate):
    events, status = watched(predictions(True, rate))
    assert {event.segment for event in events} == {None}
    assert (status["status"], status["segment"]) == ("degraded", None)


def test_a_segment_that_was_always_hard_is_no_event():
    assert watched(Y ^ (np.where(PHONE, 0.7, 0.08) > CHANCE))[0] == []


def test_its_recovery_closes_the_incident():
    (worse, *_, better), status = watched(predictions(PHONE, until=7000))
    assert (better.incident, better.segment) == (worse.incident, {"channel": "phone"})
    assert (better.row > 7000, status["status"], status["segment"]) == (True, "ok", None)


def test_saving_changes_nothing():
    prediction, monitor, events = predictions(PHONE, until=7000), ws.Monitor(), []
    for start in range(0, ROWS, 1500):
        part = slice(start, start + 1500)
        events += monitor.run(X[part], Y[part], prediction=prediction[part]).events
        monitor = ws.Monitor.load(monitor.to_bytes())
    assert concept(events) == watched(prediction)[0]


def test_late_labels_are_placed_by_their_own_rows():
    monitor, rows = ws.Monitor(), np.arange(ROWS)
    monitor.labels(rows, Y, rows + 300)
    result = monitor.run(X, prediction=predictions(PHONE), id=rows, time=rows)
    assert [event.segment for event in concept(result.events)] == [{"channel": "phone"}]


def test_a_segment_is_found_among_many_columns():
    wide = X.join(pd.DataFrame(np.random.default_rng(1).normal(size=(ROWS, 40))).add_prefix("x"))
    monitor = ws.Monitor()
    monitor.run(wide, Y, prediction=predictions((X.channel == "app") & (wide.x31 > 0.7)))
    named = {"channel": "app", "x31": {"above": pytest.approx(0.7, abs=0.1)}}
    assert monitor.status()[None]["segment"] == named
