"""A column of vectors of one length, as adjacent raw features."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.core.arrays import Floats
from windshift.errors import InputError, require
from windshift.streams.missing import is_blank, is_missing, is_vector
from windshift.streams.tables import Values, contiguous, is_list
from windshift.streams.values import VECTOR

MAX_WIDTH = 4096


def check_width(name: str, width: int) -> None:
    require(
        width <= MAX_WIDTH,
        f"the embedding {name!r} is {width:,} wide, which is over the limit of {MAX_WIDTH:,}",
    )


class VectorColumn:
    """A missing or empty vector is all NaN."""

    kind = VECTOR

    def __init__(self, name: str, start: int, width: int, dtype: str = "") -> None:
        check_width(name, width)
        self.name, self.start, self.width = name, start, width
        self.dtype = dtype  # of the arrays that were given; "" for lists

    @classmethod
    def like(cls, vector: Any, name: str, start: int) -> "VectorColumn":
        dtype = vector.dtype.str if isinstance(vector, np.ndarray) else ""
        column = cls(name, start, len(vector), dtype)
        column.encode_value(vector)  # which may refuse it
        return column

    @property
    def names(self) -> list[str]:
        return [f"{self.name}[{j}]" for j in range(self.width)]

    def check(self, values: Values) -> None:
        if not is_list(values):
            for value in contiguous(values).tolist():
                self.encode_value(value)
            return
        inner = values.type.value_type
        tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
        self._require_numbers(any(test(inner) for test in tests) or pa.types.is_decimal(inner))
        for length in pc.list_value_length(values).unique().drop_null().to_pylist():
            self._require_length(length)

    def encode_value(self, value: Any) -> Floats:
        if not is_vector(value):
            self._require_numbers(is_missing(value) or is_blank(value))
            value = ()
        self._require_length(len(value))
        if not len(value):
            return np.full(self.width, np.nan)
        self._require_numbers(not isinstance(next(iter(value)), str))
        try:
            vector = np.ascontiguousarray(value, np.float64)
        except (ValueError, TypeError):
            vector = np.empty(0)
        self._require_numbers(vector.shape == (self.width,))
        return vector

    def encode(self, values: Values, raw: Floats) -> None:
        """Fill `raw`, which has a row for each value, from checked values."""
        values = contiguous(values)
        if not is_list(values):
            raw[:] = [self.encode_value(value) for value in values.tolist()]
            return
        numbers = values.flatten()
        if numbers.null_count or not pa.types.is_floating(numbers.type):
            numbers = numbers.cast(pa.float64(), safe=False)
        vectors = numbers.to_numpy(zero_copy_only=False).reshape(-1, self.width)
        if len(vectors) == len(raw):
            raw[:] = vectors
        else:
            raw[:] = np.nan
            raw[pc.list_value_length(values).fill_null(0).to_numpy() > 0] = vectors

    def value(self, row: list[float]) -> Any:
        vector = row[self.start : self.start + self.width]
        if vector[0] != vector[0] and np.isnan(vector).all():
            return None
        return np.array(vector, self.dtype) if self.dtype else vector

    def saved(self) -> dict[str, Any]:
        return {"kind": self.kind, "width": self.width, "dtype": self.dtype}

    def _require_length(self, length: int) -> None:
        if length not in (0, self.width):
            raise InputError(
                f"the lists in column {self.name!r} differ in length ({self.width:,} and "
                f"{length:,}), so it is no embedding: mend it, or ignore it"
            )

    def _require_numbers(self, numbers: bool) -> None:
        if not numbers:
            raise InputError(
                f"column {self.name!r} holds lists, but not only flat lists of numbers: ignore it"
            )
