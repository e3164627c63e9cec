"""An .xlsx sheet as CSV, so that titles, types and totals follow the same rules in both."""

import re
from codecs import BOM_UTF8
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from windshift.errors import InputError, require
from windshift.extras import needed
from windshift.streams.files.schema import Schema, folded, listed
from windshift.streams.files.spellings import numbers

MAX_BYTES, MAX_CELLS = 1 << 30, 50_000_000  # a sheet is loaded whole, with its empty cells
_TOP_ROWS = 100  # in which the header is looked for


def check_size(workbook: ZipFile, name: str) -> None:
    fits = sum(each.file_size for each in workbook.infolist()) <= MAX_BYTES
    for sheet in (each for each in workbook.namelist() if each.startswith("xl/worksheets/")):
        with workbook.open(sheet) as file:
            corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
        if corner:
            columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
            fits &= columns * int(corner[2]) <= MAX_CELLS
    limits = f"{MAX_BYTES >> 30} GB unzipped, and {MAX_CELLS:,} cells up to a sheet's last one"
    require(fits, f"{name} is past a workbook's limits of {limits}; save it as CSV")


def sheet_as_csv(workbook: bytes, name: str, schema: Schema) -> bytes:
    """The first visible sheet that has the columns named in the options, or else the first."""
    fastexcel = needed("fastexcel", "excel")
    try:
        book = fastexcel.read_excel(workbook)
        loaded = (book.load_sheet(n, header_row=None, dtypes="string") for n in book.sheet_names)
        sheets = {s.name: pa.record_batch(s) for s in loaded if s.visible == "visible" and s.height}
        if not sheets:
            return b""
        chosen = max(sheets, key=lambda each: _has_columns(sheets[each], schema))
        floats = pa.record_batch(book.load_sheet(chosen, header_row=None, dtypes="float"))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{name} cannot be read as a workbook: {str(error)!r}") from None
    text = sheets.pop(chosen)
    if sheets:
        schema.warn(f"is read from its sheet {chosen!r}, and not from: {listed(sheets)}.")
    columns = [_unrounded(*pair) for pair in zip(text.columns, floats.columns, strict=True)]
    file = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.table(columns, text.schema.names), file, options)
    return BOM_UTF8 + file.getvalue().to_pybytes()


def _has_columns(sheet: pa.RecordBatch, schema: Schema) -> bool:
    top = {folded(cell) for column in sheet[:_TOP_ROWS] for cell in column.to_pylist() if cell}
    return set(map(folded, schema.columns.required)) <= top


def _unrounded(text: pa.Array, floats: pa.Array) -> pa.Array:
    """As text, fastexcel rounds a number to nine places."""
    rounded = pc.not_equal(numbers(text, "."), floats).fill_null(False)
    return pc.if_else(rounded, floats.cast(pa.string()), text)
