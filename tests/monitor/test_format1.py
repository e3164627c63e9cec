"""States that release 0.1 wrote."""

import shutil

import numpy as np
import pytest
from commands import invoke
from monitor.format1 import flawless, runs, spells

import windshift as ws


@pytest.mark.parametrize(("method", "learner"), runs.METHODS.items())
def test_a_detector_or_window_method_carries_on_exactly(method, learner):
    monitor, unbroken = (
        ws.Monitor.load(runs.FOLDER / f"{method}.state"),
        ws.Monitor(method, learner),
    )
    runs.feed(unbroken, 0, runs.SAVED_AT)
    found, expected = (runs.feed(each, runs.SAVED_AT) for each in (monitor, unbroken))
    assert list(found.predictions) == list(expected.predictions)
    assert [each.id for each in found.events] == [each.id for each in expected.events]
    assert monitor.totals() == unbroken.totals()
    assert monitor.status()[None]["status"] == unbroken.status()[None]["status"]


def test_a_keyed_log_keeps_its_waiting_rows_and_its_bad_spell():
    monitor = ws.Monitor.load(ws.Monitor.load(runs.FOLDER / "log.state").to_bytes())
    assert {key: each["status"] for key, each in monitor.status().items()} == {
        0: "ok",
        1: "degraded",
    }
    assert [(event.key, event.kind) for event in monitor.overview().events] == [(1, "concept")]
    late = monitor.overview().late_labels
    assert (late["rows_waiting"], late["not_yet_due"], late["unknown"]) == (102, 102, 500)
    monitor.labels(runs.ROWS[9500:], runs.LABELS[9500:], runs.ROWS[9500:] + 101)
    assert runs.feed_log(monitor, runs.LOG_SAVED_AT).events + monitor.settle() == []
    assert monitor.totals().labels == len(runs.ROWS)
    assert monitor.totals().errors == np.sum(runs.LABELS != runs.PREDICTIONS)
    assert monitor.status()[1]["status"] == "degraded"
    assert monitor.status()[1]["reference"] == pytest.approx(0.05, abs=0.02)


def test_the_default_learner_keeps_what_it_learned():
    monitor, rows = ws.Monitor.load(runs.FOLDER / "learner.state"), np.arange(1400, 3000)
    assert [(key.key, key.rows) for key in monitor.overview().keys] == [(0, 700), (1, 700)]
    result = monitor.run(runs.X[1400:], id=rows, time=rows, key=rows % 2)
    assert np.mean(result.predictions[:20] == runs.Y[1400:1420]) >= 0.8
    assert {event.key for event in result.events if event.kind == "concept"} == {0, 1}
    monitor.settle()
    assert monitor.totals().labels == len(runs.Y)


def test_watch_reads_on_from_its_position(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(runs.FOLDER / "watch.state", tmp_path)
    runs.write_csv(tmp_path / "log.csv", 4500)
    invoke(*runs.WATCH)
    status = ws.Monitor.load("watch.state").status()[None]
    assert (status["rows"], status["status"]) == (4500, "degraded")


def test_a_detector_saved_by_itself_opens():
    detector, unbroken = ws.detectors.ADWIN.load(runs.FOLDER / "adwin.state"), ws.detectors.ADWIN()
    unbroken.scan(runs.LABELS[:2000])
    assert list(detector.scan([1] * 200)) == list(unbroken.scan([1] * 200))


def test_known_spells_are_no_news_and_a_learner_that_has_not_recovered_is_degraded():
    monitor = ws.Monitor.load(runs.FOLDER / "spells.state")
    assert spells.feed(monitor, spells.SAVED_AT) == []
    assert [each["status"] for each in monitor.status().values()] == ["ok", "degraded"]


def test_an_incident_of_a_model_that_had_made_no_error_can_end():
    monitor, y = ws.Monitor.load(flawless.PATH), flawless.Y
    monitor.run(None, y[:200], prediction=1 - y[:200])
    assert monitor.status()[None]["status"] == "degraded"
    monitor.run(None, y, prediction=y)
    assert monitor.status()[None]["status"] == "ok"
