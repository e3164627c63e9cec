"""A state of format 2. Commit 53964bf wrote it, as `started()`: never make it again."""

from pathlib import Path

import numpy as np
import pytest
from monitor import format2_dated
from monitor.format1.runs import LABELS, PREDICTIONS, ROWS

import windshift as ws
from windshift.core import archive

FILE = Path(__file__).with_name("format2.state")
SAVED_AT = 7000  # in key 1's bad spell
X = {"size": np.random.default_rng(0).integers(9, size=len(ROWS))}


def feed(monitor, start, stop=None):
    rows = ROWS[start:stop]
    monitor.labels(rows, LABELS[rows], rows + 101)
    given = {"prediction": PREDICTIONS[rows], "id": rows, "time": rows, "key": rows % 2}
    return monitor.run({"size": X["size"][rows]}, **given).events


def started():
    monitor = ws.Monitor()
    monitor.set_reference({"size": X["size"][:600]}, LABELS[:600], prediction=PREDICTIONS[:600])
    feed(monitor, 4000, SAVED_AT)
    return monitor


@pytest.mark.parametrize("format", [2, 3])
@pytest.mark.parametrize("keeps_evidence", [True, False])
def test_an_incident_and_its_reference_outlast_the_evidence(format, keeps_evidence):
    unbroken = started()
    saved = archive.read(FILE) if format == 2 else archive.unpack(unbroken.to_bytes())
    saved.header["versions"]["watcher"] *= keeps_evidence
    monitor = ws.Monitor.load(ws.Monitor.load(archive.pack(*saved)).to_bytes())
    assert monitor.overview().late_labels == unbroken.overview().late_labels
    assert feed(monitor, SAVED_AT) == feed(unbroken, SAVED_AT) == []
    assert monitor.totals() == unbroken.totals()
    assert monitor.metrics().equals(unbroken.metrics())
    for key, level in enumerate(["ok", "degraded"]):
        found, expected = monitor.status()[key], unbroken.status()[key]
        assert (found["status"], found["current"]) == (level, expected["current"])
        assert found["reference"] == pytest.approx(expected["reference"], abs=0.01)


def test_seasons_and_an_incident_in_a_segment_outlast_the_upgrade():
    monitor = ws.Monitor.load(FILE.with_name("format2_dated.state"))
    before = monitor.status()
    assert format2_dated.feed(monitor, format2_dated.SAVED_AT) == []
    after = monitor.status()
    assert (after[0]["status"], after[1]["status"]) == ("ok", "degraded")
    assert after[1]["incident"] == before[1]["incident"]
    assert "region" in after[1]["summary"]
