"""A stream's column names and types, and the rule that turns cells into typed columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse, islice
from typing import Any
from unicodedata import is_normalized, normalize

import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import InputError, require
from windshift.streams.files import spellings
from windshift.streams.files.cells import (
    NUMBERS,
    Faults,
    bytes_of,
    lists_of,
    nulled,
    record_faults,
    respelled,
    without_nan,
)
from windshift.streams.files.spellings import TIMESTAMP
from windshift.streams.missing import MISSING, NOT_A_VALUE
from windshift.streams.source import DOUBTFUL, MAX_COLUMNS, Columns, ReadOptions
from windshift.streams.tasks import FEW_CLASSES

SAMPLE_VALUES = 1000
NUMBER, DATE, TEXT = "number", "date", "text"
BLANKS = "blanks"  # nothing so far but None, - and the like, which were passed on as text
LIST = "list of "  # and how many numbers
TOO_WIDE = f"has more than the limit of {MAX_COLUMNS:,} columns"
_CODE = r"^-?\d+([.,]00?)?$"  # a number that may well name a class
_TRUTHS = pa.array(["true", "false"])


class Schema:
    """Lasts for a whole stream. What `start_file` sets may differ from file to file."""

    def __init__(
        self,
        columns: Columns,
        options: ReadOptions,
        saved: Mapping[str, Any],
        warn: Callable[[str], None],
    ) -> None:
        self.columns, self.options, self.warn = columns, options, warn
        # Those being read now. `kinds` keeps those that have gone too.
        self.names: list[str] = [n for n in saved.get("names", []) if not columns.skips(n)]
        self.kinds: dict[str, str] = {
            **dict.fromkeys(columns.codes, TEXT),
            **saved.get("kinds", {}),
            **dict.fromkeys(columns.numeric, NUMBER),
            **dict.fromkeys((*columns.text, *columns.exact), TEXT),
        }
        self.kinds |= {
            n: NUMBER for n in columns.classes if saved.get("kinds", {}).get(n) == NUMBER
        }
        self._may_be_amounts = not self.names
        # Features that the options name, which some file of a new stream should have.
        named = {*columns.ignore, *columns.categorical}.difference(columns.optional)
        self.unseen = set() if self.names or columns.only else named
        self.more_files = False
        self.partition: Mapping[str, str | None] = {}  # what the folders above the file name
        self._constants: dict[str, str | None] = {}  # those of them that it has no column for
        self.date_order: str | None = options.date_order or saved.get("date_order")
        self.zoned: list[str] = [*saved.get("zoned", [])]  # date columns that state a time zone
        self._truths: dict[str, dict[str, str]] = dict(saved.get("truths", {}))  # by column
        self.not_a_value = ["", *NOT_A_VALUE, *(options.missing or ())]
        self._not_a_value = pa.array(self.not_a_value)
        sentinels = spellings.numbers(pa.array(options.missing or (), pa.string()), ".")
        self._sentinels = sentinels.drop_null()  # such as -999
        self.start_file({})

    def saved(self) -> dict[str, Any]:
        dates = {"date_order": self.date_order, "zoned": list(self.zoned)}
        return {"names": self.names, "kinds": {**self.kinds}, "truths": {**self._truths}, **dates}

    def start_file(self, saved: Mapping[str, Any]) -> None:
        self._is_utf_8 = True
        self.decimal: str | None = self.options.decimal or saved.get("decimal")
        self.expects_decimal_comma = False
        self.date_patterns: dict[str, str] = {}
        self.declare({}, MISSING)

    def declare(self, kinds: Mapping[str, str], missing: Sequence[str]) -> None:
        """Take a file's own types, for columns that have none yet, and its word for missing."""
        for name, kind in kinds.items():
            if not self.columns.skips(name) and (name, kind) != (self.columns.time, TEXT):
                self.kinds.setdefault(name, kind)
        self._missing = pa.array(["", *(self.options.missing or missing)])
        self._may_be_classes = missing is MISSING and not self.options.missing

    def decoded(self, raw: bytes) -> str:
        if raw.isascii():
            return raw.decode()
        from bs4 import UnicodeDammit

        text = UnicodeDammit(raw, ["utf-8", "cp1252", "latin-1"])
        if self._is_utf_8 and text.original_encoding != "utf-8":
            self._is_utf_8 = False
            self.warn("is not UTF-8, and is read as Windows-1252; --encoding names another.")
        return normalize("NFC", text.unicode_markup or "")

    def decoded_cells(self, cells: pa.Array) -> pa.Array:
        with suppress(pa.ArrowInvalid):  # not UTF-8
            text = cells.cast(pa.string())
            if is_normalized("NFC", bytes_of(cells).decode(errors="replace")):
                return text
        return pa.array([cell and self.decoded(cell) for cell in cells.to_pylist()], pa.string())

    def width(self) -> int:
        """The values in a row."""
        return sum(self.list_length(name) or 1 for name in self.names)

    def list_length(self, name: str) -> int:
        """0 for a column of single values."""
        kind = self.kinds.get(name, "")
        return int(kind.removeprefix(LIST)) if kind.startswith(LIST) else 0

    def spelled(self, found: Sequence[str]) -> list[str]:
        """A file's names, made distinct, and spelled as the options and earlier files have them."""
        require(len(found) <= MAX_COLUMNS, TOO_WIDE)
        found = [name.strip() or str(i) for i, name in enumerate(found, 1)]
        taken, wanted = (
            set(found),
            (*self.kinds, *self.names, *self.columns.ignore, *self.columns.needed),
        )
        spelling = {folded(name): name for name in wanted if name not in taken}
        seen: Counter[str] = Counter()
        names, settled = [], set(wanted)
        for name in found:
            seen[name] += 1
            if seen[name] > 1:
                require(name not in self.columns.needed, f"has two columns named {name!r}")
                name = f"{name}.{seen[name]}"
                while name in taken:
                    name += "_"
                taken.add(name)
            names.append(name if name in settled else spelling.pop(folded(name), name))
        return names

    def adopt(self, names: Sequence[str], hint: str = "") -> None:
        """Read these columns from now on. Features may come and go, but not the other roles."""
        names = self._with_partition(names)
        columns, found = self.columns, set(names)
        self.unseen -= found
        wanted = [name for name in columns.required if name not in columns.categorical]
        for name in (*wanted, *(() if self.more_files else sorted(self.unseen))):
            if name not in found:
                raise InputError(f"has no column {name!r}; it has {listed(names)}{hint}")
        kept = [name for name in (*self.names, *names) if name in found and not columns.skips(name)]
        require(kept, "has no columns to read")
        self.names = list(dict.fromkeys(kept))

    def include(self, names: Sequence[str]) -> None:
        """Read these columns too."""
        kept = (name for name in self._with_partition(names) if not self.columns.skips(name))
        self.names = list(dict.fromkeys([*self.names, *kept]))
        require(len(self.names) <= MAX_COLUMNS, TOO_WIDE)

    @property
    def stored(self) -> list[str]:
        """The columns to read from the file itself."""
        return [name for name in self.names if name not in self._constants]

    def settle_partitions(self, partitions: Sequence[Mapping[str, str | None]]) -> None:
        """A partition's column is text if any of its values is, though a file shows but one."""
        for name in {name for each in partitions for name in each}.difference(self.kinds):
            values = self._values(pa.array({each.get(name) for each in partitions}, pa.string()))
            words = values.drop_null().to_pylist()
            are_numbers = all(map(spellings.is_number, words))
            are_dates = all(map(spellings.is_date, words))
            if not (are_numbers or are_dates or name == self.columns.time):
                self.kinds[name] = TEXT

    def _with_partition(self, names: Sequence[str]) -> list[str]:
        self._constants = {}
        if self.partition:
            own = set(map(folded, names))
            pairs = zip(self.spelled(list(self.partition)), self.partition.values(), strict=True)
            self._constants = {name: value for name, value in pairs if folded(name) not in own}
        return [*names, *self._constants]

    def no_rows(self) -> pa.RecordBatch:
        return pa.record_batch({name: pa.nulls(0) for name in self.names})

    def convert(self, cells: Mapping[str, pa.Array]) -> tuple[pa.RecordBatch, Faults]:
        """Type the cells, which are bytes, text or already typed. A faulty cell becomes null."""
        faults: Faults = {}
        for name, value in self._constants.items():
            count = len(next(iter(cells.values())))
            cells = {**cells, name: pa.repeat(pa.scalar(value, pa.string()), count)}
        if self._may_be_amounts:
            self._settle_amounts(cells)
        columns = {name: self._cleaned(name, cells[name]) for name in self.names}
        for name, column in columns.items():
            if self.kinds.get(name, BLANKS) == BLANKS and column.null_count < len(column):
                self._settle_kind(name, column, faults)
        if self.decimal is None:
            numeric = [c for name, c in columns.items() if self.kinds.get(name) == NUMBER]
            self.decimal = spellings.decimal_mark(numeric, self.expects_decimal_comma)
        for name, column in columns.items():
            if column.type == NUMBERS and not self.list_length(name):
                columns[name] = pa.nulls(len(column))
                record_faults(
                    faults, name, column, columns[name], "is a list, unlike earlier values"
                )
            elif name not in self.kinds:
                columns[name] = pa.nulls(len(column))
            elif self.kinds[name] == NUMBER:
                columns[name] = self._numbers(name, column, faults)
            elif self.kinds[name] == DATE:
                zone = "UTC" if name in self.zoned else None
                columns[name] = self._dates(name, column, faults).cast(pa.timestamp("us", zone))
            elif length := self.list_length(name):
                columns[name] = lists_of(name, column, length, faults)
            elif name not in self.columns.exact:
                columns[name] = self._categories(name, column)
            elif pc.is_in(pc.ascii_lower(column.drop_null()[:1]), _TRUTHS).true_count:
                columns[name] = self._categories(name, column).dictionary_decode()
        return pa.RecordBatch.from_arrays(list(columns.values()), self.names), faults

    def _cleaned(self, name: str, cells: pa.Array) -> pa.Array:
        """Trimmed text with missing values null. Words are cleaned once each, in a dictionary."""
        kind = self.kinds.get(name)
        if (
            cells.type == {NUMBER: pa.float64(), DATE: TIMESTAMP}.get(kind or "")
            or cells.type == NUMBERS
        ):
            return cells
        if kind in (NUMBER, None) and (floats := self._plain_numbers(cells)) is not None:
            self.kinds[name] = NUMBER
            return floats
        exact = name in self.columns.exact
        coded = pa.types.is_dictionary(cells.type) or (kind == TEXT and not exact)
        cells = cells.dictionary_encode() if coded else cells
        raw = cells.dictionary if coded else cells
        text = self.decoded_cells(raw) if raw.type == pa.binary() else raw.cast(pa.string())
        text = pc.utf8_trim(text, " \t\r\n\0\xa0\u3000\ufeff")
        if name in self.columns.classes and self._may_be_classes and kind == TEXT:
            marked = pc.utf8_replace_slice(text, 0, 0, DOUBTFUL)
            text = pc.if_else(pc.is_in(text, self._missing[1:]), marked, text)
        text = nulled(text, self._missing[:1] if exact else self._missing)
        return respelled(cells, text) if coded else text

    def _plain_numbers(self, cells: pa.Array) -> pa.Array | None:
        """Those that need no cleaning, unless all are missing."""
        if self.decimal != "." or cells.type not in (pa.binary(), pa.string()):
            return None
        if (floats := spellings.plain_numbers(cells)) is None:
            return None
        floats = without_nan(floats)
        return floats if floats.null_count < len(floats) else None

    def _categories(self, name: str, column: pa.Array) -> pa.Array:
        """With one spelling of true and of false, so that a row is the same in any format.

        In a column with a role that is the first met, which outputs then show.
        """
        column = column.dictionary_encode()
        words = column.dictionary
        which = pc.index_in(pc.ascii_lower(words), _TRUTHS)
        if which.null_count == len(which):
            return column
        if name in self.columns.needed:
            met = {word.lower(): word for word in words.filter(which.is_valid()).to_pylist()[::-1]}
            self._truths[name] = met | self._truths.get(name, {})
        first = pa.array([self._truths.get(name, {}).get(w, w) for w in _TRUTHS.to_pylist()])
        return respelled(column, pc.coalesce(first.take(which), words))

    def _values(self, column: pa.Array) -> pa.Array:
        return nulled(column.cast(pa.string()), self._not_a_value)

    def _settle_amounts(self, cells: Mapping[str, pa.Array]) -> None:
        """Labels and predictions that are plainly amounts are read as the other numbers are."""
        self._may_be_amounts, most = False, 0
        for name in set(self.columns.classes).intersection(cells):
            first = cells[name][:SAMPLE_VALUES]
            first = first.dictionary_decode() if pa.types.is_dictionary(first.type) else first
            if first.type != pa.binary():  # a typed column's numbers need no reading
                return
            text = pc.utf8_trim_whitespace(self.decoded_cells(first.unique()))
            words = self._values(text).drop_null()
            if min(spellings.numbers(words, mark).null_count for mark in ".,") > len(words) // 10:
                return
            most = max(most, pc.match_substring_regex(words, _CODE).false_count)
        if most > FEW_CLASSES:
            self.kinds |= dict.fromkeys(self.columns.classes, NUMBER)

    def _settle_kind(self, name: str, column: pa.Array, faults: Faults) -> None:
        if column.type == NUMBERS:
            lengths = pc.list_value_length(column).to_pylist()
            self.kinds[name] = f"{LIST}{next(filter(None, lengths), 0)}"
            return
        values = self._values(column)
        sample = values.drop_null()[:SAMPLE_VALUES]
        is_time = name == self.columns.time
        if not len(sample):
            self.kinds.update({} if is_time else {name: BLANKS})
            return
        kind = _kind_shown_by(sample, is_time)
        if kind != TEXT and name in self.kinds:
            why = "follows rows of None, - or the like; give that word as --missing, or give"
            record_faults(faults, name, values, pa.nulls(len(values)), f"{why} --categorical")
            return
        self.kinds[name] = kind
        if kind == DATE and spellings.has_zone(sample[0].as_py()):
            self.zoned.append(name)

    def _numbers(self, name: str, column: pa.Array, faults: Faults) -> pa.Array:
        if column.type != pa.float64():
            text = self._values(column)
            column = spellings.numbers(text, self.decimal or ".")
            why = "is not a number; mend it, or see --decimal, --missing, --categorical, --ignore"
            record_faults(faults, name, text, column, why)
            if self.decimal is None:
                sure = pc.if_else(pc.match_substring(text, ","), pa.nulls(len(text)), column)
                why = "may have a decimal or a thousands comma; give --decimal"
                record_faults(faults, name, text, sure, why)
        column = nulled(column, self._sentinels) if len(self._sentinels) else column
        if name in self.columns.numeric and name not in self.columns.amounts:
            outside = pc.or_(pc.less(column, 0.0), pc.greater(column, 1.0))
            for row in pc.indices_nonzero(outside).to_pylist():
                why = f"{column[row].as_py():g} is not a probability, from 0 to 1"
                faults.setdefault(row, f"column {name!r}: {why}")
        return column

    def _dates(self, name: str, column: pa.Array, faults: Faults) -> pa.Array:
        if column.type == TIMESTAMP:
            return column
        text, pattern = self._values(column), self.date_patterns.get(name)
        if not pattern and (dates := spellings.iso_dates(text)) is not None:
            return dates
        coded = text.dictionary_encode()
        words = coded.dictionary.to_pylist()
        why = "is not a date; mend it, or see --date-order, --missing, --categorical, --ignore"
        if pattern:
            moments = [spellings.formatted_date(word, pattern) for word in words]
        else:
            moments = [spellings.date(word, self.date_order or "dmy") for word in words]
        if not pattern and not self.date_order and not all(w[:4].isdigit() for w in words):
            pairs = [(m, spellings.date(w, "mdy")) for m, w in zip(moments, words, strict=True)]
            orders = ("dmy" if dmy else "mdy" for dmy, mdy in pairs if bool(dmy) != bool(mdy))
            self.date_order = next(orders, None)
            if self.date_order == "mdy":
                moments = [mdy for _, mdy in pairs]
            elif self.date_order is None and any(dmy != mdy for dmy, mdy in pairs):
                moments = [dmy if dmy == mdy else None for dmy, mdy in pairs]
                why = "is not a date whose day and month are clear; give --date-order dmy or mdy"
        dates = pa.array(moments, TIMESTAMP).take(coded.indices)
        record_faults(faults, name, text, dates, why)
        return dates


def folded(name: str) -> str:
    return normalize("NFC", name).strip().casefold()


def listed(names: Iterable[str]) -> str:
    shown = [name[:60] if name.isprintable() else repr(name[:60]) for name in names]
    return ", ".join(shown if len(shown) <= 100 else [*shown[:90], "...", *shown[-9:]])


def _kind_shown_by(sample: pa.Array, is_time: bool) -> str:
    if spellings.plain_numbers(sample) is not None:
        return NUMBER
    if spellings.iso_dates(sample) is not None:
        return DATE
    words = sample.to_numpy(zero_copy_only=False).tolist()
    if _nearly_all(spellings.is_number, words):
        return NUMBER
    return DATE if is_time or _nearly_all(spellings.is_date, words) else TEXT


def _nearly_all(test: Callable[[str], bool], words: list[str]) -> bool:
    """A stray word among numbers is a fault in its row, not a reason to read the column as text."""
    allowed = max(len(words) // 10, min(2, len(words) // 2))
    return next(islice(filterfalse(test, words), allowed, None), None) is None
