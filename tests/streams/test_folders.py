import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet
from reading import read, rows_of, write

from windshift.errors import InputError
from windshift.streams.files import locations, overlap, positions, progress
from windshift.streams.source import Columns

PLAIN = Columns(text=("label",))
TIMED = Columns(text=("label",), time="at")
WITH_IDS = Columns(text=("label",), time="at", exact=("id",), identity=("id",), label="label")
N = np.arange(900)
ROWS = pa.table({"id": N, "at": N // 7, "label": np.random.default_rng(0).integers(2, size=900)})
ROLES = pytest.mark.parametrize("columns", [PLAIN, TIMED, WITH_IDS], ids=["plain", "time", "ids"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(positions, "SETTLE_SECONDS", -1)


def put(name, table):
    (path := Path("log", name)).parent.mkdir(parents=True, exist_ok=True)
    (csv.write_csv if name.endswith(".csv") else parquet.write_table)(table, path)


def shuffled(table):
    return table.take(np.random.default_rng(1).permutation(len(table)))


class Runs:
    def __init__(self, columns):
        self.columns, self.position = columns, {}

    def rows(self):
        chunks = list(read("log", self.columns, self.position))
        self.position = chunks[-1].position if chunks else self.position
        return rows_of(chunks)

    def ids(self):
        return sorted(int(row["id"]) for row in self.rows())


def test_partitions_become_columns_and_other_files_are_passed_over(caplog):
    put("day=10/shop=7/part.parquet", ROWS[2:3])
    put("day=2/shop=a%2Fb/part.csv", ROWS[1:2])
    put("day=1/shop=1/000000_0", ROWS[:1])
    put("day=11/shop=__HIVE_DEFAULT_PARTITION__/part.csv", ROWS[:0])
    write(Path("log/day=11/shop=__HIVE_DEFAULT_PARTITION__"), '{"id":3,"label":1}\n', "a.jsonl")
    for name in ("_SUCCESS", ".part.csv", "_temporary/0/part.csv", "README.md"):
        put(name, ROWS)
    found = [(row["id"], row["day"], row["shop"]) for row in rows_of(read("log"))]
    assert found == [(0, 1, "1"), (1, 2, "a/b"), (2, 10, "7"), (3, 11, None)]
    assert ["README.md" in each for each in caplog.messages] == [True]


def test_a_partition_may_be_the_time_and_equal_files_in_two_are_both_read():
    for name in ("shop=a/day=2026-01-02/x.csv", "shop=b/day=2026-01-01/x.csv"):
        put(name, ROWS)
    rows = Runs(Columns(time="day", exact=("shop",))).rows()
    assert [row["shop"] for row in rows] == ["b"] * 900 + ["a"] * 900


def test_a_folder_with_no_rows_is_an_error():
    put("_SUCCESS", ROWS)
    with pytest.raises(InputError, match="log has no rows"):
        list(read("log"))


@ROLES
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_only_new_files_are_opened(columns, kind, monkeypatch):
    for day in range(3):
        put(f"day={day}/a.{kind}", ROWS[100 * day : 100 * day + 100])
    put(f"day=2/empty.{kind}", ROWS[:0])
    runs, opened, real = Runs(columns), set(), locations.Location.open
    assert runs.ids() == list(range(300))
    monkeypatch.setattr(locations.Location, "open", lambda f: opened.add(f.name) or real(f))
    assert (runs.ids(), opened) == ([], set())
    put(f"day=2/b.{kind}", ROWS[300:400])
    assert (runs.ids(), opened) == (list(range(300, 400)), {f"log/day=2/b.{kind}"})


@ROLES
@pytest.mark.parametrize("names", [["all.parquet"], ["1.parquet"], ["x.csv", "y.csv"]], ids=str)
@pytest.mark.parametrize("order", [pa.table, shuffled])
@pytest.mark.parametrize("stop", [300, 400])
def test_a_compacted_partition_gives_only_its_unread_rows(columns, names, order, stop):
    runs = Runs(columns)
    for part in range(3):
        put(f"day=1/{part}.parquet", ROWS[100 * part : 100 * part + 100])
    runs.ids()
    for start, end in ((300, stop), (stop, 500)):
        shutil.rmtree("log")
        rows, size = order(ROWS[:end]), end // len(names)
        for index, name in enumerate(names):
            put(f"day=1/{name}", rows[index * size : (index + 1) * size])
        assert runs.ids() == list(range(start, end))


@ROLES
@pytest.mark.parametrize("order", [pa.table, shuffled])
def test_old_files_may_outlast_the_compacted_one_and_its_rows_be_forgotten(
    columns, order, monkeypatch
):
    monkeypatch.setattr(overlap, "REMEMBERED_ROWS", 50)
    monkeypatch.setattr(overlap, "_BLOCK_ROWS", 1)
    for name, rows in (("1/a", ROWS[:100]), ("1/b", ROWS[100:200]), ("2/a", ROWS[200:899])):
        put(f"day={name}.csv", rows)
    (runs := Runs(columns)).ids()
    put("day=1/all.parquet", order(ROWS[:200]))
    assert runs.ids() == []
    shutil.rmtree("log/day=1")
    put("day=1/again.parquet", shuffled(pa.concat_tables([ROWS[:200], ROWS[899:]])))
    if columns is PLAIN:
        with pytest.raises(InputError, match="cannot be told apart"):
            runs.ids()
    else:
        assert runs.ids() == [899]


MOVES = {  # from which folders, to which, and whether their column is kept
    "plain folders": ("{}", "all", False),
    "column kept": ("part={}", ".", True),
    "column dropped": ("day=1/part={}", "day=1", False),
    "column gained": ("part={}", "month=1", True),
    "column exchanged": ("part={}", "month=1", False),
}


@ROLES
@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize(("order", "stop"), [(pa.table, 400), (shuffled, 300)])
@pytest.mark.parametrize("old_files_stay", [False, True])
def test_several_folders_may_be_compacted_into_one(
    columns, move, order, stop, old_files_stay, monkeypatch
):
    monkeypatch.setattr(overlap, "REMEMBERED_ROWS", 50)
    monkeypatch.setattr(overlap, "_BLOCK_ROWS", 1)
    old, new, is_kept = MOVES[move]
    for part in range(3):
        put(f"{old.format(part)}/a.csv", ROWS[100 * part : 100 * part + 100])
    (runs := Runs(columns)).ids()
    if not old_files_stay:
        shutil.rmtree("log")
    rows = ROWS.append_column("part", [N // 100]) if is_kept else ROWS
    put(f"{new}/all.parquet", order(rows[:stop]))
    assert runs.ids() == list(range(300, stop))
    assert runs.ids() == []


def test_equal_rows_in_a_later_partition_are_new():
    put("day=1/a.csv", ROWS)
    (runs := Runs(PLAIN)).ids()
    shutil.rmtree("log")
    put("day=2/a.parquet", ROWS)
    assert runs.ids() == list(range(900))


def test_rows_that_are_alike_tell_compaction_from_retention():
    labels, runs = ROWS.select(["label"]), Runs(PLAIN)
    put("a.csv", labels[:100])
    put("b.csv", labels[100:200])
    runs.rows()
    Path("log/a.csv").unlink()
    put("c.csv", labels[200:500])
    assert len(runs.rows()) == 300
    shutil.rmtree("log")
    put("d.parquet", pa.concat_tables([labels[500:550], labels[200:500], labels[100:200]]))
    assert len(runs.rows()) == 50


@ROLES
def test_a_run_may_stop_anywhere_in_a_compacted_partition(columns, monkeypatch):
    monkeypatch.setattr(progress, "CHUNK_ROWS", 60)
    put("a.parquet", ROWS[:200])
    (runs := Runs(columns)).ids()
    shutil.rmtree("log")
    put("b.parquet", (rows := shuffled(ROWS[:300]))[:150])
    put("c.parquet", rows[150:])
    chunks = list(read("log", columns, runs.position))
    for taken, chunk in enumerate(chunks, 1):
        rows = rows_of([*chunks[:taken], *read("log", columns, chunk.position)])
        assert sorted(int(row["id"]) for row in rows) == list(range(200, 300))


def test_short_files_of_alike_rows_are_known_together():
    labels, runs = ROWS.select(["label"]), Runs(PLAIN)
    for part in range(8):
        put(f"part/{part}.csv", labels[3 * part : 3 * part + 3])
    runs.rows()
    shutil.rmtree("log")
    put("all.parquet", labels[:30])
    assert [int(row["label"]) for row in runs.rows()] == labels["label"][24:30].to_pylist()


def test_a_short_file_that_is_deleted_takes_no_new_rows_with_it():
    labels, runs = pa.table({"label": [0, 0, 1]}), Runs(PLAIN)
    for day in range(4):
        shutil.rmtree("log", ignore_errors=True)
        put(f"{day}.csv", labels)
        assert len(runs.rows()) == 3


@pytest.mark.parametrize("every", [1, 10])
def test_rows_that_were_edited_in_a_compaction_are_said_to_count_twice(caplog, every):
    for part in range(3):
        put(f"{part}.csv", ROWS[300 * part : 300 * part + 300])
    (runs := Runs(PLAIN)).ids()
    shutil.rmtree("log")
    put("all.csv", shuffled(ROWS.set_column(1, "at", [N // 7 + (N % every == 0)])))
    assert runs.ids() == list(range(0, 900, every))
    assert f"{900 // every} rows of theirs cannot be found in log" in caplog.text
