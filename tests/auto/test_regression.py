"""A regressor's bias, spread and large errors, through `auto`."""

import numpy as np
import pytest
from scipy.signal import lfilter

import windshift as ws
from windshift.auto.method import Auto

ROWS, START = 6000, 3000


def sales(rows=ROWS, seed=0):
    """Forecasts, and errors that grow with them."""
    rng = np.random.default_rng(seed)
    forecasts = rng.gamma(4, 25, rows)
    return forecasts, rng.logistic(0, forecasts / 20)


def faulty(change, stop=ROWS):
    forecasts, errors = sales()
    errors[START:stop] = change(errors)[START:stop]
    return forecasts, forecasts + errors


def too_low(errors):
    return errors + errors.std()


def referenced(**settings):
    monitor, (forecasts, errors) = ws.Monitor(**settings), sales(2500, seed=1)
    monitor.set_reference(None, forecasts + errors, prediction=forecasts)
    return monitor


def concept(events):
    return [event for event in events if event.kind == "concept"]


@pytest.mark.parametrize("start", [ws.Monitor, referenced])
@pytest.mark.parametrize(
    ("change", "words", "labels"),
    [
        (too_low, "The model under-predicts", 45),
        (lambda errors: errors - errors.std(), "The model over-predicts", 45),
        (lambda errors: 2 * errors, "The mean absolute error rose", 60),
    ],
)
def test_a_fault_is_found_soon_and_told_as_the_rows_show_it(start, change, words, labels):
    (forecasts, y), monitor = faulty(change), start()
    first = concept(monitor.run(None, y, prediction=forecasts).events)[0]
    assert START <= first.row < START + labels
    assert abs(first.onset - START) < 30
    assert first.summary.startswith(words)
    assert (first.measure, first.status) == ("mean absolute error", "degraded")
    sizes = np.abs(forecasts - y)
    assert first.after == pytest.approx(sizes[first.onset : first.row + 1].mean())
    assert first.before == pytest.approx(sizes[:START].mean(), rel=0.1)
    status = monitor.status()[None]
    assert status["status"] == "degraded"
    assert status["current"] == pytest.approx(sizes[-status["labels"] :].mean())


@pytest.mark.parametrize(
    ("change", "start"),
    [(too_low, 40), (lambda errors: 4 * errors, 30), (lambda errors: 2 * errors, 90)],
)
def test_a_fault_among_the_first_labels_does_not_become_the_reference(change, start):
    (forecasts, errors), monitor = sales(), ws.Monitor()
    errors[start:START] = change(errors)[start:START]
    y = forecasts + errors
    first = concept(monitor.run(None, y[:START], prediction=forecasts[:START]).events)[0]
    assert abs(first.onset - start) < 25
    assert first.before == pytest.approx(np.abs(errors[: first.onset]).mean())
    assert monitor.status()[None]["status"] == "degraded"
    monitor.run(None, y[START:], prediction=forecasts[START:])
    assert monitor.status()[None]["status"] == "ok"


def test_a_spread_that_grows_by_half_after_100_labels_is_seldom_missed():
    degraded = 0
    for seed in range(100):
        rng, monitor = np.random.default_rng(seed), ws.Monitor()
        forecasts, scale = rng.uniform(50, 150, 2500), np.where(np.arange(2500) < 100, 4, 6)
        monitor.run(None, rng.normal(forecasts, scale), prediction=forecasts)
        degraded += monitor.status()[None]["status"] == "degraded"
    assert degraded >= 75


@pytest.mark.parametrize("change", [too_low, lambda errors: 4 * errors])
def test_a_bad_start_that_mends_is_no_harm(change):
    forecasts, errors = sales()
    errors[:40] = change(errors)[:40]
    events = concept(ws.Monitor().run(None, forecasts + errors, prediction=forecasts).events)
    assert "degraded" not in {event.status for event in events}


def test_a_small_lasting_bias_keeps_its_key_degraded():
    (forecasts, y), monitor = faulty(lambda errors: errors + errors.std() / 4), referenced()
    events = concept(monitor.run(None, y, prediction=forecasts).events)
    assert {event.status for event in events} == {"degraded"}
    assert "the model under-predicts" in monitor.status()[None]["summary"]


def test_a_mended_model_recovers_in_the_same_incident():
    (forecasts, y), monitor = faulty(too_low, stop=START + 500), referenced()
    first, *_, last = concept(monitor.run(None, y, prediction=forecasts).events)
    assert (last.direction, last.status, last.incident) == ("better", "ok", first.incident)
    assert last.after < last.before
    assert monitor.status()[None]["status"] == "ok"


def test_false_alarms_are_within_the_rate():
    forecasts, errors = sales(300_000)
    result = referenced(false_alarm_every=20_000).run(
        None, forecasts + errors, prediction=forecasts
    )
    assert sum(event.direction != "better" for event in result.events) <= 15


def test_errors_that_follow_each_other_are_allowed_for():
    forecasts = sales(100_000)[0]
    errors = lfilter([1], [1, -0.8], np.random.default_rng(1).normal(size=len(forecasts)))
    errors[-1000:] += 3 * errors.std()
    events = concept(ws.Monitor().run(None, forecasts + errors, prediction=forecasts).events)
    assert events and events[0].row >= len(errors) - 1000


def test_a_reference_that_starts_on_a_quiet_night_is_taken_whole():
    (forecasts, errors), rows = sales(80_000), np.arange(80_000)
    errors *= 1.05 - np.cos(2 * np.pi * rows / 8640)
    errors[78_000:] += 3 * errors.std()
    columns = {"y": forecasts + errors, "prediction": forecasts, "time": 1.7e9 + 10 * rows}
    monitor = ws.Monitor()
    monitor.set_reference(None, **{role: each[:60_000] for role, each in columns.items()})
    result = monitor.run(None, **{role: each[60_000:] for role, each in columns.items()})
    assert 18_000 <= concept(result.events)[0].row < 18_100
    assert monitor.status()[None]["reference"] == pytest.approx(np.abs(errors[:60_000]).mean())


@pytest.mark.parametrize(
    ("scale", "level"),
    [
        (lambda rows: 1.05 - np.cos(2 * np.pi * rows / 8640), "ok"),
        (lambda rows: np.where(rows < 5000, 1, 3), "degraded"),
    ],
)
def test_a_daily_wave_comes_to_be_accepted_and_a_first_days_fault_does_not(scale, level):
    (forecasts, errors), rows, monitor = sales(80_000), np.arange(80_000), ws.Monitor()
    monitor.run(
        None, forecasts + errors * scale(rows), prediction=forecasts, time=1.7e9 + 10 * rows
    )
    assert monitor.status()[None]["status"] == level


def test_larger_amounts_are_an_input_shift_and_no_harm():
    forecasts, errors = sales(20_000)
    chosen = forecasts > 110
    result = referenced().run(None, (forecasts + errors)[chosen], prediction=forecasts[chosen])
    assert "for predictions of this size" in result.overview().verdict
    assert not concept(result.events)
    assert "prediction" in result.events[0].summary


def test_shedding_a_bias_is_no_harm():
    (forecasts, errors), monitor = sales(), ws.Monitor()
    labels = forecasts + errors
    monitor.set_reference(None, (labels + forecasts / 10)[:START], prediction=forecasts[:START])
    assert not concept(monitor.run(None, labels[START:], prediction=forecasts[START:]).events)
    assert monitor.status()[None]["status"] == "ok"


@pytest.mark.parametrize("share", [0.005, 0.05])
def test_a_few_wild_errors_are_never_called_ok(share):
    wild = np.random.default_rng(2).random(ROWS) < share
    (forecasts, y), monitor = faulty(lambda errors: errors + 1e4 * wild), referenced()
    monitor.run(None, y, prediction=forecasts)
    assert monitor.status()[None]["status"] != "ok"


def test_a_model_that_never_worked_is_not_called_ok():
    monitor = ws.Monitor()
    monitor.run(None, sales()[0], prediction=sales(seed=1)[0])
    assert "no better than always predicting one amount" in monitor.status()[None]["summary"]


def test_a_model_that_is_stuck_is_not_ok_for_most_labels_being_zero():
    forecasts, monitor = sales()[0], ws.Monitor(task="regression")
    y = forecasts * 10 * (np.random.default_rng(1).random(ROWS) < 0.1)
    monitor.set_reference(None, y[:START], prediction=forecasts[:START])
    monitor.run(None, y[START:], prediction=np.zeros(ROWS - START))
    assert "always predicts one amount" in monitor.status()[None]["summary"]
    assert monitor.status()[None]["status"] == "unknown"


def test_a_model_that_was_exact_is_found_out():
    forecasts, y = faulty(lambda errors: errors)
    y[:START] = forecasts[:START]
    assert START <= concept(ws.Monitor().run(None, y, prediction=forecasts).events)[0].row < 3020


def test_rows_batches_and_resumed_runs_agree():
    forecasts, y = faulty(too_low, stop=START + 500)
    X, times = sales(seed=3)[0][:, None], np.arange(ROWS) * 3600 + 1_700_000_000
    whole = ws.Monitor()
    expected = whole.run(X, y, prediction=forecasts, time=times).events
    assert len(concept(expected)) >= 2
    single, events = ws.Monitor(), []
    for x, label, forecast, time in zip(X, y, forecasts, times, strict=True):
        step = single.update(x, label, prediction=forecast, time=time)
        assert step.prediction == forecast
        events += step.events
    assert events == expected
    resumed, events = ws.Monitor(), []
    for rows in np.split(np.arange(ROWS), [1, 50, 700, 3005, 3300]):
        events += resumed.run(X[rows], y[rows], prediction=forecasts[rows], time=times[rows]).events
        resumed = ws.Monitor.load(resumed.to_bytes())
    assert events == expected
    assert resumed.status() == single.status() == whole.status()


def test_an_incident_outlasts_the_evidence(monkeypatch):
    (forecasts, y), monitor = faulty(too_low, stop=START + 500), referenced()
    monitor.run(None, y[:3400], prediction=forecasts[:3400])
    saved = monitor.to_bytes()
    monkeypatch.setattr(Auto, "version", Auto.version + 1)
    later = ws.Monitor.load(saved)
    assert later.status() == monitor.status()
    later.run(None, y[3400:], prediction=forecasts[3400:])
    assert later.status()[None]["status"] == "ok"


def test_late_labels_show_the_fault_at_its_own_rows():
    (forecasts, y), monitor, rows = faulty(too_low), referenced(), np.arange(ROWS)
    monitor.labels(rows, y, rows + 300.5)
    first = concept(monitor.run(None, prediction=forecasts, id=rows, time=rows).events)[0]
    assert START + 300 <= first.row < START + 335
    assert abs(first.onset - START) < 30


def test_only_the_faulty_key_is_degraded():
    (forecasts, y), (others, errors), monitor = faulty(too_low), sales(seed=4), referenced()
    columns = {
        "y": np.append(y, others + errors),
        "prediction": np.append(forecasts, others),
        "key": np.repeat(["north", "south"], ROWS),
    }
    order = np.argsort(np.tile(np.arange(ROWS), 2), kind="stable")
    monitor.run(None, **{role: values[order] for role, values in columns.items()})
    levels = {key: status["status"] for key, status in monitor.status().items()}
    assert levels == {"north": "degraded", "south": "ok"}


def test_a_budget_of_labels_is_enough():
    (forecasts, y), monitor = faulty(too_low), referenced(label_budget=0.05)
    result = monitor.run(None, y, prediction=forecasts)
    assert result.label_used.mean() < 0.1
    assert START <= concept(result.events)[0].row < START + 400
