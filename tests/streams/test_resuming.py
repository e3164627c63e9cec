import gzip
import io
import os
import shutil
import time
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import piped, read, rows_of, write

from windshift.errors import InputError
from windshift.streams.files import positions, progress
from windshift.streams.source import Columns


def as_csv(numbers):
    return ("x,label\n" + "".join(f"{n},é\n" for n in numbers)).encode()


def as_parquet(numbers):
    file, numbers = io.BytesIO(), list(numbers)
    table = pa.table({"x": numbers, "label": ["é"] * len(numbers)})
    pq.write_table(table, file, row_group_size=len(numbers) // 3 + 1)
    return file.getvalue()


FORMS = {
    "csv": as_csv,
    "gzip": lambda numbers: gzip.compress(as_csv(numbers)),
    "utf-16": lambda numbers: as_csv(numbers).decode().replace("\n", "\r\n").encode("utf-16"),
    "jsonl": lambda numbers: "".join(f'{{"x": {n}, "label": "é"}}\n' for n in numbers),
    "arff": lambda numbers: (
        b"@relation r\n@attribute x real\n@attribute label string\n@data" + as_csv(numbers)[7:]
    ),
    "parquet": as_parquet,
}


@pytest.fixture(params=FORMS)
def save(request, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "CHUNK_ROWS", 40)
    return lambda numbers, name="log": write(tmp_path, FORMS[request.param](numbers), name)


class Job:
    """The same command, run again and again on one state."""

    def __init__(self):
        self.position = {}

    def __call__(self, *paths):
        chunks = list(read(paths, position=self.position))
        self.position = chunks[-1].position if chunks else self.position
        return [int(row["x"]) for row in rows_of(chunks)]


def test_every_position_gives_exactly_the_remaining_rows(save):
    paths = [save(range(100)), save(range(100, 200), "next")]
    chunks = list(read(paths))
    assert [row["x"] for row in rows_of(chunks)] == list(range(200))
    assert len(chunks) > 4
    for i, chunk in enumerate(chunks):
        assert rows_of(read(paths, position=chunk.position)) == rows_of(chunks[i + 1 :])


def test_a_log_that_grows_and_is_rotated(save):
    job, log = Job(), save(range(100))
    assert job(log) == list(range(100))
    assert job(log) == []
    assert job(save(range(150))) == list(range(100, 150))
    os.rename(save(range(160)), old := log + ".1")
    assert job(old, save(range(160, 400))) == list(range(150, 400))
    assert job(save(range(400, 410))) == list(range(400, 410))
    assert job(old, shutil.copy(old, log + ".copy"), log, save([7], "new")) == [7]


@pytest.mark.parametrize(
    "numbers", [[-1, *range(1, 100)], [*range(50), -1, *range(51, 120)], range(60), range(30, 130)]
)
def test_a_change_to_what_was_read_is_refused(save, numbers):
    job = Job()
    job(save(range(100)))
    with pytest.raises(InputError, match="changed in the part that was already read"):
        job(save(numbers))


def test_an_untouched_file_is_not_checked_again(tmp_path, monkeypatch):
    monkeypatch.setattr(positions, "SETTLE_SECONDS", -1)
    job, path = Job(), write(tmp_path, as_csv(range(5)))
    job(path)
    monkeypatch.setattr(positions.FilePositions, "_longest_prefix", None)
    assert job(path) == []


def test_a_file_compressed_since_it_was_read(tmp_path):
    job = Job()
    job(write(tmp_path, as_csv(range(5))))
    assert job(write(tmp_path, gzip.compress(as_csv(range(6))), "old.gz")) == [5]


def test_an_emptied_log_is_no_error(tmp_path):
    job = Job()
    job(write(tmp_path, as_csv(range(5))))
    assert job(write(tmp_path, "")) == job(write(tmp_path, "x,label\n")) == []


def test_a_log_cut_at_any_byte_has_each_row_read_once(tmp_path):
    whole = b"x,label\r\n10,ab\r\n20,cd\r\n30,ef\r\n"
    for cut in range(whole.index(b",ab") + 1 + 1, len(whole)):
        job = Job()
        assert job(write(tmp_path, whole[:cut])) + job(write(tmp_path, whole)) == [10, 20, 30]
        with pytest.raises(InputError, match="line 5,"):
            job(write(tmp_path, whole + b"40\r\n"))


def test_an_old_file_that_was_cut_short_is_malformed(tmp_path):
    os.utime(path := write(tmp_path, "x,label\n1,a\n2"), (0, 0))
    with pytest.raises(InputError, match="line 3,"):
        Job()(path)


def test_an_unfinished_last_line_waits_for_its_end(tmp_path):
    job = Job()
    assert job(write(tmp_path, "label,x\na,1\na,2")) == [1]
    assert job(write(tmp_path, "label,x\na,1\na,25\n")) == [25]


@pytest.mark.parametrize("rows", [[], [1]])
def test_a_last_line_that_never_gets_an_end_is_not_lost(tmp_path, rows):
    job, text = Job(), as_csv([*rows, 2]).rstrip()
    assert job(write(tmp_path, text)) == rows
    tuesday = write(tmp_path, as_csv([3, 4]).rstrip(), "tuesday")
    assert job(tuesday) == [2, 3]
    os.utime(tuesday, (time.time() - 3600,) * 2)
    assert job(tuesday) == [4]
    assert job(write(tmp_path, '{"x": 5, "label": "a"}', "whole")) == [5]


@pytest.mark.parametrize("rows", [[0], [0] * 50])
def test_a_short_match_with_another_file_is_no_proof(tmp_path, caplog, rows):
    job = Job()
    job(first := write(tmp_path, as_csv(rows)))
    assert job(write(tmp_path, as_csv([*rows, 1]), "next")) == [*rows, 1]
    assert "no proof" in caplog.text
    os.rename(first, first + ".1")
    assert job(first + ".1") == []
    assert f"starts with the {len(rows)} row" in caplog.text


def test_rows_take_the_place_of_a_totals_row(tmp_path):
    job = Job()
    assert job(write(tmp_path, "label,x\na,1\nTotal,1\n")) == [1]
    assert job(write(tmp_path, "label,x\na,1\na,2\nTotal,3\n")) == [2]


def test_parquet_is_known_whatever_is_ignored_later(tmp_path):
    position = list(read(write(tmp_path, as_parquet(range(50)))))[-1].position
    grown = write(tmp_path, as_parquet(range(52)), "grown")
    assert len(rows_of(read(grown, Columns(text=("label",), ignore=("x",)), position))) == 2


def test_a_new_file_is_compared_with_few_of_those_before_it(tmp_path):
    paths = [write(tmp_path, as_csv([n]), f"{n}.csv") for n in range(100, 300)]
    with mock.patch.object(positions, "crc32", wraps=positions.crc32) as checksum:
        assert Job()(*paths) == list(range(100, 300))
    assert checksum.call_count < 20 * len(paths)


def test_types_last_from_run_to_run(tmp_path):
    position = next(read(write(tmp_path, "x,label\nA1,a\n"))).position
    tomorrow = write(tmp_path, "x,label\n07,a\n")
    assert rows_of(read(tomorrow, position=position)) == [{"x": "07", "label": "a"}]


def test_standard_input_is_always_new():
    first = list(piped(as_csv(range(5)), 100))
    assert rows_of(piped(as_csv(range(5)), 100, position=first[-1].position)) == rows_of(first)


def test_a_position_that_release_0_1_saved_still_resumes(tmp_path):
    text = {"bytes": 298, "crc": 2176918334, "lines": 51, "head": [298, 2176918334], "whole": True}
    text |= {"marks": [[73, 4144070250], [77, 114861517]], "last_byte": "\n", "encoding": "utf_8"}
    table = {"bytes": 450, "crc": 1964460104, "lines": 50, "head": [450, 1964460104]}
    table |= {"marks": [[115, 1074735812], [116, 3196846158]]}
    paths = write(tmp_path, as_csv(range(51))), write(tmp_path, as_parquet(range(50, 101)), "moved")
    job = Job()
    job.position = {
        "names": ["x", "label"],
        "kinds": {"label": "text", "x": "number"},
        "files": [
            {**text, "path": paths[0], "stamp": None},
            {**table, "path": "/a", "stamp": None},
        ],
    }
    assert job(*paths) == [50, 100]
    assert job(*paths) == []
