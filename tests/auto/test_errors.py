"""The default method on a deployed model's log."""

from itertools import groupby

import numpy as np
import pytest
from samples import model_log
from scipy.signal import lfilter

import windshift as ws
from benchmarks.harms import HARMS
from windshift.auto.budget import ALLOWANCE
from windshift.auto.method import Auto


def watch(y, prediction, score=None, **settings):
    return ws.Monitor(**settings).run(None, y, prediction=prediction, score=score).events


def watch_late(y, prediction, delays):
    rows, monitor = np.arange(len(y)), ws.Monitor()
    monitor.labels(rows, y, rows + delays)
    return monitor.run(None, prediction=prediction, id=rows, time=rows).events


def story(events):
    """Each change of status, and the first word of it."""
    concept = [event for event in events if event.kind == "concept"]
    return [next(same).direction for _, same in groupby(concept, lambda event: event.direction)]


def firsts(events):
    return [next(same) for _, same in groupby(events, lambda event: event.direction)]


BAD_SPELL = ["worse", "better"]


@pytest.mark.parametrize(("bad", "longest_mean"), [(0.5, 29), (0.2, 290)])
def test_alternating_spells_are_one_prompt_incident_each(bad, longest_mean):
    events = watch(*model_log([0.1, bad] * 30 + [0.1], spell=5000, seed=1))
    events = [event for event in events if event.kind == "concept" and event.row < 302_000]
    assert story(events) == BAD_SPELL * 30
    assert len({event.incident for event in events}) == sum(e.status == "ok" for e in events) == 30
    events = firsts(events)
    assert [event.row // 5000 for event in events] == list(range(1, 61))
    assert np.mean([event.row % 5000 for event in events[::2]]) <= longest_mean
    onsets = np.array([event.onset for event in events]) - 5000 * np.arange(1, 61)
    assert np.median(abs(onsets)) < longest_mean / 5


@pytest.mark.parametrize("share", [1.0, 0.1])
def test_the_false_alarm_rate_is_by_the_row(share):
    events = watch(*model_log([0.1], spell=600_000), false_alarm_every=10_000, keep_labels=share)
    assert 15 <= len(events) <= 60


def test_a_rare_class_is_named_with_its_recall():
    rng = np.random.default_rng(0)
    fraud = rng.random(30_000) < 0.02
    wrong = rng.random(30_000) < np.where(fraud, np.repeat([0.2, 0.2, 0.7], 10_000), 0.01)
    (event,) = watch(*(np.where(each, "fraud", "ok") for each in (fraud, fraud ^ wrong)))
    assert event.summary.startswith(f"Recall of 'fraud' fell from {event.before:.0%} to ")
    assert (event.before, event.after) == pytest.approx((0.8, 0.3), abs=0.2)
    assert 20_000 < event.row < 22_000
    assert event.shifts[0].bins[0] == "fraud"


def test_lost_recall_and_fewer_predictions_are_one_incident():
    rng = np.random.default_rng(0)
    fraud = rng.random(1_000_000) < 0.02
    caught = fraud & (rng.random(len(fraud)) < np.repeat([0.8, 0.3] * 25, 20_000))
    events = watch(fraud, caught)
    assert 49 <= len(story(events)) <= 51  # the rate allows two false events
    assert len({event.incident for event in events}) <= 28


def test_a_slow_climb_is_reported_as_it_goes():
    rates = [0.1] * 30 + list(np.linspace(0.1, 0.55, 200)) + [0.55] * 20
    for seed in range(8):
        events = watch(*model_log(rates, spell=100, seed=seed))
        assert story(events) == ["worse"] and len({event.incident for event in events}) == 1
        assert events[0].after < 0.3 and events[-1].after > 0.4


def test_a_partial_recovery_leaves_the_incident_open():
    for seed in range(8):
        events = watch(*model_log([0.1, 0.5, 0.25], spell=5000, seed=seed))
        assert story(events)[:2] == BAD_SPELL
        assert {event.status for event in events} == {"degraded"}


def test_a_second_fall_is_a_second_event():
    for seed in range(8):
        events = watch(*model_log([0.1, 0.2, 0.5], spell=2000, seed=seed))
        assert [event.row // 2000 for event in events] == [1, 2]


def test_soft_scores_and_their_errors_are_one_incident():
    y, prediction = model_log([0.05, 0.4])
    score = np.repeat([0.95, 0.6], 3000) + np.random.default_rng(0).uniform(0, 0.04, 6000)
    events = watch(y, prediction, score)
    assert story(events) == ["worse"] and len({event.incident for event in events}) == 1
    assert [event.kind for event in watch(None, prediction, score)] == ["input"]


def test_a_changed_class_share_that_does_no_harm_is_an_input_event():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < np.repeat([0.3, 0.6], 10_000)
    (event,) = watch(y, y ^ (rng.random(20_000) < 0.1))
    assert (event.kind, event.status) == ("input", "ok")


@pytest.mark.parametrize("name", HARMS)
def test_each_kind_of_harm_leaves_the_model_degraded(name):
    for seed in range(5):
        y, prediction, score = HARMS[name](np.random.default_rng(seed))
        monitor = ws.Monitor()
        events = monitor.run(None, y, prediction=prediction, score=score).events
        assert story(events) == ["worse"]
        assert monitor.status()[None]["status"] == "degraded"


@pytest.mark.parametrize("classes", [3, 30, 1000])
def test_many_classes_keep_to_the_rate(classes):
    events = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        y = rng.integers(classes, size=10_000)
        wrong = rng.random(len(y)) < rng.uniform(0.05, 0.5, classes)[y]
        events += watch(y, (y + wrong) % classes, false_alarm_every=10_000)
    assert len(events) <= 60


def test_a_class_that_the_model_never_predicts_counts_only_if_it_is_new():
    y, prediction = model_log([0.1], spell=20_000)
    stranger = np.random.default_rng(1).random(20_000) < 0.05
    assert watch(np.where(stranger, 2, y), prediction) == []
    late = np.arange(20_000) >= 10_000
    assert watch(np.where(late, np.where(stranger, 2, y), np.nan), prediction) == []
    event, *_ = watch(np.where(stranger & late, 2, y), prediction)
    assert "The class '2' appeared" in event.summary and event.status == "degraded"
    assert 10_000 <= event.onset <= event.row < 10_300


def test_a_new_class_is_not_said_to_have_had_a_reference():
    monitor, is_new = ws.Monitor(), np.arange(4000) % 20 + np.arange(4000) // 3000 > 19
    y, prediction = model_log([0.1], spell=4000)
    monitor.run(None, np.where(is_new, 2, y), prediction=prediction)
    summary = monitor.status()[None]["summary"]
    assert summary.startswith("Recall of '2' is 0.0%") and "against an expected" in summary


def test_scattered_late_labels_give_one_incident_a_spell():
    y, prediction = model_log([0.1, 0.5, 0.1], spell=10_000)
    events = watch_late(y, prediction, np.random.default_rng(0).exponential(1000, len(y)))
    assert story(events) == BAD_SPELL
    assert [event.onset for event in firsts(events)] == pytest.approx([10_000, 20_000], abs=100)


@pytest.mark.parametrize("waits", [(20, 4000), (4000, 20)])
def test_one_class_being_labelled_sooner_is_no_event(waits):
    rng = np.random.default_rng(0)
    y = (rng.random(30_000) < 0.1).astype(int)
    wrong = rng.random(30_000) < np.where(y, 0.4, 0.01)
    assert watch_late(y, y ^ wrong, np.take(waits, y)) == []


@pytest.mark.parametrize("waits", [(20, 3000), (3000, 20)])
@pytest.mark.parametrize(("rate", "verdict"), [(0.1, "ok"), (0.4, "degraded")])
def test_errors_being_labelled_sooner_or_later_do_not_bias_the_figures(waits, rate, verdict):
    y, prediction = model_log([0.1, 0.1, rate], spell=12_000)
    monitor, rows = ws.Monitor(), np.arange(24_000)
    monitor.set_reference(None, y[:12_000], prediction=prediction[:12_000])
    y, prediction = y[12_000:], prediction[12_000:]
    monitor.labels(rows, y, rows + np.take(waits, 1 * (y != prediction)))
    monitor.run(None, prediction=prediction, id=rows, time=rows)
    status = monitor.status()[None]
    assert status["status"] == verdict
    assert status["current"] == pytest.approx(rate, abs=0.05)
    accuracy = monitor.metrics().to_pandas().query("metric == 'accuracy'")
    assert accuracy["estimate"].iloc[-1] == pytest.approx(1 - rate, abs=0.1)


def test_repeated_rows_open_only_the_incidents_that_the_guarantee_demands():
    y, prediction = model_log([0.1], spell=5000)
    falls = [e for e in watch(y.repeat(20), prediction.repeat(20)) if e.direction == "worse"]
    assert len(falls) <= 4 and all(event.row - event.onset >= 100 for event in falls)


def test_a_season_that_vanishes_leaves_no_negative_reference():
    rng, rows, monitor = np.random.default_rng(0), np.arange(2000), ws.Monitor()
    y = rng.integers(2, size=len(rows))
    wrong = rng.random(len(rows)) < np.where(rows % 48 < 12, 0.5, 0.02) * (rows < 900)
    monitor.run(None, y, prediction=y ^ wrong, time=1.7e9 + 1800.0 * rows)
    [stream] = monitor._parts.router.started
    assert stream.watcher.performance.reference.min() >= 0


def test_habitual_bursts_stop_being_events():
    events = watch(*model_log(([0.05] * 24 + [0.9]) * 200, spell=20))
    assert 2 <= len(events) <= 20


def test_one_error_after_a_long_silence_is_no_event():
    y, prediction = model_log([0.05], spell=100_000)
    prediction[-1] = 1 - y[-1]
    shown = np.where((np.arange(len(y)) + 1) % len(y) < 1000, y, np.nan)
    events = watch(shown, prediction, false_alarm_every=20_000)
    assert len(y) - 1 not in [event.row for event in events]


def test_a_perfect_model_is_no_event_however_long():
    assert watch(*model_log([0.0], spell=200_000), false_alarm_every=100_000) == []


@pytest.mark.parametrize("error_rates", [[0.1], [0.1, 0.9, 0.1, 0.6], [1.0]])
def test_the_budget_holds_at_every_row(error_rates):
    y, prediction = model_log(error_rates, spell=10_000)
    asked = ws.Monitor(label_budget=0.02).run(None, y, prediction=prediction).wants_label.cumsum()
    assert (asked <= 0.02 * np.arange(1, len(y) + 1) + ALLOWANCE).all()
    assert asked[-1] > 0.01 * len(y)


@pytest.mark.parametrize("name", ["false_alarm_every", "label_budget"])
@pytest.mark.parametrize("value", [0, -1, 2, float("nan"), float("inf"), "many"])
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(ws.InputError, match=name):
        Auto(**{name: value})


def test_an_error_is_followed_up_though_the_first_label_was_wrong():
    wrong = np.arange(6000) >= 5000
    wrong[0] = True
    y = np.arange(6000) % 2
    asked = ws.Monitor(label_budget=0.05).run(None, y, prediction=y ^ wrong).wants_label
    first = 5000 + asked[5000:].argmax()
    assert asked[first : first + 3].all()


def test_a_class_whose_errors_come_in_runs_is_mostly_quiet():
    rng = np.random.default_rng(1)
    side = lfilter([1], [1, -0.9], rng.normal(size=50_000)) > 0
    y = side ^ (rng.random(len(side)) < 0.1)
    assert len(ws.Monitor().run(None, y, prediction=side).events) <= 10


def test_each_bad_spell_of_a_rare_class_is_found():
    rng, bad = np.random.default_rng(0), np.arange(100_000) // 5000 % 2 == 1
    y = rng.random(len(bad)) < 0.02
    wrong = rng.random(len(bad)) < np.where(y, np.where(bad, 0.7, 0.2), 0.01)
    events = ws.Monitor().run(None, y, prediction=y ^ wrong).events
    assert len({e.row // 5000 for e in events if e.direction == "worse" and bad[e.row]}) >= 9
