"""A query as a job's rows, labels or reference."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

from windshift.addresses import shown, sqlite_path, without_secrets
from windshift.engines.sql.databases import Ask, Column, PostgreSQL, SQLite, manager
from windshift.engines.sql.watermark import Watermark
from windshift.errors import InputError, require
from windshift.job.sources import Position
from windshift.streams.files.arrow_types import cells_of, declare_types
from windshift.streams.files.cells import without_rows
from windshift.streams.files.schema import Schema
from windshift.streams.source import BadRow, Chunk, Columns, ReadOptions
from windshift.streams.times import duration

log = logging.getLogger("windshift")

_DRIVER_PREFIXES = re.compile(
    r"^[A-Z_]+: |(Execution error )?\[\w+\]:? |Failed to \w+( query)?: |(ERROR|FATAL): +"
)


class Query:
    live = False

    def __init__(self, address: str, query: str, options: ReadOptions, lag: str) -> None:
        duration(lag)
        self._database = SQLite(address) if sqlite_path(address) else PostgreSQL(address)
        self._address, self._options, self._lag = address, options, lag
        self._query = re.sub(r";\s*(--[^\n']*\s*)*$", "", query)
        self.name = shown(address)
        self.paths = [f"query {crc32(query.encode()):08x} on {self.name}"]

    def check(self) -> None:
        """Fail now if the server, the login or the query is wrong."""
        with self._connected():
            pass

    def read(self, columns: Columns, position: Position | None) -> Iterator[Chunk]:
        resumable = position is not None
        require(columns.time or not resumable, "--state needs --time, to ask for only new rows")
        saved = position or {}
        schema = Schema(columns, self._options, saved, self._warn)
        watermark = Watermark(columns, self._lag, saved.get("watermark", {}))
        if saved and "watermark" not in saved:
            self._warn("is new to this state: all rows of the query count as new.")
        count = 0
        with self._connected() as (ask, fields):
            for batch in ask(self._statement(ask, fields, schema, watermark)):
                if not count:
                    self._declare(batch.schema, schema)
                cells = {
                    name: cells_of(schema, name, self._database.typed(column))
                    for name, column in zip(schema.names, batch.columns, strict=True)
                }
                rows, faults = schema.convert(cells)
                is_new, relabelled = np.ones(len(rows), bool), []
                if resumable:
                    is_new, changed = watermark.advance(rows)
                    relabelled = [rows.filter(changed)] if columns.label and changed.any() else []
                bad = [
                    BadRow(self.name, count + i + 1, why, _text(cells, i))
                    for i, why in sorted(faults.items())
                    if is_new[i]
                ]
                if bad and not self._options.set_aside:
                    where = f"row {bad[0].line} of the result, {bad[0].reason}"
                    raise InputError(
                        f"has a bad row: {where} (--bad-rows FILE sets such rows aside)"
                    )
                count += len(rows)
                if faults or not is_new.all():
                    rows = without_rows(rows, [*faults, *np.flatnonzero(~is_new).tolist()])
                reached = saved | schema.saved() | {"watermark": watermark.saved()}
                yield Chunk(rows, reached, None, bad, labelled_since=relabelled)
            require(count or saved or columns.may_be_empty, "has no rows for this query")

    def saved(self, position: Position) -> None:
        pass

    def close(self) -> None:
        pass

    @contextmanager
    def _connected(self) -> Iterator[tuple[Ask, pa.Schema]]:
        """In one transaction, which only reads. Any error names the database, and no secret."""
        try:
            with self._database.connect() as connection, connection.cursor() as cursor:
                self._database.prepare(cursor)

                def run(statement: str) -> pa.RecordBatchReader:
                    cursor.execute(statement)
                    return cursor.fetch_record_batch()

                fields = run(f"select * from (\n{self._query}\n) as q limit 0").read_all().schema
                # By place, as a join may give two columns one name.
                names = ", ".join(f"c{index}" for index in range(len(fields)))
                start = f"with windshift_rows({names}) as (\n{self._query}\n), "
                start += "q as (select * from windshift_rows) "
                yield lambda select: run(start + select), fields
        except InputError as error:
            raise InputError(f"{self.name} {error}") from None
        except (manager.Error, pa.ArrowException, OSError) as error:
            cause = _DRIVER_PREFIXES.sub("", str(error).strip().partition("\n")[0])
            cause = without_secrets(cause, self._address)
            raise InputError(f"cannot read {self.name}: {cause}") from None

    def _statement(self, ask: Ask, fields: pa.Schema, schema: Schema, watermark: Watermark) -> str:
        columns, names = schema.columns, schema.spelled(fields.names)
        schema.adopt(names)
        if not watermark.adopt(schema.names):
            self._warn("has lost a column, so rows committed late just now are missed; see --id.")
        found = {
            name: Column(f"c{index}", field.type, name in (*columns.text, *columns.exact))
            for index, (name, field) in enumerate(zip(names, fields, strict=True))
        }
        # Of a source of labels, a row that has none yet is of no use.
        labels = (*columns.classes, *columns.numeric) if columns.only else ()
        where = " and ".join(["true", *(f"{found[name].sql} is not null" for name in labels)])
        order = ""
        if time := found.get(columns.time or ""):
            start = watermark.start if watermark.has_start else 0
            timing = self._database.timing(ask, time, start, where)
            if watermark.has_start:
                where += f" and ({timing.since} or {time.sql} is null)"
            ids = [found[name].sql for name in columns.identity[:1] if name in found]
            order = " order by " + ", ".join([f"{timing.order} nulls last", *ids])
        selected = self._database.selected(ask, [found[name] for name in schema.names], where)
        # Under new names, so that `order by` means the stored columns and can use an index.
        listed = ", ".join(f"{each} as v{index}" for index, each in enumerate(selected))
        return f"select {listed} from q where {where}{order}"

    def _declare(self, result: pa.Schema, schema: Schema) -> None:
        fields = zip(schema.names, result, strict=True)
        declare_types(schema, {n: f for n, f in fields if self._database.declares(f.type)})

    def _warn(self, predicate: str) -> None:
        log.warning("%s %s", self.name, predicate)


def _text(cells: dict[str, Any], row: int) -> str:
    return ",".join(str(column[row]) for column in cells.values())
