import bz2
import gzip
import io
import json
import os
import re
import threading
import zipfile
from datetime import UTC, datetime
from itertools import islice
from math import inf
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from reading import LABEL, piped, read, rows_of, write

from windshift.errors import InputError
from windshift.streams.files.jsonl import JsonRows
from windshift.streams.files.layout import MAX_ROW_LINES
from windshift.streams.files.progress import CHUNK_CELLS, CHUNK_ROWS
from windshift.streams.source import MAX_COLUMNS, MAX_LINE_BYTES, Columns, ReadOptions

CLEAN = "size,city,label\n1.5,Zürich,yes\n,none,no\n-2000.25,New York,\n"
ROWS = [
    {"size": 1.5, "city": "Zürich", "label": "yes"},
    {"size": None, "city": "none", "label": "no"},
    {"size": -2000.25, "city": "New York", "label": None},
]
FAR_CELL = '<dimension ref="A1:XFD1048576"/>'
ARFF = (
    "% a note\n@RELATION r\n@attribute size real\n@attribute 'city' string\n"
    "@attribute label {yes, no}\n@DATA\n"
)


def parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("-2000", "−2.000"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("New York", ' "New York"').replace("1.5", '"1.5"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "missing": CLEAN.replace("\n,", "\n#N/A,").replace(",\n", ",NA\n"),
    "gzip": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(**{"log.csv": CLEAN, "__MACOSX/._log.csv": "?"}),
    "json lines": "".join(json.dumps(row) + "\n" for row in ROWS),
    "arff": ARFF + "1.5,Zürich,yes\n% a note\n?, \"none\", no % another\n-2000.25,'New York',?\n",
    "arff from moa": ARFF + "1.5,Zürich,yes,\n?,none,no,\n-2000.25,'New York',?,\n",
    "sparse": ARFF + "{0 1.5,1 Zürich}\n{0 ?, 1 none, 2 no}\n{0 -2000.25,1 'New York',2 ?}\n",
    "parquet": parquet(pa.Table.from_pylist(ROWS), row_group_size=2),
    "gzipped parquet": gzip.compress(parquet(pa.Table.from_pylist(ROWS))),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_clean_rows(tmp_path, form):
    path = write(tmp_path, SAVED_AS[form], "data")
    assert rows_of(read(path)) == ROWS
    assert rows_of(read(path, Columns())) == ROWS
    assert rows_of(piped((tmp_path / "data").read_bytes(), 3)) == ROWS


def column(tmp_path, cells, columns=LABEL, **options):
    text = "x,label\n" + "".join(f'"{cell}",a\n' for cell in cells)
    return [row["x"] for row in rows_of(read(write(tmp_path, text), columns, **options))]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "inf", "-Infinity", "NaN", "None", "-", "1e3"], [1, inf, -inf, *[None] * 3, 1000]),
        (["$1,234.50", "1,000", "12%"], [1234.5, 1000, 12]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["True", "TRUE", "false"], ["true", "true", "false"]),
        (["None", "Gravel", "NA", "-"], ["None", "Gravel", None, "-"]),
        (["1", "2 to 4", "none", "more than 4"], ["1", "2 to 4", "none", "more than 4"]),
        (["10.0.0.1", "1.2.10"], ["10.0.0.1", "1.2.10"]),
        (["two\nlines", 'a ""b""'], ["two\nlines", 'a "b"']),
    ],
)
def test_spellings(tmp_path, cells, expected):
    assert column(tmp_path, cells) == expected


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.000000000", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M"),
        *("%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d %b %Y %H:%M", "%a, %B %d, %Y %H:%M"),
    ],
)
def test_dates(tmp_path, pattern):
    moments = [datetime(2024, 2, 1, 0, 5), datetime(2024, 1, 31, 12, 30)]
    assert column(tmp_path, [moment.strftime(pattern) for moment in moments]) == moments


@pytest.mark.parametrize("cell", ["2024-01-01T02:00:00+02:00", "31 Dec 2023 19:00 -0500"])
def test_zones_become_utc(tmp_path, cell):
    assert column(tmp_path, [cell]) == [datetime(2024, 1, 1, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("cell", "option", "choice", "expected"),
    [
        ("01/02/2024", "date_order", "mdy", datetime(2024, 1, 2)),
        ("1,234", "decimal", ",", 1.234),
        ("1,234", "decimal", ".", 1234),
    ],
)
def test_an_ambiguous_cell_names_its_option(tmp_path, cell, option, choice, expected):
    with pytest.raises(InputError, match=f"line 2, column 'x'.*give --{option.replace('_', '-')}"):
        column(tmp_path, [cell])
    assert column(tmp_path, [cell], **{option: choice}) == [expected]


def test_ids_keys_and_labels_stay_as_written(tmp_path):
    columns = Columns(text=("label",), exact=("id", "key"))
    expected = [{"id": "9007199254740993123", "key": "NA", "label": "01"}]
    for content in (
        "id,key,label\n9007199254740993123,NA,01\n",
        '{"id": 9007199254740993123, "key": "NA", "label": "01"}\n',
        parquet(pa.table({"id": [9007199254740993123], "key": ["NA"], "label": ["01"]})),
    ):
        assert rows_of(read(write(tmp_path, content, "data"), columns)) == expected


def test_missing_replaces_the_usual_spellings(tmp_path):
    path = write(tmp_path, "x,label\n-999.0,NA\nNA,unknown\n")
    rows = rows_of(read(path, missing=["-999", "unknown"]))
    assert rows == [{"x": None, "label": "NA"}, {"x": None, "label": None}]


def test_what_comes_late_in_a_long_file(tmp_path):
    text = "n,late,city,label\n" + "1,,a,y\n" * 600_000 + "1.5,2,Zürich,y\n"
    chunks = list(read(write(tmp_path, text.encode("cp1252"))))
    assert chunks[0].rows["late"].type == pa.null()
    assert chunks[-1].rows[-1:].to_pylist() == [
        {"n": 1.5, "late": 2, "city": "Zürich", "label": "y"}
    ]
    assert sum(len(chunk.rows) for chunk in chunks) == 600_001
    assert max(len(chunk.rows) for chunk in chunks) <= CHUNK_ROWS
    assert 0 < chunks[0].done < chunks[1].done < chunks[-1].done == 1


def test_words_passed_on_as_text_never_turn_into_missing_numbers():
    content = b"x,label\n" + b"None,a\n" * 3 + b"1.5,a\n"
    with pytest.raises(InputError, match=r"line 5.*--missing"):
        list(piped(content, 1))
    assert [row["x"] for row in rows_of(piped(content, 1, missing=["None"]))] == [None] * 3 + [1.5]


def test_text_that_is_not_utf_8_is_read_as_windows_1252_with_a_note(tmp_path, caplog):
    assert rows_of(read(write(tmp_path, "label\né\n"))) == [{"label": "é"}]
    assert not caplog.text
    path = write(tmp_path, "label\né\n".encode() + b"\x93\xe9\x94\n")
    assert [row["label"] for row in rows_of(read(path))] == ["é", "“é”"]
    assert caplog.text.count("--encoding") == 1


def test_a_given_encoding(tmp_path):
    path = write(tmp_path, "x|label\n1|ポ表\n".encode("shift_jis"))  # ポ holds the byte of |
    assert rows_of(read(path, encoding="shift_jis")) == [{"x": 1, "label": "ポ表"}]


def test_an_ignored_column_changes_nothing(tmp_path):
    notes = [b"note", b"\xff\x81;\t", b'"1,5\n"', b'5" disk']
    content = b"".join(
        line + b"," + note + b"\n"
        for line, note in zip(CLEAN.encode().splitlines(), notes, strict=True)
    )
    path = write(tmp_path, content)
    assert rows_of(read(path, Columns(text=("label",), ignore=("note",)))) == ROWS
    cities = rows_of(read(path, Columns(text=("city",), only=True)))
    assert cities == [{"city": row["city"]} for row in ROWS]


def test_an_optional_column_may_be_absent_or_come_late():
    columns = Columns(text=("label",), optional=("label",))
    assert [len(chunk.rows) for chunk in piped(b"x,y\n1,2\n3,4\n", 1, columns)] == [1, 1]
    rows = rows_of(piped(b'{"x": 1}\n{"x": 2, "label": 0}\n', 1, columns))
    assert rows == [{"x": 1, "label": None}, {"x": 2, "label": "0"}]


def test_column_names(tmp_path):
    def names(text, columns=LABEL, **options):
        return next(read(write(tmp_path, text), columns, **options)).rows.schema.names

    assert names("0,1,2,label\n5,6,7,a\n") == ["0", "1", "2", "label"]
    assert names(",a,a,LABEL \n5,6,7,a\n") == ["1", "a", "a.2", "label"]
    assert names("a;b,c,label\n5,6,a\n") == ["a;b", "c", "label"]
    assert names("5,6,a\n", Columns(), header=False) == ["1", "2", "3"]
    assert names("5,a,7\n", names=["x", "label"]) == ["x", "label", "3"]
    listing = write(tmp_path, "x,continuous\nlabel,symbolic\n", "names.csv")
    assert names("5,a,7\n", names=listing) == ["x", "label", "3"]


def test_files_are_matched_by_column_name(tmp_path):
    first = write(tmp_path, "x,label\n1.5,a\n")
    second = write(tmp_path, "Label;X\nb;2,5\n", "b.csv")
    third = write(tmp_path, parquet(pa.table({"label": [1.0, float("nan")], "x": [3, 4]})), "c")
    rows = rows_of(read([first, second, third]))
    assert [tuple(row.values()) for row in rows] == [(1.5, "a"), (2.5, "b"), (3, "1"), (4, None)]


def test_features_come_and_go_but_a_role_may_not(tmp_path):
    texts = ["x,zip,label\n1,7,a\n", "y,label\n2,b\n", "X,label\n3,c\n", "x\n4\n"]
    paths = [write(tmp_path, text, f"{i}.csv") for i, text in enumerate(texts)]
    columns = Columns(text=("label", "zip"), categorical=("zip",))
    assert rows_of(read(paths[:3], columns)) == [
        {"x": 1, "zip": "7", "label": "a"},
        {"y": 2, "label": "b"},
        {"x": 3, "label": "c"},
    ]
    with pytest.raises(InputError, match="no column 'label'"):
        list(read(paths, columns))


def test_an_ignored_column_need_only_be_in_some_file(tmp_path, caplog):
    paths = [write(tmp_path, "label\na\n"), write(tmp_path, "label,note\nb,c\n", "b.csv")]
    columns = Columns(text=("label",), ignore=("note", "typo"))
    assert rows_of(read(paths, columns)) == [{"label": "a"}, {"label": "b"}]
    assert caplog.messages == ["No file has a column 'typo'."]
    with pytest.raises(InputError, match="no column 'typo'"):
        list(read(paths[1], columns))


def test_a_json_key_that_comes_late_is_a_new_column(tmp_path):
    lines = '{"label": "a"}\n' * 200 + '{"label": "b", "x": 1}\n{"label": "c"}\n'
    rows = rows_of(read(write(tmp_path, lines, "data")))
    assert rows[199:] == [{"label": "a"}, {"label": "b", "x": 1}, {"label": "c", "x": None}]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_lists_of_numbers_stay_whole(tmp_path, format):
    rows = [{"e": e, "label": "a"} for e in ([0.5, 1], None, [2, None], *[[3, 4]] * 200, [1, 2, 3])]
    content = "\n".join(map(json.dumps, rows))
    if format == "parquet":
        content = parquet(pa.Table.from_pylist(rows))
    chunks = list(read(write(tmp_path, content, "data"), set_aside=True))
    assert rows_of(chunks) == rows[:-1]
    assert ["list of 2 numbers" in bad.reason for chunk in chunks for bad in chunk.bad] == [True]


def test_other_json_lists_are_a_column_for_each_item(tmp_path):
    path = write(tmp_path, '{"label": "a", "ids": [1, 2], "tags": ["x"], "e": [0.5, 2]}', "data")
    (row,) = rows_of(read(path, position={"names": ["label", "e.0", "e.1"]}))
    assert row == {"label": "a", "ids.0": 1, "ids.1": 2, "tags.0": "x", "e.0": 0.5, "e.1": 2}


def test_json_rows_may_differ_in_keys_order_nesting_and_types(tmp_path):
    lines = [
        '{"label": 1.10, "u": {"age": 30, "tags": []}, "code": 7, "note": "\\ud800"}',
        '\ufeff{"code": "x\\"\\u00e9", "u.age": "31", "l\\u0061bel": true, "note": {"a": [1]}}',
        '{"code": "first", "u": {"age": NaN, "tags": [{"k": "\\ud83d\\ude00"}]}, "code": "last"}',
    ]
    path = write(tmp_path, "\n".join([*lines, ""]), "data.jsonl")
    assert rows_of(read(path, Columns(text=("label",), ignore=("note",)))) == [
        {"label": "1.10", "u.age": 30, "code": "7", "u.tags.0.k": None},
        {"label": "true", "u.age": 31, "code": 'x"é', "u.tags.0.k": None},
        {"label": None, "u.age": None, "code": "last", "u.tags.0.k": "😀"},
    ]


def test_json_keys_that_never_repeat_do_not_fill_memory(tmp_path):
    lines = ['{"label": "a"}\n'] * 100 + [f'{{"k{n}": 1}}\n' for n in range(8000)]
    _, second = islice(read(write(tmp_path, "".join(lines), "data")), 2)
    assert second.rows.num_rows * second.rows.num_columns <= 2 * CHUNK_CELLS


@pytest.mark.parametrize("odd", ["3", '"word"', '[1.5, "word"]', "[[1.5], [2]]"])
def test_an_odd_value_among_embeddings_costs_only_its_row(tmp_path, odd):
    lines = [f'{{"label": "a", "e": {e}}}\n' for e in [*["[0.5, 1]"] * 100, odd, "[]", "[2, 3]"]]
    chunks = list(read(write(tmp_path, "".join(lines), "data"), set_aside=True))
    assert [row["e"] for row in rows_of(chunks)[99:]] == [[0.5, 1], None, [2, 3]]
    assert [bad.line for chunk in chunks for bad in chunk.bad] == [101]


def test_parquet_ids_and_far_dates(tmp_path):
    uuid, never = UUID(int=2**127 + 5), datetime(9999, 12, 31)
    table = pa.table(
        {
            "a": pa.array([uuid.bytes], pa.binary(16)).cast(pa.uuid()),
            "b": pa.array([uuid.bytes], pa.binary(16)),
            "c": [b"\xff\x00"],
            "d": [b"T1"],
            "ends": [never],
        }
    )
    path = write(tmp_path, parquet(table, use_deprecated_int96_timestamps=True), "data")
    assert rows_of(read(path, Columns(exact=tuple("abcd")))) == [
        {"a": str(uuid), "b": str(uuid), "c": "ff00", "d": "T1", "ends": never}
    ]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path, caplog):
    moment = datetime(2024, 1, 2, 3, 4, 5)
    with xlsxwriter.Workbook(path := str(tmp_path / "log.xlsx")) as book:
        book.add_worksheet("About").write(0, 0, "Made for a test")
        sheet = book.add_worksheet("Log")
        for number, row in enumerate([["Title"], ["x", "at", "label"], [1e-12, None, "1.10"]]):
            sheet.write_row(number, 1, row)
        sheet.write(2, 2, moment, book.add_format({"num_format": "dd/mm/yy hh:mm"}))
    assert rows_of(read(path)) == [{"x": 1e-12, "at": moment, "label": "1.10"}]
    assert "About" in caplog.text


@pytest.mark.parametrize(
    ("first", "last", "notes"),
    [
        ("", "Total,6,\n,,\n", ["totals"]),
        (",kg,\n", "", ["units"]),
        (",-,\n", "SUM,6,", ["units", "totals"]),
    ],
)
def test_units_and_totals_are_passed_over_with_a_note(tmp_path, caplog, first, last, notes):
    text = f"id,x,label\n{first}A,1,a\nB,2,b\nC,3,a\n{last}"
    assert [row["x"] for row in rows_of(read(write(tmp_path, text)))] == [1, 2, 3]
    assert re.findall("has (units|totals)", caplog.text) == notes
    assert [row["x"] for row in rows_of(piped(text.encode(), 1000))] == [1, 2, 3]


def test_rows_that_only_look_like_units_or_totals_are_kept(tmp_path):
    assert len(rows_of(read(write(tmp_path, "label,x\ntotal,1\npart,2\ntotal,3\n")))) == 3
    with pytest.raises(InputError, match="line 2"):
        list(read(write(tmp_path, "x,label\noops,rare\n1,a\n2,b\n3,a\n")))


def test_arff_declarations(tmp_path):
    text = (
        "@relation r\n@attribute zip {1,2}\n@attribute 'it\\'s' {NA,'a,b'}\n"
        "@attribute day date \"dd/MM/yyyy'T'HH\"\n@attribute label numeric\n@data\n"
        "2,'a,b',01/02/2024T10,1\n{2 ?}\n"
    )
    assert rows_of(read(write(tmp_path, text, "a.arff"))) == [
        {"zip": "2", "it's": "a,b", "day": datetime(2024, 2, 1, 10), "label": "1"},
        {"zip": "1", "it's": "NA", "day": None, "label": "0"},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("x,label\n\n", "has no rows"),
        (ARFF, "has no rows"),
        (parquet(pa.table({"label": pa.array([], pa.string())})), "has no rows"),
        ("x,y\n1,2\n", "no column 'label'; it has x, y"),
        ('{"x": 1}\n', "no column 'label'; it has x"),
        ("label,label\n1,2\n", "two columns named"),
        ("@relation r\n@attribute label relational\n@end label\n@data\n", "relational"),
        ("@relation r\n@attribute label real\n", "no @data"),
        (parquet(pa.table({"label": [["a"]]})), "--ignore"),
        (SAVED_AS["parquet"][:-20], "cannot be read as Parquet"),
        (SAVED_AS["gzip"][:-12], "cut short"),
        ("\n" * 300 + CLEAN, "starts with 100 blank lines"),
        (b"PK\x03\x04\x14\x00", "cannot be unzipped"),
        (zipped(a=CLEAN, b=CLEAN), "must hold one file"),
        (zipped(**{"xl/workbook.xml": "?"}), "cannot be read as a workbook"),
        (zipped(**{"xl/workbook.xml": "", "xl/worksheets/a": FAR_CELL}), "50,000,000 cells"),
        (gzip.compress(SAVED_AS["bz2"]), "packed twice"),
        ("x," * MAX_COLUMNS + "label\n1\n", "limit of 50,000 columns"),
        (gzip.compress(b"x,label\n1,a\n" + b"0" * 2 * MAX_LINE_BYTES, 1), "16 MB, at line 3"),
        (gzip.compress(b"x,label\n1,a\n" + b"\n" * 9_000_000, 1), "too many blank lines"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals(tmp_path, content, message):
    path = write(tmp_path, content, "data")
    with pytest.raises(InputError, match=message) as error:
        list(read(path))
    assert str(error.value).startswith(path)
    assert "\n" not in str(error.value)


def test_a_forgotten_header_option_and_a_missing_file(tmp_path):
    path = write(tmp_path, "0.5,3,a\n0.1,2,b\n")
    with pytest.raises(InputError, match="--no-header"):
        list(read(path, Columns()))
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        read([path, str(tmp_path / "absent")])


JSON_ROW = '{"size": 1, "city": "a", "label": "yes"}\n'


@pytest.mark.parametrize(
    ("top", "good", "bad", "where"),
    [
        ("size,city,label\n", "1,a,yes\n", "1,a", "column 'label'"),
        ("size,city,label\n", "1,a,yes\n", "1,a,yes,b", "column 4"),
        ("Title\r\n\r\nsize,city,label\r\n", '1,"a\r\nb",yes\r\n', "oops,a,yes", "column 'size'"),
        ("size,city,label\n", '1,"a",yes\n', '1,"a,yes', "a quote"),
        (ARFF, "1,a,yes\n", "1,a,maybe", "column 'label'"),
        (ARFF, "1,a,yes\n", "{7 1}", "a quote, a brace"),
        (ARFF, "1,a,yes\n", "1,a,'yes", "a quote, a brace"),
        ("", JSON_ROW, '{"size": 1,', "character"),
        ("", JSON_ROW, "[1]", "the line is not one JSON object"),
        ("", JSON_ROW, '{"size": "oops"}', "column 'size'"),
        ("", JSON_ROW, '{"city": "\\ud800"}', "column 'city'.*surrogate"),
        ("", JSON_ROW, '{"\\udc00": 1}', "a key.*surrogate"),
        ("", JSON_ROW, '{"city": ' + "[" * 70 + "1" + "]" * 70 + "}", "the line is nested deeper"),
    ],
)
def test_a_malformed_row(tmp_path, top, good, bad, where):
    before = top + good * 5
    line = before.count("\n") + 1
    path, chunks = write(tmp_path, before + bad + "\n" + good * 3, "data"), []
    with pytest.raises(InputError, match=f"data, line {line}, {where}"):
        chunks.extend(read(path))
    assert len(rows_of(chunks)) == 5

    others = list(read(path, set_aside=True))
    assert rows_of(others) == rows_of(chunks)[:1] * 8
    assert [(row.line, row.text) for chunk in others for row in chunk.bad] == [(line, bad)]

    write(tmp_path, before + good * 4, "data")
    assert len(rows_of(read(path, position=chunks[-1].position))) == 4


def test_a_quote_that_never_closes_does_not_hold_up_a_pipe():
    rows = b"".join(b"%d,a\n" % i for i in range(3 * MAX_ROW_LINES))
    chunks = list(piped(b'x,label\n1,a\n2,"a\n' + rows, 20_000, set_aside=True))
    assert [bad.line for chunk in chunks for bad in chunk.bad] == [3]
    assert len(rows_of(chunks)) == 1 + 3 * MAX_ROW_LINES
    assert max(len(chunk.rows) for chunk in chunks) < 2 * MAX_ROW_LINES


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_yields_each_row_before_the_next_is_written(tmp_path):
    os.mkfifo(path := str(tmp_path / "pipe"))
    seen, in_time = threading.Semaphore(0), []

    def send():
        with open(path, "wb", buffering=0) as pipe:
            pipe.write(b"x,label\n")
            for i in range(3):
                pipe.write(b"%d,a\n" % i)
                in_time.append(seen.acquire(timeout=10))

    (sender := threading.Thread(target=send)).start()
    for i, chunk in enumerate(read(path)):
        assert chunk.rows.to_pylist() == [{"x": i, "label": "a"}]
        seen.release()
    sender.join()
    assert in_time == [True] * 3


def test_json_messages():
    messages = JsonRows(LABEL, ReadOptions())
    rows, faults = messages.convert([b'{"a": {"b": 1, "c": [true]}}', b"{", b""])
    assert rows.to_pylist() == [{"a.b": 1, "a.c.0": "true", "label": None}]
    assert sorted(faults) == [1, 2]

    resumed = JsonRows(LABEL, ReadOptions(), json.loads(json.dumps(messages.saved())))
    rows, faults = resumed.convert([b'{"a": {"b": "x"}}', b'{"new": 1}', b'{\n"label": 1}'])
    assert rows.select(["label", "new"]).to_pydict() == {"label": [None, "1"], "new": [1, None]}
    assert list(faults) == [0] and "not a number" in faults[0]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_files_that_were_joined_repeat_their_header(tmp_path, start):
    assert rows_of(read(write(tmp_path, (start + CLEAN) * 3))) == ROWS * 3
    assert len(rows_of(read(write(tmp_path, "0,1\n0,1\n1,1\n"), Columns(text=("1",))))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"SQLite format 3\0\x10\0\x01\n", "sqlite:///FILE"),
        (b'[{"label": 1}]', "JSON array"),
        (b'[\n{"label": 1}\n]', "JSON array"),
    ],
)
def test_a_file_of_another_kind_is_called_so(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        list(read(write(tmp_path, content, "log.json" if b"[" in content else "log.db")))


def test_a_date_may_be_in_the_basic_format_of_iso_8601(tmp_path):
    path = write(tmp_path, "at\n20240131T140509Z\n20240131T150509+0100\n")
    moment = datetime(2024, 1, 31, 14, 5, 9, tzinfo=UTC)
    assert rows_of(read(path, Columns(time="at"))) == [{"at": moment}] * 2
