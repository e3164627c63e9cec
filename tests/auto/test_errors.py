"""The default method on a deployed model's log, and its statistics against plain references."""

import numpy as np
import pytest
from samples import model_log

import windshift as ws
from windshift.auto.budget import ALLOWANCE
from windshift.auto.method import Auto


def watch(y, prediction, score=None, **settings):
    return ws.Monitor(**settings).run(None, y, prediction=prediction, score=score).events


def watch_late(y, prediction, delays):
    rows, monitor = np.arange(len(y)), ws.Monitor()
    monitor.labels(rows, y, rows + delays)
    return monitor.run(None, prediction=prediction, id=rows, time=rows).events


def story(events):
    return [(event.kind, event.direction) for event in events]


BAD_SPELL = [("concept", "worse"), ("concept", "better")]


@pytest.mark.parametrize(("bad", "longest_mean"), [(0.5, 28), (0.2, 290)])
def test_alternating_spells_are_one_prompt_event_each(bad, longest_mean):
    events = watch(*model_log([0.1, bad] * 30 + [0.1], spell=5000, seed=1))
    assert story(events) == BAD_SPELL * 30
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


def test_lost_recall_does_not_come_up_again_as_fewer_predictions():
    rng = np.random.default_rng(0)
    fraud = rng.random(1_000_000) < 0.02
    caught = fraud & (rng.random(len(fraud)) < np.repeat([0.8, 0.3] * 25, 20_000))
    kinds = [event.kind for event in watch(fraud, caught)]
    assert 49 <= kinds.count("concept") <= 52
    assert kinds.count("input") <= 2


def test_a_slow_slide_is_nearly_always_one_event():
    rates = [0.1] * 100 + list(np.linspace(0.1, 0.5, 50)) + [0.5] * 100
    stories = [story(watch(*model_log(rates, spell=100, seed=seed))) for seed in range(20)]
    assert stories.count(BAD_SPELL[:1]) >= 16


def test_a_partial_recovery_is_no_relapse():
    for seed in range(8):
        assert story(watch(*model_log([0.1, 0.5, 0.2], spell=5000, seed=seed))) == BAD_SPELL


def test_a_second_fall_is_a_second_event():
    assert story(watch(*model_log([0.1, 0.3, 0.7], spell=5000))) == [("concept", "worse")] * 2


def test_soft_scores_and_their_errors_are_one_event():
    y, prediction = model_log([0.05, 0.4, 0.05])
    score = np.repeat([0.95, 0.6, 0.95], 3000) + np.random.default_rng(0).uniform(0, 0.04, 9000)
    assert story(watch(y, prediction, score)) == BAD_SPELL
    assert story(watch(None, prediction, score)) == [("input", "changed")] * 2


def test_a_changed_class_share_is_no_concept_event():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < np.repeat([0.1, 0.6], 10_000)
    wrong = rng.random(20_000) < np.where(y, 0.4, 0.02)
    assert story(watch(y, y ^ wrong)) == [("input", "changed")]


def test_a_class_that_the_model_never_predicts_counts_only_if_it_is_new():
    y, prediction = model_log([0.1], spell=20_000)
    stranger = np.random.default_rng(1).random(20_000) < 0.05
    assert watch(np.where(stranger, 2, y), prediction) == []
    late = np.arange(20_000) >= 10_000
    assert watch(np.where(late, np.where(stranger, 2, y), np.nan), prediction) == []
    (event,) = watch(np.where(stranger & late, 2, y), prediction)
    assert "the class '2' appeared" in event.summary
    assert 10_000 <= event.onset <= event.row < 10_300


def test_scattered_late_labels_give_one_event_a_spell():
    y, prediction = model_log([0.1, 0.5, 0.1], spell=10_000)
    events = watch_late(y, prediction, np.random.default_rng(0).exponential(1000, len(y)))
    assert story(events) == BAD_SPELL
    assert [event.onset for event in events] == pytest.approx([10_000, 20_000], abs=100)


@pytest.mark.parametrize("waits", [(20, 4000), (4000, 20)])
def test_one_class_being_labelled_sooner_is_no_event(waits):
    rng = np.random.default_rng(0)
    y = (rng.random(30_000) < 0.1).astype(int)
    wrong = rng.random(30_000) < np.where(y, 0.4, 0.01)
    assert watch_late(y, y ^ wrong, np.take(waits, y)) == []


def test_repeated_rows_are_no_event():
    y, prediction = model_log([0.1], spell=5000)
    assert watch(y.repeat(20), prediction.repeat(20)) == []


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
