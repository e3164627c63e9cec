"""On SQLite, and on a PostgreSQL that the tests start."""

import json
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from commands import LOG_OPTIONS, events_in, invoke, log_table
from databases import ESCAPED_PASSWORD, PASSWORD, free_port
from pyarrow import csv

import windshift as ws
from windshift.engines.sql import Query
from windshift.job.roles import ColumnRoles
from windshift.streams.source import ReadOptions

LOG = [*LOG_OPTIONS, "--id", "n", "--time", "at", "--method", "ddm"]
ALL = ["--query", "select * from log;"]
START = datetime(2025, 3, 1, tzinfo=UTC)
SPELLINGS = {
    "zoned": lambda at: at,
    "local": lambda at: at.replace(tzinfo=None),
    "epoch seconds": lambda at: int(at.timestamp()),
    "epoch nanoseconds": lambda at: int(at.timestamp()) * 10**9 + 1,
    "minutes": lambda at: (at - START).total_seconds() / 60,
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def timed_log():
    log = log_table()
    return log.append_column("at", [[START + timedelta(minutes=n // 7) for n in range(len(log))]])


def add(database, minutes, spelling="zoned", **columns):
    times = [SPELLINGS[spelling](START + timedelta(minutes=each)) for each in minutes]
    database.add("log", pa.table({"at": times, **columns}))


class Reader:
    """Reads as a job with a state does, and gives one column of the new rows."""

    def __init__(self, database, lag="1h", query="select * from log", **roles):
        self.source = Query(database.url, query, ReadOptions(), lag)
        self.columns, self.position = ColumnRoles(time="at", **roles).of_rows(), {}

    def __call__(self, name="x", chunks=None):
        values, self.relabelled = [], []
        for count, chunk in enumerate(self.source.read(self.columns, self.position), 1):
            values += chunk.rows[name].to_pylist()
            self.relabelled += [row for rows in chunk.labelled_since for row in rows.to_pylist()]
            self.position = json.loads(json.dumps(chunk.position, allow_nan=False))
            if count == chunks:
                break
        return values


def test_a_shuffled_table_read_in_parts_gives_the_events_of_the_sorted_file(database):
    csv.write_csv(log := timed_log(), "log.csv")
    expected, events = events_in(invoke("watch", "log.csv", *LOG, "--events", "-").stdout), []
    for part in (log[:2010], log[2010:], log[:0]):
        database.add("log", part.take(np.random.default_rng(0).permutation(len(part))))
        ran = invoke("watch", database.url, *ALL, *LOG, "--events", "-", "--state", "state")
        events += events_in(ran.stdout)
    assert expected and [e | {"time": 0, "onset_time": 0} for e in events] == [
        e | {"time": 0, "onset_time": 0} for e in expected
    ]
    assert ws.Monitor.load("state").totals().rows == len(log)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ties_and_late_rows_are_neither_lost_nor_repeated(database, spelling):
    read = Reader(database, lag="60" if spelling == "minutes" else "1h")
    add(database, [0, 5000, 5050, 5050], spelling, x=[1, 2, 3, 3])
    assert read() == [1, 2, 3, 3]
    add(database, [5051, 5050, 4990, 4989], spelling, x=[5, 3, 4, -1])
    assert read() == [4, 3, 5]  # the last is later than the lag allows
    assert read() == []


@pytest.mark.postgresql
def test_a_transaction_that_commits_after_a_run_is_read_by_the_next(postgres):
    read = Reader(postgres)
    postgres.run("create table log (at timestamptz default now(), x int)")
    with postgres.connect(autocommit=False) as slow:
        slow.execute("insert into log (x) values (1)").close()
        postgres.run("insert into log (x) values (2)")
        assert read() == [2]
        slow.commit()
    assert (read(), read()) == ([1], [])


@pytest.mark.parametrize("id", [None, "n"])
def test_a_run_stopped_among_tied_rows_goes_on_exactly(database, id):
    count = 300_000
    n = np.arange(count)
    database.add(
        "log", pa.table({"at": n // 200_000, "n": n, "x": n * 1.0, "pad": ["." * 30] * count})
    )
    read = Reader(database, id=id)
    first = read(chunks=1)
    assert 0 < len(first) < 200_000
    assert sorted(first + read(chunks=1) + read()) == n.tolist()


def test_old_rows_are_neither_asked_for_nor_remembered(database):
    add(database, range(5000), x=range(5000))
    read = Reader(database)
    read()
    assert len(json.dumps(read.position)) < 2500
    # Working out an old row's x is now an error.
    overflow = "abs(-9223372036854775807 - cast(x < 1000 as int))"
    query = f"select at, {overflow} * 0 + x as x from log"
    read.source = Query(database.url, query, ReadOptions(), "1h")
    add(database, [5000], x=[5000])
    assert read() == [5000]
    read.position = {}
    with pytest.raises(ws.InputError, match=r"overflow|out of range"):
        read()


def test_a_row_in_the_future_or_with_no_time_hides_no_others(database):
    add(database, [0, 200 * 525_600], x=[1, 2])
    database.run("insert into log (x) values (3)")
    read = Reader(database)
    assert read() == [1, 2, 3]
    add(database, [10], x=[4])
    database.run("insert into log (x) values (5)")
    assert (read(), read()) == ([4, 5], [])


def test_a_day_with_no_time_may_be_finished_after_midnight(database):
    read = Reader(database)
    database.run("create table log (at date, x int)")
    database.run(f"insert into log values ('{date(2025, 3, 1)}', 1), ('{date(2025, 3, 2)}', 2)")
    assert read() == [1, 2]
    database.run(f"insert into log values ('{date(2025, 3, 1)}', 3)")
    assert read() == [3]


@pytest.mark.parametrize("id", [None, "n"])
def test_a_row_that_gains_a_label_or_a_column_is_not_a_new_row(database, id):
    add(database, [0, 1], n=[1, 2], x=[1, 2], y=[None, "a"])
    read = Reader(database, id=id, label="y")
    assert read() == [1, 2]
    database.run("update log set y = 'b' where n = 1", "alter table log add z int default 7")
    assert read() == []
    assert [row["y"] for row in read.relabelled] == ["b"] * bool(id)
    database.run("alter table log drop column x")
    add(database, [2], n=[3], y=["a"], z=pa.array([8], pa.int32()))
    assert (read("z"), read.relabelled) == ([8], [])


@pytest.mark.parametrize("id", [None, "n"])
def test_a_row_that_gains_an_amount_as_its_label_is_not_a_new_row(database, id):
    add(database, [0, 1], n=[1, 2], x=[1, 2], y=[None, 2.5])
    read = Reader(database, id=id, label="y", regression=True)
    assert read() == [1, 2]
    database.run("update log set y = 7.5 where n = 1")
    assert (read(), [row["y"] for row in read.relabelled]) == ([], [7.5] * bool(id))


def test_a_label_filled_in_within_the_lag_is_used(database):
    database.add("truth", timed_log()[:400])
    database.run("create table log as select * from truth", "update log set y = null where n > 99")
    watch = ["watch", database.url, *ALL, *LOG, "--state", "state", "--lag", "7d"]
    invoke(*watch)
    database.run("update log set y = (select y from truth where truth.n = log.n)")
    invoke(*watch)
    totals = ws.Monitor.load("state").totals()
    assert (totals.rows, totals.labels) == (400, 400)


def test_a_reference_and_labels_may_be_in_a_database_when_the_rows_are_not(database):
    database.add("log", timed_log())
    csv.write_csv(timed_log()[2000:4000].drop_columns("y"), "rows.csv")
    reference = ["--reference", database.url, "--query", "select * from log where n < 2000"]
    labels = ["--labels", database.url, "--labels-query", "select * from log where n >= 2000"]
    invoke("watch", "rows.csv", *LOG, *reference, *labels, "--state", "state")
    (status,) = json.loads(invoke("status", "state", "--json", status=3).stdout)
    assert status["reference"] < 0.07 and status["current"] > 0.4 and status["rows"] == 2000


def test_without_a_time_the_query_orders_the_rows(database):
    add(database, [0, 1, 2], x=[2, 3, 1])
    query = Query(database.url, "select x from log order by x desc -- note", ReadOptions(), "1h")
    (chunk,) = query.read(ColumnRoles().of_rows(), None)
    assert chunk.rows["x"].to_pylist() == [3, 2, 1]


def test_sqlite_columns_may_change_type_after_many_rows(sqlite):
    sqlite.run(
        "create table log (at, x, word, blank, n)",
        "with recursive c(i) as (select 1 union all select i + 1 from c where i < 40000) "
        "insert into log select i, i, null, i, i from c",
        "insert into log values (50000, 0.125, 'new', '', 9007199254740993)",
    )
    *_, last = Reader(sqlite, id="n").source.read(ColumnRoles(time="at", id="n").of_rows(), None)
    expected = {"at": 50000, "x": 0.125, "word": "new", "blank": None, "n": "9007199254740993"}
    assert last.rows.to_pylist()[-1] == expected


def test_sqlite_times_with_different_offsets_are_in_order(sqlite):
    sqlite.run("create table log (at, x)")
    sqlite.run("insert into log values ('2025-03-02T08:00+09:00', 1), ('2025-03-02 00:10Z', 2)")
    assert (read := Reader(sqlite))() == [1, 2]
    sqlite.run("insert into log values ('2025-03-01T16:20-08:00', 3)")
    assert read() == [3]


@pytest.mark.postgresql
def test_postgresql_types(postgres):
    id = "c62a8721-2282-4677-97dc-4e1bc66979f4"
    query = f"""select 'infinity'::timestamp as at, '{id}'::uuid as n, 1.5::numeric as price,
        array[1.0, 2.0] as vector, interval '1 min' as wait, '127.0.0.1'::inet as ip,
        true as flag, 'NaN'::real as x, 2::smallint as x, array['a'] as tags"""
    read = Reader(postgres, query=query, id="n", ignore=["tags"])
    (chunk,) = read.source.read(read.columns, {})
    values = [None, id, 1.5, [1, 2], 60, "127.0.0.1/32", "true", None, 2]
    assert [*chunk.rows.to_pylist()[0].values()] == values


def test_a_bad_row_stops_the_run_or_is_set_aside_once(database):
    add(database, range(3), y=[1, 0, 1], p=[0.9, 7.0, 0.8])
    watch = ["watch", database.url, *ALL, "--label", "y", "--score", "p", "--time", "at"]
    watch += ["--method", "ddm", "--state", "state"]
    assert "7 is not a probability" in invoke(*watch, status=2).stderr
    for _ in range(2):
        invoke(*watch, "--bad-rows", "bad.csv")
    assert csv.read_csv("bad.csv")["line"].to_pylist() == [2]
    assert ws.Monitor.load("state").totals().rows == 2


def test_it_only_reads(database):
    add(database, [0], x=[1])
    queries = ["delete from log returning *", "select 1) as q; commit; delete from log; select (1"]
    if database.url.startswith("postgresql"):
        body = "delete from log returning 1"
        database.run(f"create function wipe() returns int language sql as '{body}'")
        queries.append("select wipe()")
    for query in queries:
        invoke("watch", database.url, "--query", query, status=2)
    assert Reader(database)() == [1]


def refused(*arguments):
    """The one line of a run that must leave the state as it was."""
    before = Path("state").read_bytes()
    (line,) = invoke("watch", *arguments, *LOG, "--state", "state", status=2).stderr.splitlines()
    assert Path("state").read_bytes() == before and "s3cret" not in line
    return line


def test_mistakes_get_one_line_and_leave_the_state(database, monkeypatch):
    database.add("log", timed_log()[:50])
    url = database.url
    invoke("watch", url, *ALL, *LOG, "--state", "state")
    assert "gone" in refused(url, "--query", "select * from gone")
    assert "syntax error" in refused(url, "--query", "selec 1")
    assert "does not exist" in refused(url + "x", *ALL)
    assert "needs --query" in refused(url)
    assert "needs --labels-query" in refused(url, *ALL, "--labels", url)
    for driver in ("sqlite", "postgresql"):
        monkeypatch.setitem(sys.modules, f"adbc_driver_{driver}.dbapi", None)
    assert "windshift[sql]" in refused(url, *ALL)


def test_options_that_do_not_fit_are_refused(sqlite):
    add(sqlite, [0], x=[1])
    for arguments, cause in [
        ([sqlite.url, *ALL, "--state", "state"], "--state needs --time"),
        ([sqlite.url, *ALL, "--events", "log.db"], "is also an input"),
        ([sqlite.url, *ALL, "--time", "when"], "has no column 'when'; it has at, x"),
        ([sqlite.url, "--query", "select * from log where x > 1"], "has no rows"),
        (["log.csv", *ALL], "--query needs postgresql://"),
    ]:
        assert cause in invoke("watch", *arguments, status=2).stderr


@pytest.mark.postgresql
def test_a_password_may_come_from_the_environment_and_is_never_shown(postgres, monkeypatch):
    postgres.add("log", timed_log()[:50])
    monkeypatch.setenv("SECRET", PASSWORD)
    monkeypatch.setenv("WHOLE", url := postgres.url)
    outputs = ["--state", "state", "--report", "report.html", "--bad-rows", "bad.csv"]
    for address in (
        url.replace(ESCAPED_PASSWORD, "${SECRET}"),
        url.replace(ESCAPED_PASSWORD, PASSWORD),
        url.replace(f":{ESCAPED_PASSWORD}", "") + "?password=${SECRET}",
        "${WHOLE}",
    ):
        ran = invoke("watch", address, *ALL, *LOG, "--reference-query", ALL[1], *outputs)
        assert "s3cret" not in ran.output and "first reference" not in ran.output
    assert not any(b"s3cret" in path.read_bytes() for path in Path().iterdir())
    assert "password authentication failed" in refused(url.replace("word", "%zz"), *ALL)
    closed = f"postgresql://owner:{ESCAPED_PASSWORD}@127.0.0.1:{free_port()}/log"
    assert "Connection refused" in refused(closed, *ALL)
    assert "percent-encoded" in refused(url + "?password=s3cret%zz", *ALL)
    assert "UNSET is not set" in refused(url.replace(ESCAPED_PASSWORD, "${UNSET}"), *ALL)
