"""What differs between databases: how to connect, and how to ask for columns and times."""

import math
import os
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from windshift.addresses import sqlite_path, with_escaped_login
from windshift.errors import require
from windshift.extras import needed
from windshift.streams.times import parsed, written

manager = needed("adbc_driver_manager", "sql")

_WAIT_SECONDS = 10
_DAY = 86_400


class Ask(Protocol):
    def __call__(self, select: str) -> pa.RecordBatchReader:
        """Run a statement in which `q` is the user's query, with the columns c0, c1, ..."""


class Column(NamedTuple):
    sql: str  # its name in `q`
    type: pa.DataType
    is_text: bool  # by its role, as an id is


class Timing(NamedTuple):
    order: str
    since: str  # a condition that holds for all rows from the given time on, and a few before


class PostgreSQL:
    def __init__(self, address: str) -> None:
        self._driver = needed("adbc_driver_postgresql.dbapi", "sql")
        self._uri = with_escaped_login("postgresql://" + address.partition("://")[2])
        os.environ.setdefault("PGCONNECT_TIMEOUT", str(_WAIT_SECONDS))

    def connect(self) -> Any:
        return self._driver.connect(self._uri)

    def prepare(self, cursor: Any) -> None:
        cursor.execute("set transaction read only")
        cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": 1 << 23})

    def timing(self, ask: Ask, time: Column, start: float, where: str) -> Timing:
        is_date = pa.types.is_timestamp(time.type) or pa.types.is_date(time.type)
        require(
            is_date or _is_number(time.type),
            "has a --time column that is not a date or a number: cast it to timestamptz",
        )
        bound = f"'{written(start - 1, 'utc')}'" if is_date else _just_below(start)
        return Timing(time.sql, f"{time.sql} >= {bound}")

    def selected(self, ask: Ask, columns: list[Column], where: str) -> list[str]:
        return [self._expression(*column) for column in columns]

    def _expression(self, sql: str, type: pa.DataType, is_text: bool) -> str:
        if pa.types.is_timestamp(type) or pa.types.is_date(type):
            return f"case when isfinite({sql}) then {sql} end"
        if pa.types.is_list(type) and _is_number(type.value_type):
            return f"{sql}::float8[]"
        if pa.types.is_interval(type):
            return f"extract(epoch from {sql})::float8"
        if isinstance(type, pa.BaseExtensionType):  # numeric, uuid, json, inet and so on
            return f"{sql}::{'float8' if _is_number(type) and not is_text else 'text'}"
        return sql

    def typed(self, column: pa.Array) -> pa.Array:
        return column

    def declares(self, type: pa.DataType) -> bool:
        return True


class SQLite:
    """A value has its own type, but the driver fixes a column's by its first batch."""

    def __init__(self, address: str) -> None:
        self._driver = needed("adbc_driver_sqlite.dbapi", "sql")
        self._path = Path(sqlite_path(address) or "")

    def connect(self) -> Any:
        require(self._path.is_file(), "does not exist")
        return self._driver.connect(f"{self._path.resolve().as_uri()}?mode=ro")

    def prepare(self, cursor: Any) -> None:
        cursor.execute(f"pragma busy_timeout = {1000 * _WAIT_SECONDS}")
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": 16_384})

    def timing(self, ask: Ask, time: Column, start: float, where: str) -> Timing:
        sql = time.sql
        first = ask(f"select {sql} from q where {where} and {sql} <> '' limit 1").read_all()[0]
        value = first[0].as_py() if len(first) else 0
        if not isinstance(value, str):
            return Timing(sql, f"{sql} >= {_just_below(start)}")
        if not isinstance(parsed(value), datetime):
            number = f"cast({sql} as real)"
            return Timing(number, f"{number} >= {_just_below(start)} or {sql} = ''")
        # Texts with different offsets sort wrongly, but by less than a day.
        day = str(written(start - _DAY, "local"))[:10]
        return Timing(f"julianday({sql})", f"{sql} >= '{day}' or {sql} = ''")

    def selected(self, ask: Ask, columns: list[Column], where: str) -> list[str]:
        """No null is asked for, so that every value of a column has one type."""
        kinds = ", ".join(f"typeof(max({column.sql}))" for column in columns)  # text is highest
        found = ask(f"select {kinds} from q where {where}").read_all()
        return [
            self._expression(column, kind[0].as_py())
            for column, kind in zip(columns, found.columns, strict=True)
        ]

    def _expression(self, column: Column, kind: str) -> str:
        if kind == "blob":
            return f"lower(hex({column.sql}))"
        if kind in ("integer", "real") and not column.is_text:
            return f"ifnull({column.sql} * 1.0, 9e999)"
        return f"ifnull(cast({column.sql} as text), '')"

    def typed(self, column: pa.Array) -> pa.Array:
        if column.type != pa.float64():
            return column
        values = column.to_numpy()
        return pa.array(values, mask=values == math.inf)

    def declares(self, type: pa.DataType) -> bool:
        """Text is typed as a CSV file's is, since dates and imported numbers are text too."""
        return type == pa.float64()


def _is_number(type: pa.DataType) -> bool:
    is_decimal = getattr(type, "type_name", "") == "numeric"
    return is_decimal or pa.types.is_integer(type) or pa.types.is_floating(type)


def _just_below(number: float) -> int:
    """By more than a float32 is rounded."""
    return math.floor(number - abs(number) / 2**23)
