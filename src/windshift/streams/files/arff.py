"""ARFF, dense and sparse. Lines are handled as Latin-1, which stands for their bytes."""

import re
from codecs import BOM_UTF8

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import InputError, require
from windshift.streams.files.cells import Faults
from windshift.streams.files.layout import (
    Layout,
    Parsed,
    arrow_cells,
    spaced_quote,
    transposed,
    wrong_width,
)
from windshift.streams.files.lines import Lines
from windshift.streams.files.schema import DATE, NUMBER, TEXT, Schema, folded
from windshift.streams.source import MAX_LINE_BYTES

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"""[ \t]*+({_QUOTED}|(?!['"])[^,\t%]*+) *+(,|\t[ \t]*+,?|%.*|$)""")
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE | re.ASCII)
_BRACED = re.compile(rf"\{{((?:{_QUOTED}|\\.|[^}}])*+)\}}[ \t]*+(?:%.*)?")
_SPARSE = re.compile(rf"""[ \t]*+([0-9]{{1,9}})[ \t]++({_QUOTED}|[^,'"]++)[ \t]*+(?:,|$)""")
_JAVA_DATE = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"},
    **{"d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "a": "%p"},
    **{"SSS": "%f", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z"},
}


class Arff(Layout):
    def __init__(self, source: Lines, schema: Schema) -> None:
        self.schema = schema
        block = source.peek(1 << 16)
        while not (data := re.search(rb"(?i)[\r\n][ \t]*@data\b[^\r\n]*(\r?\n|\r|$)", block)):
            block, shorter = source.peek_past(block), block
            if block == shorter and not block.strip():
                raise EOFError
            require(block != shorter and len(shorter) < MAX_LINE_BYTES, "has no @data line")
        self.preamble = block[: data.end()]
        attributes = []
        for number, raw in enumerate(block[: data.start()].removeprefix(BOM_UTF8).splitlines(), 1):
            line = raw.strip().decode("latin-1")
            if match := _ATTRIBUTE.fullmatch(line):
                attributes.append((self._decoded(_unquoted(match[1])), match[2]))
            elif line and not line.lower().startswith(("%", "@relation", "@end")):
                raise InputError(f"has no @attribute that can be read on line {number}")
        self.names = schema.spelled([name for name, _ in attributes])
        self._omitted = ["?"] * len(self.names)  # what a sparse row means by leaving a value out
        self._declared: dict[str, set[str]] = {}
        kinds = {self.names[i]: self._declare(i, text) for i, (_, text) in enumerate(attributes)}
        schema.adopt(self.names)
        schema.declare(kinds, missing=["?"])
        schema.decimal = "."

    def _declare(self, index: int, declaration: str) -> str:
        name, word = self.names[index], re.split(r"[\s%]", declaration)[0].lower()
        require(word != "relational", f"has a relational attribute, {name!r}, which is unsupported")
        if word in ("numeric", "real", "integer"):
            self._omitted[index] = "0"
            return NUMBER
        if word == "date":
            if pattern := (_values(declaration[4:].strip()) or [""])[0]:
                self.schema.date_patterns[name] = re.sub(
                    r"'([^']*)'|([A-Za-z])\2*",
                    lambda m: m[1] or _JAVA_DATE.get(m[0], m[0]),
                    pattern,
                )
            return DATE
        if (braced := _BRACED.fullmatch(declaration)) and (values := _values(braced[1])):
            self._omitted[index] = values[0]
            if not self.schema.columns.skips(name):
                self._declared[name] = {_plain(self._decoded(value)) for value in values}
        elif word != "string":
            raise InputError(f"gives {name!r} the unknown type {declaration[:60]!r}")
        return TEXT

    def _decoded(self, raw: str) -> str:
        return self.schema.decoded(raw.encode("latin-1"))

    def quick(self, block: bytes, line_count: int) -> dict[str, pa.Array] | None:
        quote = '"' if b'"' in block else "'"
        odd = (b"%", b"{", b"\\", b"\t", *([b"'"] if quote == '"' else []))
        if any(mark in block for mark in odd) or len(self.names) == 1:
            return None
        if quote.encode() in block and (
            spaced_quote(block, ",", quote) or block.count(quote.encode()) % 2
        ):
            return None
        spare = block[-3:].rstrip().endswith(b",")
        cells = arrow_cells(block, self.schema, self.names, ",", quote, spare)
        return cells if cells and len(next(iter(cells.values()))) == line_count else None

    def parse(self, block: bytes, bounds: np.ndarray, final: bool) -> Parsed:
        parsed, rows, starts = Parsed(), [], []
        for number, raw in enumerate(block.splitlines()):
            line = raw.strip().decode("latin-1")
            if not line or line.startswith("%"):
                continue
            row = self._sparse(line) if line.startswith("{") else _values(line)
            if row and len(row) == len(self.names) + 1 and not row[-1]:
                row.pop()  # MOA ends each row with a comma
            if row is None:
                parsed.faults[number] = "a quote, a brace or a sparse index is wrong"
            elif len(row) != len(self.names):
                parsed.faults[number] = wrong_width(len(row), self.names)
            else:
                rows.append(row)
                starts.append(number)
        parsed.starts, parsed.stops = starts, [start + 1 for start in starts]
        parsed.cells = transposed(rows, self.names)
        return parsed

    def _sparse(self, line: str) -> list[str] | None:
        if not (braced := _BRACED.fullmatch(line)):
            return None
        row, at, pairs = self._omitted.copy(), 0, braced[1].strip(" \t")
        while at < len(pairs):
            if not (pair := _SPARSE.match(pairs, at)) or int(pair[1]) >= len(row):
                return None
            row[int(pair[1])], at = _unquoted(pair[2]), pair.end()
        return row

    def check(self, rows: pa.RecordBatch) -> Faults:
        faults = {}
        for name, declared in self._declared.items():
            if not pa.types.is_dictionary(rows[name].type):
                continue
            for code, value in enumerate(rows[name].dictionary.to_pylist()):
                if _plain(value) not in declared:
                    found = pc.indices_nonzero(pc.equal(rows[name].indices, code)).to_pylist()
                    why = f"column {name!r}: {value[:60]!r} is not among its declared values"
                    faults.update(dict.fromkeys(found, why))
        return faults


def _plain(value: str) -> str:
    return folded(value).removesuffix(".0")


def _values(line: str) -> list[str] | None:
    if not re.search("['\"%\t]", line):
        return line.split(",")
    values, at = [], 0
    while match := _VALUE.match(line, at):
        values.append(_unquoted(match[1]))
        if match[2][:1] in ("", "%"):
            return values
        at = match.end()
    return None


def _unquoted(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value.strip(" \t")
    escapes = {"n": "\n", "r": "\r", "t": "\t"}
    return re.sub(r"\\(.)", lambda m: escapes.get(m[1], m[1]), value[1:-1])
