import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import piped, read, rows_of, write

from windshift.errors import InputError
from windshift.streams.files import overlap, progress
from windshift.streams.source import Columns

WITH_IDS = Columns(exact=("id",), time="t", identity=("id",))
NO_IDS = Columns(exact=("id",), time="t")
ROWS = list(range(600))


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def save(request, tmp_path, monkeypatch):
    """Writes rows with these numbers, of which each `per_tick` share a time."""
    monkeypatch.setattr(progress, "CHUNK_ROWS", 50)

    def save(numbers, name="log", per_tick=1):
        rows = [{"id": n, "t": n // per_tick, "x": n % 7} for n in numbers]
        if request.param == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), tmp_path / name)
            return str(tmp_path / name)
        lines = map(json.dumps, rows)
        if request.param == "csv":
            lines = ["id,t,x", *(",".join(map(str, row.values())) for row in rows)]
        return write(tmp_path, "".join(f"{line}\n" for line in lines), name)

    return save


def ids(chunks):
    return [int(row["id"]) for row in rows_of(chunks)]


def jittered(numbers, reach):
    rng = random.Random(0)
    return sorted(numbers, key=lambda n: n + rng.uniform(0, reach))


LAYOUTS = {
    "sorted": [ROWS],
    "reversed": [ROWS[::-1]],
    "shuffled": [jittered(ROWS, 1e6)],
    "jittered": [jittered(ROWS, 30)],
    "days out of order": [ROWS[400:], ROWS[:150], ROWS[150:400]],
    "partitions": [ROWS[2::3], ROWS[::3], ROWS[1::3]],
    "overlapping": [ROWS[200:], ROWS[:350], ROWS[250:300]],
    "overlapping and reversed": [ROWS[:99:-1], ROWS[300::-1]],
}


@pytest.mark.parametrize("columns", [WITH_IDS, NO_IDS])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_sorted_rows_from_any_position(save, layout, columns):
    paths = [save(numbers, f"part{i}") for i, numbers in enumerate(LAYOUTS[layout])]
    chunks = list(read(paths, columns, {}))
    assert ids(chunks) == ROWS
    for i, chunk in list(enumerate(chunks))[::3]:
        resumed = list(read(paths, columns, chunk.position))
        assert ids(resumed) == ids(chunks[i + 1 :])
        if resumed:
            assert ids(read(paths, columns, resumed[0].position)) == ids(resumed[1:])


def test_rows_of_one_time_keep_their_order_and_are_reversed_with_their_file(save):
    assert ids(read(save(ROWS[::-1], per_tick=70), WITH_IDS)) == ROWS
    paths = [save(ROWS[100:], "late", 70), save(ROWS[:100], "early", 70)]
    assert ids(read(paths, NO_IDS)) == ROWS


def test_only_disorder_needs_memory(save):
    assert ids(read(save(jittered(ROWS, 10)), WITH_IDS, max_memory=16_000)) == ROWS
    with pytest.raises(InputError, match=r"out of time order.*--max-memory"):
        list(read(save(ROWS[::-1]), WITH_IDS, max_memory=16_000))


def after(first, second, columns=WITH_IDS):
    """What a second run reads. `second` makes its file."""
    position = list(read(first, columns, {}))[-1].position
    return ids(read(second(), columns, position))


@pytest.mark.parametrize("columns", [WITH_IDS, NO_IDS])
@pytest.mark.parametrize("name", ["log", "next"])
@pytest.mark.parametrize("step", [1, -1])
def test_tomorrows_export_overlaps_todays(save, caplog, columns, name, step):
    today = save(ROWS[:400][::step], per_tick=3)
    assert after(today, lambda: save(ROWS[100:][::step], name, 3), columns) == ROWS[400:]
    assert "passed over 300 rows" in caplog.text


def test_an_overlap_longer_than_the_memory_of_rows(save, monkeypatch):
    monkeypatch.setattr(overlap, "REMEMBERED_ROWS", 100)
    monkeypatch.setattr(overlap, "_BLOCK_ROWS", 10)
    assert after(save(ROWS[:500]), lambda: save(ROWS[50:], "next")) == ROWS[500:]


def test_new_rows_of_the_latest_time_are_never_taken_as_forgotten(save, monkeypatch):
    monkeypatch.setattr(overlap, "REMEMBERED_ROWS", 100)
    monkeypatch.setattr(overlap, "_BLOCK_ROWS", 10)
    second = after(save(ROWS[:300], per_tick=1000), lambda: save(ROWS[250:], "next", 1000))
    assert second == ROWS[300:]


def test_early_rows_that_are_new_are_kept(save, caplog):
    assert after(save(ROWS[::2]), lambda: save(ROWS[1::2], "other")) == ROWS[1::2]
    assert "299 rows timed before" in caplog.text
    assert after(save([*ROWS[:50], *ROWS[51:99]]), lambda: save(ROWS[20:100], "next")) == [50, 99]


def test_rows_that_are_alike_by_chance_are_no_overlap(tmp_path):
    rng = random.Random(0)
    texts = ["".join(f"{t},{int(rng.random() < 0.1)}\n" for t in range(200)) for _ in "ab"]
    paths = [write(tmp_path, f"t,id\n{text}", f"{i}.csv") for i, text in enumerate(texts)]
    assert len(rows_of(read(paths, NO_IDS))) == 400


def test_a_row_with_no_time_stays_behind_the_one_before(tmp_path):
    assert ids(read(write(tmp_path, "id,t\n3,9\n4,\n1,5\n2,\n5,10\n"), WITH_IDS)) == [1, 2, 3, 4, 5]


def test_a_row_with_no_time_is_known_in_an_overlap(tmp_path):
    today = write(tmp_path, "id,t\n1,1\n2,\n3,3\n")
    assert after(today, lambda: write(tmp_path, "id,t\n2,\n3,3\n4,4\n", "next")) == [4]


@pytest.mark.parametrize("columns", [WITH_IDS, NO_IDS])
@pytest.mark.parametrize(
    "blank", [range(60, 100), range(50, 80), range(0, 160, 2), range(100)], ids=str
)
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("order", [1, -1])
def test_an_overlap_may_have_blank_times(tmp_path, monkeypatch, columns, blank, step, order):
    monkeypatch.setattr(progress, "CHUNK_ROWS", 15)
    lines = [f"{n},{'' if n in blank else n}\n" for n in range(160)]
    parts = [lines[:100], lines[60:]][::order]
    paths = [
        write(tmp_path, "id,t\n" + "".join(p[::step]), f"{i}.csv") for i, p in enumerate(parts)
    ]
    assert sorted(ids(read(paths, columns))) == ROWS[:160]
    assert (
        sorted(ids(read(paths[0], columns)) + after(paths[0], lambda: paths[1], columns))
        == ROWS[:160]
    )


def test_an_export_may_continue_one_file_and_overlap_another(save):
    paths = [save(ROWS[:50], "a"), save(ROWS[100:300], "b")]
    assert after(paths, lambda: save(ROWS[:200], "c")) == ROWS[50:100]


def test_a_late_date_shows_the_order_of_day_and_month(tmp_path):
    late = write(tmp_path, "id,t\n2,02/03/2024\n", "a.csv")
    later = write(tmp_path, gzip.compress(b"id,t\n3,02/13/2024\n1,01/04/2024\n"), "b.gz")
    assert ids(read([late, later], WITH_IDS)) == [1, 2, 3]


def test_a_pipe_is_taken_as_it_comes():
    assert ids(piped(b"id,t\n2,2\n1,1\n", 100, WITH_IDS)) == [2, 1]


def test_a_malformed_row_is_set_aside_once_while_other_rows_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "CHUNK_ROWS", 50)
    lines = [f"{n},{n}\n" if n % 100 else "oops\n" for n in jittered(ROWS, 30)]
    path = write(tmp_path, "id,t\n" + "".join(lines))

    def outcome(chunks):
        return ids(chunks), [bad.line for chunk in chunks for bad in chunk.bad]

    chunks = list(read(path, WITH_IDS, {}, set_aside=True))
    assert list(map(len, outcome(chunks))) == [594, 6]
    for i, chunk in enumerate(chunks):
        resumed = list(read(path, WITH_IDS, chunk.position, set_aside=True))
        assert outcome(resumed) == outcome(chunks[i + 1 :])


def exports(tmp_path, *parts):
    """How many rows are read from files of these lines, a run for each."""
    position, count = {}, 0
    for number, lines in enumerate(parts):
        path = write(tmp_path, "t,id\n" + "".join(lines), f"{number}.csv")
        chunks = list(read(path, NO_IDS, position))
        position, count = chunks[-1].position, count + len(ids(chunks))
    return count


def test_rows_with_no_time_may_stand_last_in_each_export(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "CHUNK_ROWS", 50)
    lines = [f"{n if n % 10 else ''},{n}\n" for n in ROWS]
    parts = [sorted(part, key=lambda line: line[0] == ",") for part in (lines[:400], lines[200:])]
    assert exports(tmp_path, *parts) == 600


@pytest.mark.parametrize(("stop", "start"), [(402, 201), (300, 300)])
def test_alike_rows_with_no_time_go_by_their_neighbours(tmp_path, stop, start):
    lines = [f"{'' if n % 3 == 1 else n},{n % 50}\n" for n in ROWS]
    assert exports(tmp_path, lines[start:], lines[:stop]) == 600


def test_alike_rows_with_no_time_in_a_shuffled_overlap_are_in_doubt(tmp_path, caplog):
    lines = [f"{'' if n % 3 == 1 else n},{n % 2}\n" for n in ROWS]
    exports(tmp_path, lines[:400], [lines[n] for n in jittered(ROWS[200:], 1e6)])
    assert "only --id could show to be new or not: passed over" in caplog.text


def test_a_late_row_does_not_hide_an_overlap_of_varied_rows(tmp_path, caplog):
    lines = [f"{n},{n}\n" for n in ROWS]
    assert exports(tmp_path, lines[:300] + lines[301:400], lines[200:]) == 600
    assert "1 row that only --id could show to be new or not: taken as new" in caplog.text
