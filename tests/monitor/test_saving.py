import copy
import errno
import hashlib
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mixed_stream, model_log

import windshift as ws
from windshift.core import archive

X, Y = mixed_stream()
ROWS = np.arange(len(Y))


def started(rows):
    monitor = ws.Monitor(seed=1)
    monitor.labels(ROWS, Y, ROWS + ROWS % 40)
    return monitor, carry_on(monitor, 0, rows)


def carry_on(monitor, start, stop=None):
    rows = ROWS[start:stop]
    return monitor.run(X[start:stop], id=rows, time=rows, key=rows % 2).events


@pytest.fixture(scope="module")
def saved():
    return started(1600)[0].to_bytes()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, len(Y)))
def test_saving_at_any_row_changes_nothing(row):
    monitor, events = started(row)
    assert events + carry_on(ws.Monitor.load(monitor.to_bytes()), row) == started(len(Y))[1] != []


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_truncated_or_altered_file_is_refused(saved, share, truncate):
    at = int(share * len(saved))
    damaged = saved[:at] + (b"" if truncate else bytes([saved[at] ^ 1]) + saved[at + 1 :])
    with pytest.raises(ws.InputError, match="damaged"):
        ws.Monitor.load(damaged)


def test_a_newer_file_is_refused(saved):
    body = saved[:-32].replace(b"state 2\n", b"state 3\n", 1)
    with pytest.raises(ws.InputError, match="newer format 3"):
        ws.Monitor.load(body + hashlib.sha256(body).digest())


@pytest.mark.parametrize(
    "name",
    [
        "codebook.places",
        "layout.owner",
        "history.y",
        "rows.row",
        "labels.row",
        "times.doublings",
    ],
)
def test_an_index_out_of_range_is_refused_even_with_a_good_checksum(saved, name):
    header, arrays = archive.unpack(saved)
    path = [path for path in arrays if path.endswith(name)][-1]
    arrays[path] = np.full_like(arrays[path], 10**6)
    with pytest.raises(ws.InputError, match="out of range"):
        ws.Monitor.load(archive.pack(header, arrays))


def test_a_full_disk_leaves_the_last_good_state(saved, tmp_path, monkeypatch):
    path = tmp_path / "state"
    path.write_bytes(saved)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="cannot save the state: No space"):
        ws.Monitor().save(path)
    assert path.read_bytes() == saved
    assert list(tmp_path.iterdir()) == [path]


def test_a_callback_can_join_at_loading():
    monitor, calls = ws.Monitor("ddm", "naive-bayes"), []
    monitor.run(X[:1400], Y[:1400])
    monitor = ws.Monitor.load(monitor.to_bytes(), on_event=lambda *given: calls.append(given))
    monitor.run(X[1400:], Y[1400:])
    event, rows, labels = calls[0]
    assert rows.to_pylist() == X[event.onset : event.row + 1].to_pylist()
    assert list(labels) == list(Y[event.onset : event.row + 1])


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
)
def test_a_copy_carries_on_as_the_original_does(duplicate):
    monitor, _ = started(1400)
    assert carry_on(duplicate(monitor), 1400) == carry_on(monitor, 1400) != []


def altered(saved, change):
    header, arrays = archive.unpack(saved)
    change(header, arrays)
    return ws.Monitor.load(archive.pack(header, arrays))


def test_another_releases_scalars_and_arrays_do_not_stop_a_load(saved):
    def change(header, arrays):
        arrays["group0/model.retired"] = np.zeros((2, 3))
        del arrays["group0/model.forest.scalars.turn"], arrays["group0/model.panel.blend.slope"]

    assert altered(saved, change).overview().verdict == ws.Monitor.load(saved).overview().verdict


def test_no_constant_is_saved(saved):
    names = {path.rsplit(".")[-1] for path in archive.unpack(saved)[1]}
    assert "bias" in names
    assert not names & {"tolerance", "fading", "lasting", "max_pending", "countdown"}


@pytest.mark.parametrize("part", ["model", "watcher"])
def test_a_part_of_another_version_is_rebuilt_and_the_rest_kept(saved, part):
    monitor = altered(saved, lambda header, arrays: header["versions"].update({part: 0}))
    kept = ws.Monitor.load(saved)
    assert monitor.overview().events == kept.overview().events
    assert monitor.overview().late_labels == kept.overview().late_labels
    assert None not in monitor.run(X[1600:1602], time=[1600, 1601], key=[0, 1]).predictions


def test_a_newer_lasting_part_is_refused(saved):
    with pytest.raises(ws.InputError, match="newer version 2"):
        altered(saved, lambda header, arrays: header["versions"].update(waiting=2))


def test_the_folder_is_synced_after_the_rename(tmp_path, monkeypatch):
    synced, path = [], tmp_path / "state"
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    ws.Monitor().save(path)
    assert synced[-1] == (tmp_path.stat().st_ino, True)


def test_a_loaded_monitor_takes_another_false_alarm_rate():
    y, predictions = model_log([0.1, 0.2], spell=3000)
    found = []
    for every in (10**3, 10**12):
        monitor = ws.Monitor()
        monitor.run(None, y[:3000], prediction=predictions[:3000])
        monitor = ws.Monitor.load(monitor.to_bytes())
        monitor.reconfigure(false_alarm_every=every)
        monitor = ws.Monitor.load(monitor.to_bytes())
        found.append(monitor.run(None, y[3000:], prediction=predictions[3000:]).events[0].row)
    assert found[0] < found[1]
