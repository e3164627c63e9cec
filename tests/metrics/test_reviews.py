"""Requirements, expected falls and model versions, as events and statuses."""

import numpy as np
import pytest

import windshift as ws
from tests.metrics.model_logs import binary, flipped, joined, part, referenced, unlabelled


def level(monitor):
    return monitor.status()[None]["status"]


@pytest.mark.parametrize("method", ["auto", "ddm"])
@pytest.mark.parametrize("bound", ["recall>=0.92", "roc-auc>=0.97", "log-loss<=0.25"])
def test_a_breach_degrades_a_model_that_never_changed_until_it_is_mended(method, bound):
    monitor = ws.Monitor(method, require=bound)
    events = [e for e in monitor.run(None, **binary(4000)).events if bound in e.summary]
    assert [(e.status, e.direction) for e in events] == [("degraded", "worse")]
    assert level(monitor) == "degraded" and bound in monitor.status()[None]["summary"]
    assert monitor.status()[None]["incident"] == events[0].incident
    later = [e for e in monitor.run(None, **binary(4000, spread=30)).events if bound in e.summary]
    assert [(e.incident, e.direction) for e in later] == [(events[0].incident, "better")]
    assert level(monitor) == "ok"


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc-auc", "brier"])
def test_a_model_at_its_bound_keeps_to_the_false_alarm_rate(metric):
    log, sized = binary(60_000), ws.Monitor(window=60_000, metric=metric)
    sized.run(None, **log)
    bound = f"{metric}{'<=' if metric == 'brier' else '>='}{sized.metrics()['realized'][0]}"
    assert not ws.Monitor(require=bound).run(None, **log).events


def test_a_requirement_that_cannot_be_checked_is_not_passed():
    monitor = ws.Monitor(require="precision>=0.5")
    monitor.run(None, **binary(4000, centre=-3) | {"prediction": np.zeros(4000, int)})
    assert level(monitor) == "unknown" and "undefined" in monitor.status()[None]["summary"]


def test_labels_that_come_first_for_one_class_breach_nothing():
    log, ids, monitor = binary(12_000), np.arange(12_000), referenced(require="precision>=0.75")
    monitor.labels(ids, log["y"], ids + 3000 * log["y"])
    events = monitor.run(None, **unlabelled(log), id=ids, time=ids).events
    assert not [each for each in events if "requirement" in each.summary]


def test_requirements_may_change_on_a_saved_state():
    monitor = ws.Monitor()
    monitor.run(None, **binary(3000))
    monitor = ws.Monitor.load(monitor.to_bytes())
    monitor.reconfigure(require="accuracy>=0.95")
    monitor.run(None, **binary(200, 1))
    assert level(monitor) == "degraded"
    monitor.reconfigure(require=[])
    assert level(monitor) == "ok"


def test_no_fall_is_expected_of_rows_like_the_reference():
    assert not referenced().run(None, **unlabelled(binary(100_000))).events


@pytest.mark.parametrize("is_real", [True, False])
def test_labels_confirm_or_clear_an_expected_fall_in_its_incident(is_real):
    log, monitor = joined(binary(2000), binary(2000, 1, spread=0.7)), referenced()
    if not is_real:
        log["y"][2000:] = flipped({"y": log["prediction"][2000:]}, 0.17)["y"]
    events = monitor.run(None, **unlabelled(log), id=np.arange(4000)).events
    (expected,) = [each for each in events if each.kind == "estimate"]
    assert abs(expected.onset - 2000) < 60 and expected.row < 3000
    assert expected.after == pytest.approx(0.37, abs=0.04) and expected.status == "unknown"
    later = monitor.labels(np.arange(4000), log["y"])
    assert later[0].incident == expected.incident
    told = (later[0].kind, later[0].direction)
    assert told == (("concept", "worse") if is_real else ("estimate", "better"))
    if is_real:
        assert level(monitor) == "degraded"
        assert monitor.status()[None]["incident"] == expected.incident


def test_old_labels_that_end_an_incident_do_not_clear_a_newer_fall():
    hard, usual = (binary(2000, 1, spread=spread) for spread in (0.7, 2.5))
    log, ids, monitor = joined(hard, usual, hard, hard), np.arange(8000), referenced()
    monitor.run(None, **unlabelled(part(log, ids[:6000])), id=ids[:6000])
    monitor.labels(ids[:4000], log["y"][:4000])
    monitor.run(None, **unlabelled(part(log, ids[6000:])), id=ids[6000:])
    assert level(monitor) != "ok" and "expected" in monitor.status()[None]["summary"]


def test_a_worse_version_is_named_and_withdrawing_it_ends_the_incident():
    good = binary(3000, spread=50)
    log = joined(good, flipped(good, 0.2), good) | {
        "model_version": np.repeat(["a", "b", "a"], 3000)
    }
    monitor = ws.Monitor()
    events = monitor.run(None, **part(log, slice(6000))).events
    assert "version 'b'" in events[0].summary and "under 'a'" in events[0].summary
    assert len({each.incident for each in events}) == 1 and level(monitor) == "degraded"
    monitor.run(None, **part(log, slice(6000, None)))
    assert level(monitor) == "ok"


def test_a_worse_version_is_found_on_a_small_share_of_the_rows():
    log, is_new = binary(12_000), (np.arange(12_000) % 20 == 0) & (np.arange(12_000) > 2000)
    log["y"] = np.where(is_new, flipped(log, 0.4)["y"], log["y"])
    monitor = ws.Monitor()
    events = monitor.run(None, **log, model_version=1 + is_new).events
    assert "version '2'" in events[0].summary and level(monitor) == "degraded"


def test_an_equal_version_is_no_event_but_is_compared():
    monitor = ws.Monitor()
    assert not monitor.run(None, **binary(20_000), model_version=np.arange(20_000) // 5000).events
    assert any("version '3'" in note and "under '2'" in note for note in monitor.overview().notes)


def test_a_broken_canary_with_few_rows_is_found_and_stays_so():
    log, canary = binary(16_000), np.random.default_rng(1).random(16_000) < 0.004
    canary[:2000] = False
    log["y"], monitor = np.where(canary, 1 - log["prediction"], log["y"]), ws.Monitor()
    events = monitor.run(None, **log, model_version=np.where(canary, "new", "old")).events
    assert [(each.status, "'new'" in each.summary) for each in events] == [("degraded", True)]
    assert level(monitor) == "degraded"
