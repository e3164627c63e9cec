import numpy as np
import pyarrow as pa
import pytest
from samples import mixed_stream, model_log, said

import windshift as ws
from windshift.monitor.router import MAX_KEYS


def test_a_keys_results_do_not_depend_on_the_other_keys():
    streams = [mixed_stream(seed=seed) for seed in range(3)]
    keys = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], 3000))
    place = np.argsort(np.argsort(keys, kind="stable"))
    X = pa.concat_tables([table for table, _ in streams]).take(place)
    y = np.concatenate([labels for _, labels in streams])[place]
    together = ws.Monitor(keep_labels=0.7).run(X, y, key=keys)
    for key, stream in enumerate(streams):
        alone = ws.Monitor(keep_labels=0.7).run(*stream)
        assert alone.events
        assert said(each for each in together.events if each.key == key) == said(alone.events)
        assert list(together.predictions[keys == key]) == list(alone.predictions)
        assert list(together.rows[keys == key]) == list(range(3000))
    assert len({event.id for event in together.events}) == len(together.events)


def test_events_of_all_keys_come_in_the_order_of_their_rows_however_they_are_batched():
    y, predictions = model_log([0.05, 0.6], spell=6000)
    keys = np.array(["a", "b", "", None], object)[np.random.default_rng(1).integers(4, size=len(y))]
    whole = ws.Monitor().run(None, y, prediction=predictions, key=keys).events
    monitor, events = ws.Monitor(), []
    for row in range(len(y)):
        events += monitor.update(
            None, y[row], prediction=predictions[row], key=keys[row] or ""
        ).events
        if row == 6020:
            monitor = ws.Monitor.load(monitor.to_bytes())
    assert events == whole
    assert {event.key for event in whole} == {"a", "b", None}


def test_many_keys_with_early_labels_give_the_same_in_one_batch_as_row_by_row():
    y, predictions = model_log([0.05, 0.6], spell=3000)
    rows = np.arange(len(y))
    X, keys = {"size": rows % 7, "town": np.array(["a", "b", "c"])[rows % 3]}, rows * rows % 23
    whole, singly = ws.Monitor(), ws.Monitor()
    for monitor in (whole, singly):
        monitor.labels(rows, y, rows + rows % 50)
    result = whole.run(X, prediction=predictions, id=rows, time=rows, key=keys)
    steps = [
        singly.update({n: X[n][i] for n in X}, id=i, prediction=predictions[i], time=i, key=keys[i])
        for i in rows
    ]
    assert result.events == [event for step in steps for event in step.events] != []
    assert list(result.predictions) == list(predictions)
    assert whole.status() == singly.status()


def test_too_many_keys_are_refused_before_any_is_made():
    monitor, rows = ws.Monitor(), np.arange(MAX_KEYS + 1)
    with pytest.raises(ws.InputError, match="more than 100,000 keys"):
        monitor.run(None, rows % 2, prediction=rows % 2, key=rows)
    assert monitor.totals().rows == 0


def test_keys_that_would_need_too_much_memory_are_refused_until_more_is_allowed():
    monitor, rows = ws.Monitor("ddm", max_memory="1MB"), np.arange(200)
    with pytest.raises(ws.InputError, match="more than the 1 MB allowed: is the key an id"):
        monitor.run(None, rows % 2, prediction=rows % 2, key=rows)
    assert monitor.totals().rows == 0
    monitor.reconfigure(max_memory="1GB")
    monitor.run(None, rows % 2, prediction=rows % 2, key=rows)
    assert len(monitor.status()) == 200


def test_ten_thousand_keys_of_a_log_with_five_features_are_allowed_by_default():
    monitor = ws.Monitor()
    monitor.run(np.zeros((1, 5)), prediction=[0], key=[0])
    monitor._parts.router.admit(range(10_000))  # making them would take seconds
    with pytest.raises(ws.InputError, match="more than the 4,000 MB allowed"):
        monitor._parts.router.admit(range(50_000))


def test_a_key_is_the_same_when_it_is_written_as_a_float():
    keys = ["7", "7.0", "7.05", "7", "", None, "7.0"]
    result = ws.Monitor().run(None, prediction=[0] * len(keys), key=keys)
    assert list(result.rows) == [0, 1, 0, 2, 0, 1, 3]
    assert [each.key for each in result.overview().keys] == ["7", "7.05", None]
