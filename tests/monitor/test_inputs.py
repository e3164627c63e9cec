"""What callers hand to a monitor."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import mixed_stream

import windshift as ws

X, Y = mixed_stream(1000)


def monitor(**settings):
    return ws.Monitor("ddm", "naive-bayes", **settings)


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.to_pandas,
        lambda table: table.to_pandas().astype({"town": "category", "b": "Float64"}),
        lambda table: table.to_pandas().to_numpy(),
        lambda table: pl.from_arrow(table).with_columns(pl.col("town").cast(pl.Categorical)),
        pl.from_arrow,
        pa.Table.to_pylist,
        pa.Table.to_pydict,
        lambda table: table.to_batches()[0],
        lambda table: [list(row.values()) for row in table.to_pylist()],
    ],
)
def test_every_kind_of_table_gives_the_same_result(convert):
    expected = monitor().run(X, Y).probabilities
    np.testing.assert_array_equal(monitor().run(convert(X), Y).probabilities, expected)


@pytest.mark.parametrize("form", [np.asfortranarray, np.ndarray.tolist, pd.DataFrame])
def test_a_matrix_may_have_any_layout(form):
    stream = ws.generate("sine1", 500)
    expected = monitor().run(stream.X, stream.y).probabilities
    np.testing.assert_array_equal(monitor().run(form(stream.X), stream.y).probabilities, expected)


@pytest.mark.parametrize(
    "form", [list, pd.Series, lambda y: pd.Series(y, dtype="Int64"), pl.Series]
)
def test_none_and_nan_mean_unlabelled(form):
    result = monitor().run(np.zeros((3, 1)), form([1, None, 0]))
    assert list(result.label_used) == [True, False, True]
    assert list(result.predictions) == [None, 1, 1]


def test_labels_that_differ_only_in_spelling_are_one_class():
    result = monitor().run(
        np.zeros((8, 1)), ["Fraud", "FRAUD", " fraud", 1, "1.0", "1,0", 1.0, "10"]
    )
    assert result.classes == ["Fraud", "1", "10"]


def test_the_label_may_be_a_column_and_an_ignored_one_changes_nothing():
    table = X.append_column("y", pa.array(Y)).append_column("junk", pa.array([[1]] * len(Y)))
    expected = monitor().run(X, Y).probabilities
    np.testing.assert_array_equal(monitor(ignore="junk").run(table, "y").probabilities, expected)


def test_a_categorical_column_may_be_absent_from_the_first_dict():
    result = monitor(categorical="zone").run([{"a": 1.0}, {"a": 2.0, "zone": 7}], [0, 1])
    assert result.events == []


def test_odd_columns_are_named_once():
    rng, rows = np.random.default_rng(0), np.arange(3000)
    columns = {
        "counter": rows,
        "uuid": [f"u{each}" for each in rng.permutation(rows)],
        "postcode": [f"p{each}" for each in rng.integers(5000, size=3000)],
        "sensor": np.where(rows < 2500, rng.random(3000), np.nan),
        "rate": np.where(rows % 100, rng.random(3000), np.inf),
    }
    notes = monitor().run(columns, rows % 2).overview().notes
    assert [note.split("'")[1] for note in notes] == ["counter", "uuid", "sensor", "rate"]
    assert "since row 2,500" in notes[2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.run(X, Y[1:]), "numbers of rows differ"),
        (lambda m: m.run(X, np.linspace(0, 1, len(Y))), "look continuous"),
        (lambda m: m.run(X, "nope"), "there are a, b, town, late"),
        (lambda m: m.run(X.append_column("z", pa.array([["w"]] * len(Y))), Y), "'z' holds lists"),
        (lambda m: m.run(X.set_column(0, "a", pa.array([[1]] * len(Y))), Y), "'a' holds"),
        (lambda m: m.run(X, Y, key=Y), "key is given now"),
        (lambda m: m.run(np.zeros(3), [1, 2, 3]), "table of rows"),
        (lambda m: m.update({"a": [1.0]}), "'a' holds"),
        (lambda m: m.update({"a": 1.0, "z": {"w": 2.0}}), "'z' holds records"),
        (lambda m: m.update([1.0, 2.0]), "has 2 values"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, message):
    disturbed, calm = monitor(), monitor()
    disturbed.run(X, Y), calm.run(X, Y)
    with pytest.raises(ws.InputError, match=message):
        call(disturbed)
    assert disturbed.run(X, Y).classes == calm.run(X, Y).classes
    np.testing.assert_array_equal(disturbed.run(X, Y).probabilities, calm.run(X, Y).probabilities)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "nope"}, "no method 'nope'"),
        ({"learner": "nope"}, "no learner 'nope'"),
        ({"learner": object()}, "scikit-learn or river"),
        ({"keep_labels": 2}, "keep_labels"),
        ({"method": "ddm", "label_budget": 0.1}, "would ignore it"),
        ({"method": "ddm", "params": {"nope": 1}}, "no parameter 'nope'"),
        ({"method": "dmddm-s", "learner": "knn"}, "its own classifiers"),
        ({"method": "dmddm-s", "params": {"restart": "maybe"}}, "true or false"),
        ({"assume_label": 0}, "go together"),
    ],
)
def test_bad_settings_fail_at_construction(settings, message):
    with pytest.raises(ws.InputError, match=message):
        ws.Monitor(**settings)
