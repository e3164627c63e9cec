import copy
import errno
import hashlib
import json
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mixed_stream, model_log

import windshift as ws
from windshift.core import archive
from windshift.core.arrays import by_field
from windshift.core.blocks import Place
from windshift.monitor import saved_blocks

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
    body = saved[:-32].replace(b"state 3\n", b"state 4\n", 1)
    with pytest.raises(ws.InputError, match="newer format 4"):
        ws.Monitor.load(body + hashlib.sha256(body).digest())


def altered(saved, change):
    """`change` is given the header, the arrays, and the listing and blocks of the first group."""
    header, arrays, frames = archive.unpack(saved)
    _, numbers, sizes = header["streams"]["groups"][0]
    listing = json.loads(archive.decompressed(frames[0], sizes[0]).tobytes())
    blocks = np.stack([archive.decompressed(f, sizes[1]) for f in frames[1 : 2 + len(numbers)]])
    for name, dtype, *place in listing[0]:
        arrays[f"blocks/{name}"] = Place(archive.dtype_of(dtype), *place).array(blocks)
    arrays = by_field(arrays)
    change(header, arrays, listing[0])
    sizes[0] = len(text := json.dumps(listing).encode())
    frames[0] = archive.compressed(text, level=3)  # so that, unchanged, it is the same frame
    frames[1 : 2 + len(numbers)] = map(archive.compressed, blocks)
    arrays = {path: each for path, each in arrays.items() if not path.startswith("blocks/")}
    return ws.Monitor.load(archive.pack(header, arrays, frames))


@pytest.mark.parametrize(
    "name",
    [
        "codebook.places",
        "layout.owner",
        "history.y",
        "waiting/rows.row",
        "labels.row",
        "times.doublings",
        "pending.counts.size",
        "columns.partner",
        "forest.scalars.turn",
    ],
)
def test_an_index_out_of_range_is_refused_even_with_a_good_checksum(saved, name):
    def change(header, arrays, listing):
        path = [path for path in arrays if path.endswith(name)][-1]
        arrays[path] = arrays[path] if path.startswith("blocks/") else arrays[path].copy()
        arrays[path][-1] = 30_000  # of the last key alone

    with pytest.raises(ws.InputError, match="out of range"):
        altered(saved, change)


def test_each_small_state_is_checked_afresh():
    def change(header, arrays, listing):
        arrays["blocks/bookkeeping.times.doublings"][-1] = 30_000  # in a part that was blank

    monitor = ws.Monitor()
    monitor.run(None, [0, 1], prediction=[0, 1])
    for _ in range(2):
        assert ws.Monitor.load(monitor.to_bytes()).totals().rows == 2
        with pytest.raises(ws.InputError, match=r"out of range in bookkeeping\.times"):
            altered(monitor.to_bytes(), change)


def test_metrics_out_of_order_are_refused_at_the_load(saved):
    def change(header, arrays, listing):
        arrays["metrics/open_steps"] = -arrays["metrics/open_steps"]

    with pytest.raises(ws.InputError, match="out of order"):
        altered(saved, change)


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


def test_another_releases_arrays_do_not_stop_a_load(saved):
    def change(header, arrays, listing):
        (slope,) = (each for each in listing if each[0] == "model.panel.blend.slope")
        slope[0] = "model.retired"

    assert altered(saved, change).overview().verdict == ws.Monitor.load(saved).overview().verdict


def test_another_releases_constants_are_not_taken_up(saved):
    def change(header, arrays, listing):
        arrays["blocks/bookkeeping.options.keep_labels"][:] = 0  # in the blank block too

    assert carry_on(altered(saved, change), 1600) == carry_on(ws.Monitor.load(saved), 1600) != []


def test_keys_that_are_only_read_or_not_used_are_saved_as_they_were(monkeypatch):
    monkeypatch.setattr(saved_blocks, "_STACKED_BYTES", 1)  # as if they were many
    y, predictions = model_log([0.05, 0.6], spell=6000)
    keys, whole = np.arange(len(y)) % 3, ws.Monitor()
    events = whole.run(None, y, prediction=predictions, key=keys).events
    monitor, found = ws.Monitor(), []
    for part in (slice(6000), *(slice(6000 + key, None, 3) for key in range(3))):
        found += monitor.run(None, y[part], prediction=predictions[part], key=keys[part]).events
        monitor = ws.Monitor.load(monitor.to_bytes())
        assert monitor.overview().total("rows") == monitor.totals().rows
    assert sorted(found, key=repr) == sorted(events, key=repr) != []
    assert (monitor.status(), monitor.totals()) == (whole.status(), whole.totals())
    assert monitor.metrics().equals(whole.metrics())


@pytest.mark.parametrize("part", ["model", "watcher"])
def test_a_part_of_another_version_is_rebuilt_and_the_rest_kept(saved, part):
    monitor = altered(saved, lambda header, *_: header["versions"].update({part: 0}))
    kept = ws.Monitor.load(saved)
    assert monitor.overview().events == kept.overview().events
    assert monitor.overview().late_labels == kept.overview().late_labels
    assert None not in monitor.run(X[1600:1602], time=[1600, 1601], key=[0, 1]).predictions


def test_a_newer_lasting_part_is_refused(saved):
    with pytest.raises(ws.InputError, match="newer version 2"):
        altered(saved, lambda header, *_: header["versions"].update(waiting=2))


def test_times_that_are_blank_at_first_give_the_same_state_as_in_one_batch():
    y, predictions = model_log([0.05, 0.6], spell=3000)
    times = [None] * 10 + [1_700_000_000 + 600 * row for row in range(10, len(y))]
    monitor, events = ws.Monitor(), []
    for rows in (slice(10), slice(10, 900), slice(900, None)):
        events += monitor.run(None, y[rows], prediction=predictions[rows], time=times[rows]).events
        monitor = ws.Monitor.load(monitor.to_bytes())
    assert events == ws.Monitor().run(None, y, prediction=predictions, time=times).events != []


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
