import numpy as np
import pyarrow as pa
import pytest

import windshift as ws

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 6000))
ZEROS = np.zeros(6000, int)


def feed(monitor, start, stop, **columns):
    table = pa.table({name: values[start:stop] for name, values in columns.items()})
    return monitor.run(table, ZEROS[start:stop], prediction=ZEROS[start:stop]).events


@pytest.mark.parametrize("method", ["auto", "detecta"])
def test_a_new_column_is_watched_from_then_on(method):
    monitor = ws.Monitor(method)
    feed(monitor, 0, 1500, a=A)
    added = feed(monitor, 1500, 4500, a=A, b=B)
    assert [each.summary for each in added if each.row < 2500] == [
        "The columns changed at row 1,500: 'b' was added."
    ]
    assert ["b"] in [each.features[:1] for each in feed(monitor, 4500, 6000, a=A, b=B + 3)]


def test_a_dropped_column_is_one_event_and_the_others_stay_watched():
    monitor = ws.Monitor()
    feed(monitor, 0, 2000, a=A, b=B)
    assert [each.features for each in feed(monitor, 2000, 4000, a=A)] == [["b"]]
    assert feed(monitor, 4000, 5000, a=A + 3)[0].features == ["a"]


def test_a_loaded_monitor_may_ignore_a_column():
    monitor = ws.Monitor()
    feed(monitor, 0, 2000, a=A, b=B)
    monitor = ws.Monitor.load(monitor.to_bytes())
    monitor.reconfigure(ignore=["b"])
    assert feed(monitor, 2000, 4000, a=A, b=B + 9) == []
    assert not any("'b'" in note for note in monitor.overview().notes)


def test_every_key_and_waiting_row_takes_a_new_column():
    monitor, y = ws.Monitor("ddm", "naive-bayes"), B > 0
    keys, ids = np.arange(6000) % 6, np.arange(6000)
    monitor.run({"a": A[:600]}, id=ids[:600], key=keys[:600])
    result = monitor.run({"a": A[600:], "b": B[600:]}, y[600:], key=keys[600:])
    monitor.labels(ids[:600], y[:600])
    assert [each.row for each in result.events if each.kind == "input"] == [100]
    assert np.mean(result.predictions[-1000:] == y[-1000:]) > 0.9
    assert monitor.totals().labels == 6000
