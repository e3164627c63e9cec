"""Set READER_EXAMPLES to a few thousand for a fuzzing run."""

import csv
import gzip
import io
import json
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading import piped, read, rows_of, write

from windshift.errors import InputError
from windshift.streams.files.json_members import EMPTY, INVALID, LIST, OBJECT, Members
from windshift.streams.files.schema import Schema
from windshift.streams.source import Columns, ReadOptions

seeded = settings(
    max_examples=int(os.environ.get("READER_EXAMPLES", 40)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
words = st.text("ab é€,;\t|\"'\\%{}\n", max_size=6).map(lambda text: f"w{text}w")
numbers = st.floats(allow_nan=False) | st.none()
tables = st.lists(st.tuples(numbers, words | st.none(), words), min_size=1, max_size=12)
NAMES = ("x", "word", "label")
ARFF = "@relation r\n@attribute x real\n@attribute word string\n@attribute label string\n@data\n"


def check(tmp_path, content, table, size):
    expected = [dict(zip(NAMES, row, strict=True)) for row in table]
    assert rows_of(read(write(tmp_path, content, "data"))) == expected
    assert rows_of(piped(content, size)) == expected


@seeded
@given(
    table=tables,
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    size=st.integers(1, 60),
)
def test_csv_round_trip(tmp_path, table, delimiter, end, quoting, encoding, pack, size):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([NAMES, *table])
    check(tmp_path, pack(text.getvalue().encode(encoding)), table, size)


@seeded
@given(table=tables, sparse=st.booleans(), size=st.integers(1, 60))
def test_arff_round_trip(tmp_path, table, sparse, size):
    cells = [["?" if value is None else repr(value) for value in row] for row in table]
    lines = [
        "{" + ",".join(f"{i} {cell}" for i, cell in enumerate(row)) + "}"
        if sparse
        else ",".join(row)
        for row in cells
    ]
    check(tmp_path, (ARFF + "\n".join(lines)).encode(), table, size)


@seeded
@given(table=tables, size=st.integers(1, 60))
def test_json_round_trip(tmp_path, table, size):
    lines = [json.dumps(dict(zip(NAMES, row, strict=True))) for row in table]
    check(tmp_path, "\n".join(lines).encode(), table, size)


@seeded
@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_utf_8_is_never_taken_for_windows_1252(text):
    schema = Schema(Columns(), ReadOptions(), {}, pytest.fail)
    assert schema.decoded(text.encode()) == unicodedata.normalize(
        "NFC", text.removeprefix("\ufeff")
    )


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)
JSON_PIECES = [*'{}[]",:\\ \t\x01u0-.eE+1', "null", "NaN", "-Infinity", "\\ud83d", "\\uDE00", "é"]


@seeded
@given(
    row=st.dictionaries(st.text(max_size=3), json_values, max_size=4),
    indent=st.sampled_from([None, 1]),
    ascii=st.booleans(),
    edits=st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 1), st.sampled_from(["", *JSON_PIECES])),
        max_size=30,
    ),
)
def test_json_members_are_those_that_the_json_module_finds(row, indent, ascii, edits):
    def found(members):
        pairs = sorted((i, key) for key, which, _ in members.by_key() for i in which.tolist())
        values = members.values(np.arange(len(pairs))).to_pylist()
        for i, key in pairs:
            key, value = key.decode(errors="surrogatepass"), values[i]
            if (inner := members.kinds[i]) in (OBJECT, LIST):
                yield key, list(found(members.inside(np.array([i]), int(inner))))
            else:
                yield key, [] if inner == EMPTY else value and value.decode(errors="surrogatepass")

    def expected(value):
        if isinstance(value, tuple | list):
            pairs = value if isinstance(value, tuple) else enumerate(value)
            return [(str(key), expected(each)) for key, each in pairs]
        return json.dumps(value) if isinstance(value, bool) else b"" if value == "" else value

    as_written = dict.fromkeys(["parse_int", "parse_float", "parse_constant"], str)
    sound = json.dumps(row, indent=indent, ensure_ascii=ascii)
    for at, cut, piece in [(0, 0, ""), *edits]:
        text = sound[: at % len(sound)] + piece + sound[at % len(sound) + cut :]
        data = text.encode(errors="surrogatepass")
        members = Members(data, np.array([0]), np.array([len(data)]), OBJECT)
        try:
            value = json.loads(text, object_pairs_hook=tuple, **as_written)
        except ValueError:
            assert members.counts[0] == INVALID
        else:
            assert list(found(members)) == expected(value)


PIECES = [
    *(b",", b",", b"\n", b"\n", b"\r\n", b"\r", b'"', b"'", b" ", b"\t", b"\\", b"%", b"?", b"\0"),
    *(b"1", b"2.5", b"-", b"e", b"nan", b"a", b"NA", b"{", b"}", b"[", b"]", b":", b"\x81"),
    *(b"1,a,b\n", b"2,", b'"x":', b'"label":', b'{"x":1}\n', b"{0 1,1 a}\n", b"null", b";"),
]
noise = st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join)
TOPS = {
    "csv": b"x,word,label\n1.5,a,b\n",
    "arff": ARFF.encode(),
    "jsonl": b'{"x": 1.5, "word": "a", "label": "b"}\n',
}


@pytest.mark.parametrize("format", TOPS)
@seeded
@given(body=noise, size=st.integers(1, 20))
def test_noise_gives_the_same_rows_and_faults_however_it_arrives(format, body, size):
    def outcome(content, size, position):
        columns = Columns(text=("word", "label"))
        chunks = list(piped(content, size, columns, position=position, set_aside=True, decimal="."))
        return rows_of(chunks), [(bad.line, bad.text) for chunk in chunks for bad in chunk.bad]

    content, known = TOPS[format] + body, {"names": NAMES, "kinds": {"x": "number"}}
    assert outcome(content, size, known) == outcome(content, 10_000, known)


HEADINGS = [
    *(
        b"@relation r\n",
        b"@attribute ",
        b"@attribute label ",
        b"@data\n",
        b"date ",
        b"real",
        b"yyyy",
    ),
    *(
        b"label",
        b"01/02/2024",
        b"2024-02-30",
        b" 25:00",
        b"\xff\xfe",
        b"\xe9",
        b"\x1f\x8b",
        b"\\ud800",
    ),
]


@pytest.mark.parametrize("format", [None, *TOPS])
@seeded
@given(
    pieces=st.lists(st.sampled_from(PIECES + HEADINGS) | st.binary(max_size=3), max_size=30),
    columns=st.sampled_from([Columns(), Columns(text=("label",)), Columns(time="label")]),
)
def test_any_bytes_give_rows_or_a_one_line_error(tmp_path, format, pieces, columns):
    try:
        assert rows_of(read(write(tmp_path, b"".join(pieces), "data"), columns, format=format))
    except InputError as error:
        assert str(error).isprintable()
