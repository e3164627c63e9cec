"""Python values as raw rows: singly and in batches, there and back."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from windshift import InputError
from windshift.monitor.intake import Batch
from windshift.streams.encoding import encoded
from windshift.streams.features import Features, Outgrown
from windshift.streams.tables import Table
from windshift.streams.tokens import token
from windshift.streams.vocabulary import FIRST_VALUES, RECENT_ROWS

RNG = np.random.default_rng(0)
VECTORS = RNG.random((6, 3)).astype(np.float32)


def started(X, categorical=(), ignore=(), embedding=(), held=None):
    features = Features(categorical, ignore, embedding)
    if held is not None:
        features.keep_values(lambda feature: np.asarray(held, float))
    return features.start(Batch(X, list(ignore)).first_values())


def reloaded(features, ignore=()):
    saved = json.loads(json.dumps(features.saved()))
    return Features(features.categorical, ignore, features.patterns).restore(saved)


def padded(rows, features):
    return np.array([[*row, *[np.nan] * (len(features.names) - len(row))] for row in rows])


def in_batch(features, X):
    """The raw rows, and each row's free text by feature."""
    table, rows, texts = Table(X), [], []
    features.form.follow(table, X)
    for part in encoded(features, table, [n for n in table.names if n not in features.ignore]):
        for i in range(part.rows.stop - part.rows.start):
            rows.append(part.raw[:, i])
            spans = enumerate(part.text.spans[i]) if part.text else []
            texts.append({j: part.text.data[a:b].tobytes() for j, (a, b) in spans if b > a})
    return padded(rows, features), texts


def singly(features, records):
    rows, texts = [], []
    while len(rows) < len(records):
        raw = np.full(len(features.names), np.nan)
        try:
            texts.append(features.encode_row(records[len(rows)], raw.data) or {})
            rows.append(raw)
        except Outgrown:
            continue
    return padded(rows, features), texts


def both_ways(values, **options):
    """One column's raw values, which must not depend on how the rows came."""
    records = [{"a": value} for value in values]
    raw, texts = in_batch(started({"a": values}, **options), {"a": values})
    one_by_one = singly(started(records[:1], **options), records)
    np.testing.assert_array_equal(raw, one_by_one[0])
    assert texts == one_by_one[1]
    return raw[:, 0]


@pytest.mark.parametrize("stray", ["n/a", "", " ", "?", "NULL", "-", None, pd.NA])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_word_for_missing_leaves_numbers_numeric(stray, place):
    values, expected = [1.5, 2, -3.25], [1.5, 2, -3.25]
    values.insert(place, stray), expected.insert(place, np.nan)
    np.testing.assert_array_equal(both_ways(values), expected)


def test_other_words_among_numbers_are_missing_and_noted():
    values = [1.5, "oops", "2.5", *range(20)]
    np.testing.assert_array_equal(both_ways(values)[:3], [1.5, np.nan, 2.5])
    in_batch(features := started({"a": values}), {"a": values})
    assert "1 other value, such as 'oops'" in reloaded(features).notes()[0]


@pytest.mark.parametrize("numbers", [RNG.normal(size=300).round(2), RNG.integers(9999, size=300)])
def test_numbers_that_a_stray_turned_into_text_are_numbers(numbers):
    column = {"a": pd.Series(["units", *map(str, numbers), "?"])}
    raw, _ = in_batch(started(column), column)
    np.testing.assert_array_equal(raw[1:-1, 0], numbers)


@pytest.mark.parametrize("values", [["1.1", "1.10", "2.0"], ["01", "1", "10"], ["7", "A", "B"]])
def test_codes_stay_categories(values):
    assert len(set(both_ways(values))) == 3 and (both_ways(values) > 2**50).all()


@pytest.mark.parametrize(
    "values",
    [
        [True, False, 1, 0],
        [True, False, "True", "false"],
        [1, 0, True, False],
        [1.0, 0.0, "true", "0"],
        ["2", "x", 2.0, "x"],
        ["2.0", "x", "2", "x"],
        ["x", "2", "x", Decimal("2.00")],
        [timedelta(minutes=1), timedelta(0), np.timedelta64(60, "s"), pd.Timedelta(0)],
        [date(2020, 1, 1), date(2020, 1, 2), np.datetime64("2020-01-01"), datetime(2020, 1, 2)],
    ],
)
def test_a_value_keeps_its_meaning_in_another_type(values):
    features = started({"a": values[:2]})
    before, _ = in_batch(features, {"a": values[:2]})
    assert before[0] != before[1]
    for later in (features, reloaded(features)):
        np.testing.assert_array_equal(in_batch(later, {"a": values[2:]})[0], before)
        np.testing.assert_array_equal(singly(later, [{"a": v} for v in values[2:]])[0], before)


def test_a_span_is_its_seconds():
    assert list(both_ways([timedelta(seconds=90), timedelta(days=1)])) == [90, 86_400]


def test_a_long_start_of_na_stays_missing_as_it_would_look_like_drift():
    assert not np.isnan(both_ways(["NA", "EU", "NA"])[2])
    assert np.isnan(both_ways(["NA"] * 50 + ["EU", "NA"])[-1])


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([None, "", "NA"])),
    st.lists(st.sampled_from(["a", "NA", "", None, "2", "2.0", "one two three", "True", 2, 2.5])),
)
def test_rows_and_batches_agree_on_any_text_column(leading, rest):
    both_ways([*leading, "a", "b", "c", *(each for value in rest for each in (value, "a"))])


def test_sparse_columns_and_matrices_are_numbers():
    dense = np.array([[0, 1.5], [2, 0], [0, 0]])
    frame = pd.DataFrame(dense).astype(pd.SparseDtype(float, 0))
    for X in (frame, sparse.csr_array(dense), sparse.coo_matrix(dense)):
        np.testing.assert_array_equal(in_batch(started(X), X)[0], dense)


@pytest.mark.parametrize(
    "X",
    [
        {"e": VECTORS},
        {"e": VECTORS.tolist()},
        pd.DataFrame({"e": list(VECTORS)}),
        pd.Series(list(VECTORS), name="e"),
        pa.table({"e": pa.chunked_array([list(VECTORS[:2]), list(VECTORS[2:])])}),
        pa.table({"e": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS)}),
        pl.DataFrame({"e": VECTORS}),
        pl.DataFrame({"e": VECTORS.tolist()}),
        [{"e": vector} for vector in VECTORS],
    ],
)
def test_a_column_of_vectors_is_one_embedding(X):
    features = started(X)
    np.testing.assert_array_equal(in_batch(features, X)[0], VECTORS)
    assert reloaded(features).embeddings == [("e", 0, 3)]


def test_a_missing_vector_is_all_nan():
    values = [[1.0, 2.0], None, [], np.nan, "n/a", np.array([3, 4]), [5.0, None]]
    np.testing.assert_array_equal(both_ways(values), [1, *[np.nan] * 4, 3, 5])
    fixed = pa.table({"e": pa.array([[1, 2], None, [3, 4]], pa.list_(pa.float32(), 2))})
    raw, _ = in_batch(started(fixed), fixed[1:])
    np.testing.assert_array_equal(raw, [[np.nan] * 2, [3, 4]])


def test_a_pattern_gathers_its_columns():
    frame = pd.DataFrame([[1.0, 2, 3, 4]], columns=["e_0", "age", "e_1", "f0"])
    features = started(frame, embedding=["e_*"])
    assert features.names == ["e_0", "e_1", "age", "f0"] and features.embeddings == [("e_*", 0, 2)]
    assert in_batch(features, frame)[0].tolist() == [[1, 3, 2, 4]]
    assert singly(features, frame.to_dict("records"))[0].tolist() == [[1, 3, 2, 4]]
    pd.testing.assert_frame_equal(features.table(in_batch(features, frame)[0]), frame)


@pytest.mark.parametrize(
    ("X", "embedding", "message"),
    [
        ({"e": np.zeros((2, 4097))}, [], "4,097 wide"),
        (np.zeros((2, 4097)), ["x*"], "4,097 wide"),
        ({"e": [[1, 2], [1, 2, 3]]}, [], "differ in length"),
        ({"e": [["a", "b"]]}, [], "lists of numbers"),
        ({"e": [[[1], [2]]]}, [], "lists of numbers"),
        ({"e": [1.0]}, ["f_*"], "no feature matches"),
    ],
)
def test_what_is_no_embedding_is_refused(X, embedding, message):
    with pytest.raises(InputError, match=message):
        in_batch(started(X, embedding=embedding), X)
    if isinstance(X, dict):
        with pytest.raises(InputError, match=message):
            singly(started(X, embedding=embedding), [{"e": value} for value in X["e"]])


def test_free_text_is_told_by_the_value_alone():
    free = ["my card was lost", "где моя карта", "我的银行卡昨天丢失了", "บัตรของฉันหาย"]
    names = ["New York", "北京市", "a-b-c-d", None, ""]
    X = {"n": [1.0] * 9, "a": free + names, "b": names + free}
    features = started(X)
    _, texts = in_batch(features, X)
    assert [row.get(1) for row in texts] == [text.encode() for text in free] + [None] * 5
    assert [row.get(2) for row in texts] == [None] * 5 + [text.encode() for text in free]
    assert singly(features, pa.table(X).to_pylist())[1] == texts
    assert not any(in_batch(started(X, categorical=["a", "b"]), X)[1])


@pytest.mark.parametrize("size", [1, 700, 30_000])
def test_the_first_and_the_latest_values_have_names_in_bounded_memory(size):
    values = [f"v{i}" for i in range(90_000)]
    features = started({"a": values[:1]}, held=[token("v40000") >> 11])
    for start in range(0, len(values), size):
        if size == 1:
            features.encode_row({"a": values[start]}, [0.0])
        else:
            for part in encoded(features, Table({"a": values[start : start + size]}), ["a"]):
                assert features.value_name(0, part.raw[0, 0]) == values[start + part.rows.start]
    for each in (features, reloaded(features)):
        for value in ("v0", "v40000", values[-RECENT_ROWS], values[-1]):
            assert each.value_name(0, token(value) >> 11) == value
        assert each.value_name(0, token("v30000") >> 11) is None
    assert len(json.dumps(features.saved())) < 40 * (FIRST_VALUES + RECENT_ROWS)


def test_tokens_saved_by_the_first_release_keep_matching():
    old = {text: float(token(text) >> 11) for text in ("true", "false", "2.0", "x")}
    saved = {"names": ["a"], "kinds": ["text"], "spellings": [old]}
    features = reloaded(Features((), (), ()).restore(saved))
    values = [True, False, "2.0", "x", 1, 0, 2]
    expected = [*old.values(), *old.values()][:7]
    assert list(singly(features, [{"a": value} for value in values])[0][:, 0]) == expected
    many = {"a": [*map(str, range(3, 30_000)), "true", "false", "2.0", "x"]}
    assert list(in_batch(features, many)[0][-4:, 0]) == expected[:4]


def test_a_column_is_added_at_its_first_value():
    records = [{"a": 1.0}, {"a": 2.0, "b": None}, {"a": 3.0, "b": "x"}, {"e": [1.0, 2.0]}]
    results = []
    for encode in (in_batch, singly):
        features, changes = started(records), []
        features.on_change = changes.append
        results.append(encode(features, records)[0])
        assert changes == [(["b"], []), (["e"], [])] and features.embeddings == [("e", 2, 4)]
    np.testing.assert_array_equal(*results)


def test_a_dropped_column_is_reported_once_and_may_return():
    features, changes = started({"a": [1.0], "b": [2.0]}), []
    features.on_change = changes.append
    np.testing.assert_array_equal(in_batch(features, {"b": [3.0]})[0], [[np.nan, 3]])
    assert reloaded(features).unwatched == {"a"}
    assert singly(features, [{"a": 4.0, "b": 5.0}])[0].tolist() == [[4, 5]]
    assert not features.unwatched
    in_batch(features, {"b": [3.0]})
    assert changes == [([], ["a"])]


def test_what_is_ignored_may_change_after_loading():
    X = {"a": [1.0], "b": [2.0]}
    features = reloaded(started(X, ignore=["b"]), ignore=["a"])
    np.testing.assert_array_equal(in_batch(features, X)[0], [[np.nan, 2]])
    assert features.unwatched == {"a"}


TYPED = pd.DataFrame(
    {
        "int": np.array([1, 2, 3], np.int16),
        "big": [2**62 + 1, 2**61 + 3, 5],
        "float": np.array([0.1, np.nan, 3], np.float32),
        "nullable": pd.array([1, None, 3], "Int64"),
        "flag": [True, False, True],
        "text": ["a", "", None],
        "kind": pd.Categorical(["b", "a", "b"], ["c", "b", "a"], ordered=True),
        "code": pd.Categorical([7, 8, 7]),
        "at": pd.to_datetime(["2024-01-01 10:00:00.123456", None, "2024-06-01 01:00:00.5"]),
        "zoned": pd.date_range(datetime(2024, 1, 1, tzinfo=UTC), periods=3).tz_convert("CET"),
        "wait": pd.to_timedelta([0, 90, None], "s"),
        "price": [Decimal("1.10"), Decimal("2.25"), Decimal("0.00")],
    }
)


@pytest.mark.parametrize(
    "X",
    [
        TYPED.assign(
            stray=[1.5, "n/a", 2.5], rare=pd.arrays.SparseArray([0.0, 1, 0], fill_value=0)
        ),
        pd.DataFrame({0: [1, 2], 1: [0.5, 1.5], "e": list(VECTORS[:2])}),
        pa.table(TYPED.drop(columns="kind")).append_column("e", pa.array(list(VECTORS[:3]))),
        pl.from_pandas(TYPED.drop(columns="code")).cast({"kind": pl.Enum(["c", "b", "a"])}),
        pl.DataFrame({"e": VECTORS, "c": pl.Series(list("ababab"), dtype=pl.Categorical)}),
        np.array([[1, 2**60 + 1], [3, 4]]),
        VECTORS,
        np.array([["a", 1.5], ["b", 2.5]], object),
        sparse.csr_matrix(np.eye(3, dtype=np.int32)),
        [{"n": 1, "on": True, "day": date(2024, 1, 2), "e": [0.5, 1.5], 7: "x"}],
        {"n": [1, None], "s": ["a", "b"]},
    ],
)
def test_rows_go_back_as_they_came_even_after_loading(X):
    features = started(X, held=[])
    raw, _ = in_batch(features, X)
    for back in (features.table(raw), reloaded(features).table(raw)):
        assert type(back) is type(X)
        if isinstance(X, pd.DataFrame):
            pd.testing.assert_frame_equal(back, X)
        elif isinstance(X, pa.Table | pl.DataFrame):
            assert back.schema == X.schema and back.equals(X)
        else:
            assert repr(back) == repr(X)
