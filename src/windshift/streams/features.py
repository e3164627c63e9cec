"""The feature columns, and their rows as raw floats.

Each column has its place in the raw row for good. New ones are appended, and one that goes is
missing from then on.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

import numpy as np

from windshift.core.arrays import Floats
from windshift.errors import InputError, require
from windshift.streams.columns import EXACT, Column, Held
from windshift.streams.forms import TableForm
from windshift.streams.missing import has_value, is_vector
from windshift.streams.tables import MAX_FEATURES, UNNAMED, default_names
from windshift.streams.tokens import as_text
from windshift.streams.values import NUMBER, TEXT, VECTOR
from windshift.streams.vectors import VectorColumn, check_width

_PLAIN = (float, int, np.float64, np.float32, np.int64)
_NO_VALUES: dict[str, float] = {}

AnyColumn = Column | VectorColumn


class ColumnChange(NamedTuple):
    """Both are empty where a column that had no values turns out to hold vectors."""

    added: list[str]
    dropped: list[str]


class Outgrown(Exception):
    """The raw row has become longer."""


class Features:
    def __init__(
        self, categorical: Collection[str], ignore: Collection[str], embedding: Sequence[str]
    ) -> None:
        self.categorical, self.ignore, self.patterns = categorical, set(ignore), embedding
        self.columns: dict[str, AnyColumn] = {}  # in the order in which they were given
        self.names: list[str] = []  # by raw feature
        self.is_text = np.zeros(0, bool)
        self.embeddings: list[tuple[str, int, int]] = []  # name, start and stop
        self.form = TableForm()
        self.on_change: Callable[[ColumnChange], None] = lambda change: None
        self._dropped: dict[str, bool] = {}  # of each column that ever was: whether it still is
        self.held: Held | None = None
        self._arrange()

    def start(self, first: Mapping[str, Any]) -> Self:
        """Take the first rows' columns, each with a value that shows whether it holds vectors."""
        names = [name for name in first if name not in self.ignore]
        listed = ", ".join(names[:100])
        for name in self.categorical:
            require(name in names, f"there is no feature {name!r}: there are {listed}")
        for pattern in self.patterns:
            found = any(_matches(name, pattern) for name in names)
            require(found, f"no feature matches the embedding {pattern!r}: there are {listed}")
        values = {name: first[name] if has_value(first[name]) else None for name in names}
        self._append(*self.new_columns(values))
        return self

    def set_ignored(self, names: Collection[str]) -> None:
        self.ignore = set(names)
        self._arrange()

    def keep_values(self, held: Held) -> None:
        """Rows will be asked for again. `held` gives a feature's raw values in those rows."""
        self.held = held
        self._arrange()

    @property
    def unwatched(self) -> set[str]:
        """The features that are always missing now, as their column is dropped or ignored."""
        used = {name for column in self.watched for name in column.names}
        return set(self.names) - used

    @property
    def watched(self) -> list[AnyColumn]:
        return [each for each in self._active if not self._dropped.get(each.name)]

    def category_counts(self) -> list[int]:
        """How many each column of text is known to have."""
        columns = (each for each in self.watched if isinstance(each, Column))
        return [len(each.vocabulary.first) for each in columns if self.is_text[each.start]]

    def names_for(self, width: int) -> list[str]:
        """What to call the columns of rows that have no names."""
        known = self._active_names
        if len(known) == width:
            return known
        names = default_names(width)
        if known and [name for name in names if name not in self.ignore] != known:
            raise InputError(f"a row has {width} values, but the first had {len(known)}")
        return names

    def value_name(self, feature: int, token: float) -> str | None:
        """A category's text. Those of the first and the latest rows are known."""
        column = self._by_start.get(feature)
        return as_text(column.vocabulary.get(token)) if isinstance(column, Column) else None

    def notes(self) -> list[str]:
        return [
            f"Column {each.name!r} holds numbers, so its {each.strays:,} other "
            f"value{'s' * (each.strays > 1)}, such as {each.stray!r}, counted as missing."
            for each in self.columns.values()
            if isinstance(each, Column) and each.strays
        ]

    def follow(self, present: Collection[str], whole: bool) -> list[str]:
        """Note which columns a table has, and give those that are dropped for the first time.

        Rows that are not `whole`, such as dicts, merely leave out what is missing.
        """
        lacking = [each.name for each in self._active if whole and each.name not in present]
        dropped = [name for name in lacking if name not in self._dropped]
        gone = {name: was and name not in present for name, was in self._dropped.items()}
        if (gone := gone | dict.fromkeys(lacking, True)) != self._dropped:
            self._dropped = gone
            self._arrange()
        return dropped

    def change(self, new: Mapping[str, Any], dropped: list[str]) -> None:
        """Add columns, each given with its first value, and announce the change."""
        added = [name for name in new if name not in self.columns]
        self._append(*self.new_columns(new))
        self.on_change(ColumnChange(added, dropped))

    def encode_row(self, row: Mapping[Any, Any], raw: Any) -> dict[int, bytes] | None:
        """Fill `raw`, and give the row's free text by feature. A column that it lacks is missing.

        Raises Outgrown if the row brings a new column, for which `raw` is too short.
        """
        absent, get, texts = 0, row.get, None
        for j, name, as_is, known in self._plan:
            value = get(name)
            if type(value) is as_is:
                raw[j] = value
            elif type(value) is str and value in known:
                raw[j] = known[value]
            elif value is None and known is not _NO_VALUES:
                raw[j] = math.nan
                absent += name not in row
            else:
                absent += name not in row
                if text := self._encode_value(row, name, raw):
                    texts = texts | {j: text} if texts else {j: text}
        others = len(row) + absent - len(self._plan)
        if others and others > len(row.keys() & self.ignore):
            if not all(isinstance(name, str) for name in row):
                self.form.labels |= {str(name): name for name in row if type(name) is not str}
                return self.encode_row({str(name): value for name, value in row.items()}, raw)
            self._grow_for(row)
        return texts

    def table(self, raw: Floats) -> Any:
        """Raw rows as they were given, in the caller's kind of table."""
        columns = self.watched
        numeric = all(column.kind == NUMBER for column in columns)
        if numeric and self.form.library in ("numpy", "scipy") and self._is_plain_matrix(raw):
            return self.form.matrix(raw[:, [column.start for column in columns]])
        rows = raw.tolist()
        return self.form.table({each.name: [*map(each.value, rows)] for each in columns}, len(raw))

    def table_of_one(self, row: Mapping[Any, Any]) -> Any:
        """A dict row in the caller's kind of table, with its ignored columns if they have names."""
        values = {str(name): value for name, value in row.items()}
        named = self.form.library not in UNNAMED
        names = [each.name for each in self.watched] + [
            n for n in values if named and n in self.ignore
        ]
        return self.form.table({name: [values.get(name)] for name in names}, 1)

    def records(self, raw: Floats) -> list[dict[Any, Any]]:
        columns = {self.form.labels.get(each.name, each.name): each for each in self.watched}
        return [{name: each.value(row) for name, each in columns.items()} for row in raw.tolist()]

    def saved(self) -> dict[str, Any]:
        columns = [[each.name, each.start, each.saved()] for each in self.columns.values()]
        layout = {"names": self.names, "embeddings": self.embeddings, "dropped": self._dropped}
        return layout | {"columns": columns, "form": self.form.saved()}

    def restore(self, saved: Mapping[str, Any]) -> Self:
        self.names = saved["names"]
        if "columns" not in saved:  # release 0.1
            for j, name in enumerate(self.names):
                column = self.columns[name] = self._column(name, j)
                column.kind = saved["kinds"][j]
                column.restore_spellings(saved["spellings"][j])
        else:
            self.embeddings = [(name, start, stop) for name, start, stop in saved["embeddings"]]
            self.form, self._dropped = TableForm.restored(saved["form"]), saved["dropped"]
        for name, start, held in saved.get("columns", []):
            if held["kind"] == VECTOR:
                self.columns[name] = VectorColumn(name, start, held["width"], held["dtype"])
            else:
                column = self.columns[name] = self._column(name, start)
                column.restore(held)
        self.is_text = np.zeros(len(self.names), bool)
        self._arrange()
        return self

    def _is_plain_matrix(self, raw: Floats) -> bool:
        """Whether the raw values are all there is to know."""
        return np.dtype(self.form.types).kind in "fiub" and not (np.abs(raw) >= EXACT).any()

    def _column(self, name: str, start: int) -> Column:
        coordinate = bool(self.patterns) and any(
            _matches(name, pattern) and name != pattern for pattern in self.patterns
        )
        return Column(name, start, TEXT if name in self.categorical else NUMBER * coordinate)

    def is_new(self, name: str, value: Any) -> bool:
        """Whether a value needs a place that its column does not have."""
        column = self.columns.get(name)
        if name in self.ignore or not has_value(value):
            return False
        return column is None or (is_vector(value) and not column.kind)

    def new_columns(
        self, values: Mapping[str, Any]
    ) -> tuple[dict[str, AnyColumn], list[tuple[str, int, int]]]:
        """Columns for these, placed so that an embedding's are adjacent, and their embeddings."""
        groups: dict[tuple[str, bool], list[str]] = {}
        for name, value in values.items():
            patterns = [] if is_vector(value) else self.patterns
            pattern = next((each for each in patterns if _matches(name, each)), None)
            is_first = pattern is not None and all(pattern != each[0] for each in self.embeddings)
            groups.setdefault((pattern or name if is_first else name, is_first), []).append(name)
        columns: dict[str, AnyColumn] = {}
        embeddings, stop = [], len(self.names)
        for (title, matched), names in groups.items():
            start, value = stop, values[names[0]]
            for name in names:
                if is_vector(value):
                    columns[name] = VectorColumn.like(value, name, stop)
                else:
                    columns[name] = self._column(name, stop)
                stop += columns[name].width
            if is_vector(value) or (matched and names != [title]):
                check_width(title, stop - start)
                embeddings.append((title, start, stop))
        require(
            stop <= MAX_FEATURES, f"{stop:,} features are more than the limit of {MAX_FEATURES:,}"
        )
        return {name: columns[name] for name in values}, embeddings

    def _append(self, columns: dict[str, AnyColumn], embeddings: list[Any]) -> None:
        placed = sorted(columns.values(), key=lambda column: column.start)
        self.columns |= columns
        self.names = [*self.names, *(name for column in placed for name in column.names)]
        self.embeddings = [*self.embeddings, *embeddings]
        self.is_text = np.zeros(len(self.names), bool)
        self._arrange()

    def _arrange(self) -> None:
        self._active = [each for each in self.columns.values() if each.name not in self.ignore]
        self._active_names = [column.name for column in self._active]
        self._by_start = {column.start: column for column in self.columns.values()}
        self._places = {column.name: place for place, column in enumerate(self._active)}
        # With each column, a type and some categories that need no further thought.
        self._plan: list[Any] = [
            (each.start, each.name, None, each.known)
            if isinstance(each, Column) and not self._dropped.get(each.name)
            else (each.start, each.name, None, _NO_VALUES)
            for each in self._active
        ]
        for column in self.columns.values():
            self.is_text[column.start] = column.kind == TEXT
            if isinstance(column, Column):
                column.held = self.held

    def _grow_for(self, row: Mapping[str, Any]) -> None:
        if new := {name: value for name, value in row.items() if self.is_new(name, value)}:
            for name, column in self.new_columns(new)[0].items():
                column.encode_value(new[name])  # which may refuse it
            self.change(new, [])
            raise Outgrown

    def _encode_value(self, row: Mapping[str, Any], name: str, raw: Any) -> bytes:
        column = self.columns[name]
        value: Any = row.get(name)
        if self._dropped and self._dropped.get(name) and name in row:
            self._dropped[name] = False
            self._arrange()
        j, settled = column.start, column.kind
        if isinstance(column, VectorColumn):
            raw[j : j + column.width] = column.encode_value(value)
            return b""
        if not settled and is_vector(value):
            self._grow_for(row)
        raw[j], text = column.encode_value(value)
        if not settled:
            self.is_text[j] = column.kind == TEXT
        if column.kind == NUMBER and type(value) in _PLAIN and abs(value) < EXACT:
            self._plan[self._places[name]] = j, name, type(value), column.known
        return text


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
