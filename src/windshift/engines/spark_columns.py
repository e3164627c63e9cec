"""Spark's columns, in types that Arrow and pandas both pass on unchanged."""

from typing import Any

import pyarrow as pa

from windshift.errors import require
from windshift.extras import needed
from windshift.streams.tokens import as_text

functions = needed("pyspark.sql.functions", "spark")
types = needed("pyspark.sql.types", "spark")
ml_functions = needed("pyspark.ml.functions", "spark")
linalg = needed("pyspark.ml.linalg", "spark")


def plain(df: Any, name: str, text: bool, exact: bool) -> Any:
    """Times become seconds, or if `exact` microseconds, whatever the session's time zone."""
    column, kind = named(name), df.schema[name].dataType
    if _is_vector(kind) and not (text or exact):
        return _array(column, kind)
    require(
        isinstance(kind, types.AtomicType | types.NullType), f"column {name!r} is nested: ignore it"
    )
    if isinstance(kind, types.FloatType | types.DoubleType):
        column = functions.when(~functions.isnan(column), column)
    if text:
        column = column.cast("string")
        return functions.when(column != "", column)
    if isinstance(kind, types.TimestampType):
        microseconds = functions.unix_micros(column)
    elif time_type(kind):
        epoch = functions.lit("1970-01-01").cast("timestamp_ntz")
        microseconds = functions.timestamp_diff("MICROSECOND", epoch, column.cast("timestamp_ntz"))
    else:
        return column.cast("double") if isinstance(kind, types.DecimalType) else column
    return microseconds if exact else microseconds / 1e6


def score(df: Any, name: str, has_prediction: bool, positive: Any) -> Any:
    """Of a vector of two probabilities, the positive class's; of a longer one, the highest."""
    column = plain(df, name, text=False, exact=False)
    if not _is_vector(df.schema[name].dataType):
        return column
    refusal = functions.raise_error(
        f"the score {name!r} is not of two classes: give prediction too"
    )
    of_positive = column[0 if as_text(positive) in ("0", "false") else 1]
    return functions.when(functions.size(column) == 2, of_positive).when(
        column.isNotNull(), functions.array_max(column) if has_prediction else refusal
    )


def time_type(kind: Any) -> pa.DataType | None:
    if isinstance(kind, types.TimestampType):
        return pa.timestamp("us", "UTC")
    return pa.timestamp("us") if isinstance(kind, types.TimestampNTZType | types.DateType) else None


def named(name: str) -> Any:
    return functions.col("`" + name.replace("`", "``") + "`")


def _is_vector(kind: Any) -> bool:
    if isinstance(kind, types.ArrayType):
        return isinstance(kind.elementType, types.NumericType)
    return isinstance(kind, linalg.VectorUDT)


def _array(column: Any, kind: Any) -> Any:
    if isinstance(kind, types.ArrayType):
        return column.cast("array<double>")
    return functions.when(column.isNotNull(), ml_functions.vector_to_array(column))
