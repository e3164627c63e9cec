"""Reading a table in time order, beside ADBC: python -m benchmarks.sql [postgresql] [sqlite]"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.reading import SHAPES, table
from tests.databases import Database, postgresql
from windshift.engines.sql import Query
from windshift.job.roles import ColumnRoles
from windshift.streams.source import ReadOptions

COLUMNS = ColumnRoles(label="label", id="id", time="at").of_rows()


def by_the_driver(database: Database) -> Iterator[Any]:
    with database.connect() as connection, connection.cursor() as cursor:
        cursor.execute("select * from log order by at")
        yield from cursor.fetch_record_batch()


def seconds(batches: Callable[[], Iterable[Any]]) -> float:
    start = time.perf_counter()
    for _ in batches():
        pass
    return time.perf_counter() - start


def measure(name: str, database: Database) -> None:
    for rows, numbers, categories in SHAPES:
        ids = np.arange(rows)
        times = np.datetime64("2025-01-01", "us") + ids * 1_000_000
        data = table(rows, numbers, categories).append_column("id", [ids])
        database.add("log", data.append_column("at", [times]))
        database.run("create index log_at on log (at)", "analyze")
        query = Query(database.url, "select * from log", ReadOptions(), "1h")
        readers = partial(query.read, COLUMNS, {}), partial(by_the_driver, database)
        ours, theirs = rows / np.min([[*map(seconds, readers)] for _ in range(3)], axis=0)
        figures = f"{ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f}"
        print(f"| {name} | {numbers} | {categories} | {figures} |", flush=True)
        database.run("drop table log")


def main(chosen: list[str]) -> None:
    print("| Database | Numbers | Categories | windshift, rows/s | ADBC, rows/s | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    if "postgresql" in chosen:
        with postgresql() as server:
            measure("PostgreSQL", Database(f"{server}/postgres"))
    if "sqlite" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            measure("SQLite", Database(f"sqlite:///{folder}/log.db"))


if __name__ == "__main__":
    main(sys.argv[1:] or ["postgresql", "sqlite"])
