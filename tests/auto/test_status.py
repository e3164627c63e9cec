"""The guarantee, and that what events say agrees with their rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import model_log

import windshift as ws
from windshift.core import archive

SPELL = st.tuples(st.integers(1, 1500), st.floats(0, 1), st.sampled_from([1, 5, 20, 100]))
HISTORIES = st.lists(SPELL, max_size=6)


def errors_of(rng, spells):
    """Each spell has a length, an error rate, and the length of the runs that its errors make."""
    runs = [(rng.random(rows) < rate).repeat(run)[:rows] for rows, rate, run in spells]
    return np.concatenate([np.zeros(0, bool), *runs])


def started(rng, wrong):
    monitor, y = ws.Monitor(), rng.random(len(wrong)) < 0.5
    monitor.set_reference(None, y, prediction=y ^ wrong)
    return monitor


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    history=HISTORIES,
    usual=st.floats(0, 0.4),
    runs=st.tuples(*[st.sampled_from([1, 5, 20, 100])] * 2),
    guarantee=st.sampled_from([(500, 0.3), (3000, 0.1)]),
    seed=st.integers(0, 1000),
)
def test_dependence_never_cancels_an_alarm(history, usual, runs, guarantee, seed):
    rng, (labels, excess) = np.random.default_rng(seed), guarantee
    reference = errors_of(rng, [(4000, usual, runs[0])])
    blocks = labels // runs[1]
    harm = rng.permutation(np.arange(blocks) < np.ceil(blocks * (reference.mean() + excess)))
    wrong = np.concatenate([errors_of(rng, history), harm.repeat(runs[1])])
    monitor, y = started(rng, reference), rng.random(len(wrong)) < 0.5
    events = monitor.run(None, y, prediction=y ^ wrong).events
    if monitor.status()[None]["status"] != "degraded":  # the runs may leave a long clean end
        closing = [event for event in events if event.kind == "concept"][-1]
        assert labels > 500 and closing.row >= len(wrong) - labels
        assert wrong[closing.row - 499 : closing.row + 1].mean() < reference.mean() + excess


@settings(max_examples=100, deadline=None, derandomize=True)
@given(history=HISTORIES.filter(len), seed=st.integers(0, 1000))
def test_an_events_direction_figures_and_rows_agree(history, seed):
    rng = np.random.default_rng(seed)
    monitor, wrong = started(rng, rng.random(2000) < 0.1), errors_of(rng, history)
    y = rng.random(len(wrong)) < 0.5
    for event in monitor.run(None, y, prediction=y ^ wrong).events:
        if event.measure == "error rate" and event.row - event.onset < 2000:
            assert event.after == pytest.approx(wrong[event.onset : event.row + 1].mean())
            if event.before is not None:
                assert (event.after > event.before) == (event.direction == "worse")
                assert (" rose " in event.summary) == (event.direction == "worse")


def test_a_model_that_is_bad_from_its_first_row_is_judged_by_its_reference():
    rng = np.random.default_rng(0)
    monitor, (y, prediction) = started(rng, rng.random(2000) < 0.1), model_log([0.35])
    (event,) = monitor.run(None, y, prediction=prediction).events
    assert event.row < 100 and event.status == "degraded"
    status = monitor.status()[None]
    assert (status["current"], status["reference"]) == pytest.approx((0.35, 0.1), abs=0.04)


def test_a_bad_first_stretch_does_not_stay_the_reference():
    y, prediction = model_log([0.45, 0.05, 0.25])
    better, worse = ws.Monitor().run(None, y, prediction=prediction).events
    assert (better.direction, better.status, worse.status) == ("better", "ok", "degraded")


def test_guessing_is_never_ok():
    monitor, (y, prediction) = ws.Monitor(), model_log([0.5])
    monitor.run(None, y, prediction=prediction)
    assert monitor.status()[None]["status"] != "ok"
    assert "guessing" in monitor.overview().verdict


@pytest.mark.parametrize("flagged", [0, 0.2])
def test_guessing_is_not_ok_for_one_class_being_common(flagged):
    rng, monitor = np.random.default_rng(0), ws.Monitor()
    monitor.run(None, rng.random(6000) < 0.05, prediction=rng.random(6000) < flagged)
    status = monitor.status()[None]
    assert status["status"] == "unknown" and "no better than guessing" in status["summary"]


@pytest.mark.parametrize("method", ["auto", "ddm"])
@pytest.mark.parametrize(
    ("usual", "later", "level"),
    [(0, 1, "unknown"), (0, 0.4, "unknown"), (0.7, 0.7, "unknown"), (0.2, 0.2, "ok")],
)
def test_a_model_that_stops_answering_is_not_ok(method, usual, later, level):
    (y, prediction), monitor = model_log([0.1]), ws.Monitor(method)
    missing = np.random.default_rng(1).random(3000) < np.repeat([usual, later], [2700, 300])
    monitor.run(None, y, prediction=np.where(missing, np.nan, prediction))
    status = monitor.status()[None]
    assert status["status"] == level
    assert ("labelled rows have no prediction" in status["summary"]) == (level != "ok")


def test_a_rare_error_that_stays_tripled_has_not_recovered():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        monitor, y = started(rng, rng.random(8000) < 0.007), rng.random(6000) < 0.5
        wrong = rng.random(6000) < np.repeat([1, 0.025], [4, 5996])
        events = monitor.run(None, y, prediction=y ^ wrong).events
        assert all(each.after < 0.025 for each in events if each.direction == "better")


def test_a_class_that_was_always_caught_badly_can_recover():
    rng, monitor = np.random.default_rng(0), ws.Monitor()
    y = rng.random(40_000) < 0.3
    caught = y & (rng.random(len(y)) < np.repeat([0.13, 0, 0.13], [10_000, 5000, 25_000]))
    monitor.set_reference(None, y[:8000], prediction=caught[:8000])
    events = monitor.run(None, y[8000:], prediction=caught[8000:]).events
    closing = [each for each in events if each.kind == "concept"][-1]
    assert closing.status == "ok" and 7000 < closing.row < 9000


def test_errors_that_follow_the_day_are_no_incident_but_a_rise_on_them_is():
    rng, time = np.random.default_rng(0), 1.7e9 + 43.2 * np.arange(48_000)
    rate = np.where(time % 86_400 < 21_600, 0.3, 0.05) + 0.15 * (np.arange(len(time)) >= 44_000)
    y = rng.random(len(time)) < 0.5
    prediction, monitor = y ^ (rng.random(len(y)) < rate), ws.Monitor()
    monitor.set_reference(None, y[:28_000], prediction=prediction[:28_000], time=time[:28_000])
    event = monitor.run(
        None, y[28_000:], prediction=prediction[28_000:], time=time[28_000:]
    ).events[0]
    assert event.direction == "worse" and 16_000 < event.row < 16_600


def test_the_signal_that_leads_an_incident_is_saved_by_its_meaning():
    rng, rows = np.random.default_rng(0), np.arange(12_000)
    y = np.append([0, 1, 2], rng.choice(3, len(rows) - 3, p=[0.49, 0.49, 0.02]))
    wrong = rng.random(len(rows)) < np.where((y == 2) & (rows > 8000), 0.9, 0.1)
    monitor = ws.Monitor()
    monitor.run(None, y, prediction=(y + wrong) % 3)
    (memory,) = archive.unpack(monitor.to_bytes()).header["streams"]["memories"]
    assert memory["history"]["lead"] == ["errors by class", 2]
    assert ws.Monitor.load(monitor.to_bytes()).status()[None]["measure"] == "recall of '2'"


@pytest.mark.parametrize(("fault", "level"), [(0.0, "ok"), (0.25, "degraded")])
def test_a_start_in_the_best_hours_is_forgiven_and_a_first_days_fault_is_not(fault, level):
    rows, monitor = np.arange(40_000), ws.Monitor()
    rng, day = np.random.default_rng(0), rows / 2000
    error_rate = 0.02 + 0.25 * (day % 1 > 0.4) + fault * (day > 0.4)
    y = rng.integers(2, size=len(rows))
    prediction = y ^ (rng.random(len(rows)) < error_rate)
    monitor.run(None, y, prediction=prediction, time=1_699_920_000 + 86_400 * day)
    assert monitor.status()[None]["status"] == level
