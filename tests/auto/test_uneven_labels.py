"""Labels that come at different speeds: at a stream's start, at its end, and in batches."""

import numpy as np
import pytest

import windshift as ws
from benchmarks.uneven_labels import SLOW

ROWS = np.arange(14_000)
WAITS = {
    "fixed": 1000,
    "scattered": np.random.default_rng(9).exponential(1000, len(ROWS)),
    "in batches": 1000.5 - ROWS % 1000,
}


def outcomes(rng, harmed):
    y = rng.random(len(harmed)) < 0.25
    return y, rng.random(len(y)) < np.where(y, np.where(harmed, 0.8, 0.25), 0.05)


def watched(slow, waits, has_reference, harmed):
    """The concept events, and the status once every label is in."""
    rng, monitor = np.random.default_rng(0), ws.Monitor()
    if has_reference:
        y, wrong = outcomes(rng, np.zeros(4000, bool))
        monitor.set_reference(None, y, prediction=y ^ wrong)
    y, wrong = outcomes(rng, harmed)
    monitor.labels(ROWS, y, ROWS + np.where(SLOW[slow](y, wrong), WAITS[waits], 10))
    events = monitor.run(None, prediction=y ^ wrong, id=ROWS, time=ROWS).events + monitor.settle()
    return [each for each in events if each.kind == "concept"], monitor.status()[None]


@pytest.mark.parametrize("has_reference", [True, False])
@pytest.mark.parametrize("waits", WAITS)
@pytest.mark.parametrize("slow", SLOW)
class TestEachOrder:
    def test_a_steady_model_is_ok_against_its_true_rate(self, slow, waits, has_reference):
        events, status = watched(slow, waits, has_reference, ROWS < 0)
        assert (events, status["status"]) == ([], "ok")
        assert (status["current"], status["reference"]) == pytest.approx((0.1, 0.1), abs=0.025)

    def test_a_fault_is_found_and_the_last_labels_do_not_end_it(self, slow, waits, has_reference):
        events, status = watched(slow, waits, has_reference, ROWS >= 10_000)
        assert 10_000 < events[0].row < 11_500
        assert {each.status for each in events} == {status["status"]} == {"degraded"}


@pytest.mark.parametrize("waits", WAITS)
@pytest.mark.parametrize("slow", SLOW)
def test_a_model_that_starts_badly_and_is_mended_has_one_incident(slow, waits):
    events, status = watched(slow, waits, True, ROWS < 4000)
    assert events[0].row < 2500 and len({each.incident for each in events}) == 1
    assert events[-1].row > 4000 and events[-1].status == status["status"] == "ok"


def test_a_model_is_not_ok_before_any_of_its_errors_could_have_come():
    rng, monitor, rows = np.random.default_rng(0), ws.Monitor(), ROWS[:900]
    y, wrong = outcomes(rng, np.zeros(4000, bool))
    monitor.set_reference(None, y, prediction=y ^ wrong)
    y, wrong = outcomes(rng, rows >= 0)
    monitor.labels(rows, y, rows + np.where(wrong, 1000, 10))
    monitor.run(None, prediction=y ^ wrong, id=rows, time=rows)
    assert monitor.status()[None]["status"] == "unknown"


def test_rows_that_lack_only_a_rare_slow_label_do_not_vouch_for_the_others():
    rng, monitor = np.random.default_rng(0), ws.Monitor(metric="recall")
    y = rng.random(len(ROWS)) < 0.02
    missed = y & (rng.random(len(y)) < 0.3)
    monitor.labels(ROWS, y, ROWS + np.where(missed, 4000, 10))
    monitor.run(None, prediction=y & ~missed, id=ROWS, time=ROWS)
    assert monitor.status()[None]["labels"] == 1000
    assert monitor.status()[None]["current"] == pytest.approx(missed[9000:10_000].mean(), abs=0.002)


@pytest.mark.parametrize("waits", WAITS)
def test_a_resumed_run_says_what_an_unbroken_one_does(waits):
    y, wrong = outcomes(np.random.default_rng(0), (ROWS > 7000) & (ROWS < 9000))
    said = []
    for cuts in ([], [5, 1001, 2500, 7300, 8001, 10_500]):
        monitor, events = ws.Monitor(), []
        monitor.labels(ROWS, y, ROWS + np.where(wrong, WAITS[waits], 10))
        for rows in np.split(ROWS, cuts):
            events += monitor.run(None, prediction=(y ^ wrong)[rows], id=rows, time=rows).events
            monitor = ws.Monitor.load(monitor.to_bytes())
            monitor.status()
        said.append((events + monitor.settle(), monitor.status()))
    assert said[0] == said[1] and said[0][0]


@pytest.mark.parametrize(("harmed", "level"), [(False, "unknown"), (True, "degraded")])
def test_complaints_alone_are_judged_by_their_share_of_the_rows(harmed, level):
    rng, monitor = np.random.default_rng(0), ws.Monitor()
    y, wrong = outcomes(rng, np.zeros(4000, bool))
    monitor.set_reference(None, y, prediction=y ^ wrong)
    y, wrong = outcomes(rng, np.full(4000, harmed))
    monitor.run(None, np.where(wrong, y, np.nan), prediction=y ^ wrong)
    assert monitor.status()[None]["status"] == level


def test_a_class_that_was_never_missed_can_fail_before_there_is_a_reference():
    y, monitor = np.random.default_rng(0).integers(3, size=len(ROWS)), ws.Monitor()
    wrong = (y == 0) & (ROWS >= 1000) & (ROWS < 2000)
    monitor.labels(ROWS, y, ROWS + np.where(y == 0, 5, 3000))
    events = monitor.run(None, prediction=y + wrong, id=ROWS, time=ROWS).events
    assert [each.status for each in events if each.kind == "concept"] == ["degraded", "ok"]


def test_later_rows_do_not_become_the_reference_once_the_first_are_let_go():
    rows, monitor = np.arange(40_000), ws.Monitor(max_pending=2000)
    y, wrong = outcomes(np.random.default_rng(0), rows < 0)
    references = []
    for part in np.split(rows, 40):
        monitor.labels(part, y[part], part + np.where(wrong[part], 10, 500))
        monitor.run(None, prediction=(y ^ wrong)[part], id=part, time=part)
        references.append(monitor.status()[None]["reference"])
    assert set(references[5:]) == {references[5]} and references[5] == pytest.approx(0.1, abs=0.02)


def test_an_incident_from_before_an_upgrade_stays_out_of_the_reference():
    y, wrong = outcomes(np.random.default_rng(0), ROWS >= 2000)
    monitor = ws.Monitor()
    monitor.labels(ROWS, y, ROWS + np.where(y, 10, 700))
    for rows in np.split(ROWS, [4000]):
        monitor.run(None, prediction=(y ^ wrong)[rows], id=rows, time=rows)
        (stream,) = monitor._parts.router.started
        stream.watcher.performance.scalars["first_harm"] = 0  # which earlier releases did not keep
    status = monitor.status()[None]
    assert (status["status"], status["measure"]) == ("degraded", "recall of 'true'")
    assert status["reference"] == pytest.approx(0.75, abs=0.05)
