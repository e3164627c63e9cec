"""The kind of table that a caller uses, so that rows can be handed back in it."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.streams.missing import is_vector
from windshift.streams.tables import Table, library_of
from windshift.streams.tokens import as_text
from windshift.streams.values import from_json, to_json


@dataclass
class TableForm:
    library: str = "records"
    types: Any = None  # pandas' by name, an Arrow schema, or a matrix's one type
    sparse: str = ""  # the class of a sparse matrix
    labels: dict[str, Any] = field(default_factory=dict)  # of columns whose names are not text

    def follow(self, table: Table, given: Any) -> None:
        self.library, self.types = table.library, None
        if table.library == "pandas":
            self.types = dict(zip(table.names, table.dtypes, strict=True))
        elif table.library in ("pyarrow", "polars"):
            self.types = table.arrow.schema
        elif table.library in ("numpy", "scipy"):
            self.types, self.sparse = table.X.dtype, type(given).__name__
        if not table.unnamed:
            self.labels = {str(each): each for each in table.labels if not isinstance(each, str)}

    def follow_row(self, row: Any) -> None:
        """Of a row that is not a dict. A dict fits into any kind of table."""
        if type(row) is np.ndarray:
            self.library, self.types = "numpy", row.dtype
        elif (library := library_of(row)) == "scipy":
            self.library, self.types, self.sparse = library, row.dtype, type(row).__name__
        elif library not in (self.library, "columns"):
            self.library, self.types = library, None

    def table(self, columns: dict[str, list[Any]], rows: int) -> Any:
        """A column whose values do not fit its type gets the one that they suggest."""
        labelled = {self.labels.get(name, name): values for name, values in columns.items()}
        if self.library == "columns":
            return labelled
        if self.library == "records":
            return [{name: each[i] for name, each in labelled.items()} for i in range(rows)]
        if self.library == "pandas":
            return data_frame(labelled, self.types or {}, rows)
        if self.library in ("pyarrow", "polars"):
            return self._columnar(columns)
        return self.matrix(object_matrix(columns, rows))

    def matrix(self, rows: np.ndarray) -> Any:
        """For the libraries whose columns have no names."""
        rows = typed_matrix(rows, self.types)
        if self.library != "scipy":
            return rows
        from scipy import sparse

        return getattr(sparse, self.sparse, sparse.csr_array)(rows)

    def saved(self) -> dict[str, Any]:
        types = self.types
        if isinstance(types, pa.Schema):
            types = base64.b64encode(types.serialize()).decode()
        elif isinstance(types, dict):
            types = {name: _described(dtype) for name, dtype in types.items()}
        elif types is not None:
            types = np.dtype(types).str
        labels = {name: to_json(label) for name, label in self.labels.items()}
        return vars(self) | {"types": types, "labels": labels}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "TableForm":
        form = cls(**saved)
        form.labels = {name: from_json(label) for name, label in form.labels.items()}
        if form.types and form.library in ("pyarrow", "polars"):
            form.types = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(form.types)))
        return form

    def _columnar(self, columns: dict[str, list[Any]]) -> Any:
        fields, arrays = [], []
        for name, values in columns.items():
            known = self.types and name in self.types.names
            given = self.types.field(name) if known else pa.field(name, pa.null())
            arrays.append(_array(values, given.type))
            fields.append(given.with_type(arrays[-1].type).with_nullable(True))
        table = pa.table(arrays, schema=pa.schema(fields))
        if self.library == "pyarrow":
            return table
        import polars

        return polars.from_arrow(table)


def data_frame(columns: dict[Any, list[Any]], types: dict[str, Any], rows: int) -> Any:
    import pandas as pd

    series = {name: _series(values, types.get(str(name))) for name, values in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(rows))


def object_matrix(columns: dict[Any, list[Any]], rows: int) -> np.ndarray:
    matrix = np.empty((rows, len(columns)), object)
    for j, values in enumerate(columns.values()):
        matrix[:, j] = np.fromiter((np.nan if each is None else each for each in values), object)
    return matrix


def typed_matrix(rows: np.ndarray, dtype: Any = None) -> np.ndarray:
    """As `dtype` if the values fit it; else as floats if they are all numbers."""
    if rows.dtype == object and dtype is not None and np.dtype(dtype).kind in "OSUMm":
        return rows.astype(dtype if np.dtype(dtype).kind in "OMm" else np.dtype(dtype).kind)
    if rows.dtype == object and any(isinstance(each, str) or is_vector(each) for each in rows.flat):
        return rows
    with suppress(ValueError, TypeError):
        floats = rows.astype(float)
        fits = dtype is not None and (np.dtype(dtype).kind == "f" or (floats % 1 == 0).all())
        return rows.astype(dtype) if fits else floats
    return rows


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    with suppress(pa.ArrowException, TypeError):
        if pa.types.is_dictionary(kind):
            # Before PyArrow 25, text that was cast to views crashes Polars.
            coded = pa.array(values).dictionary_encode()
            indices = coded.indices.cast(kind.index_type)
            names = pa.array(coded.dictionary.to_pylist(), kind.value_type)
            return pa.DictionaryArray.from_arrays(indices, names, ordered=kind.ordered)
        return pa.array(values, kind)
    with suppress(pa.ArrowException, TypeError):
        return pa.array(values)
    return pa.array(map(as_text, values), pa.string())


def _series(values: list[Any], dtype: Any) -> Any:
    """A list, where pandas is to infer the type."""
    import pandas as pd

    dtype = _resolved(dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        known = set(dtype.categories)
        new = [each for each in dict.fromkeys(values) if each is not None and each not in known]
        if new:
            dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
    code = dtype.kind if isinstance(dtype, np.dtype) else ""
    if (dtype is None or code in ("b", "i", "u", "O")) and any(each is None for each in values):
        values = [np.nan if each is None else each for each in values]
        dtype = dtype if code == "O" else None
    if dtype is None:
        return values
    with suppress(ValueError, TypeError, OverflowError):
        return pd.Series(values, dtype=dtype)
    return values


def _described(dtype: Any) -> Any:
    """A pandas type as JSON."""
    if isinstance(dtype, dict | str):
        return dtype
    if hasattr(dtype, "categories"):
        categories = [to_json(each) for each in dtype.categories]
        return {
            "categories": categories,
            "of": str(dtype.categories.dtype),
            "ordered": dtype.ordered,
        }
    if hasattr(dtype, "fill_value"):
        return {"fill_value": to_json(dtype.fill_value), "of": str(dtype.subtype)}
    return str(dtype)


def _resolved(dtype: Any) -> Any:
    import pandas as pd

    if isinstance(dtype, dict) and "fill_value" in dtype:
        return pd.SparseDtype(dtype["of"], dtype["fill_value"])
    if isinstance(dtype, dict):
        categories = _series([*map(from_json, dtype["categories"])], dtype["of"])
        return pd.CategoricalDtype(categories, dtype["ordered"])
    with suppress(TypeError, NotImplementedError):  # a type that its text does not bring back
        return None if dtype is None else pd.api.types.pandas_dtype(dtype)
    return None
