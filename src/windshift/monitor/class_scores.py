"""A probability for each class, given as columns that match a pattern, a matrix or a dict."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.errors import require
from windshift.streams.classes import Classes
from windshift.streams.tables import Table, library_of


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    """The columns of a pattern such as `p_*`; none if it is no pattern, or is a column's name."""
    if "*" not in pattern or pattern in names:
        return []
    found = sorted(name for name in names if fnmatchcase(name, pattern))
    require(
        len(found) > 1, f"the score {pattern!r} must match a column for each class, not {found}"
    )
    return found


def by_class(score: Any, table: Table) -> dict[str, Any]:
    """Each class's column, or nothing for a single score. Unnamed ones are 0, 1, ..."""
    if isinstance(score, str):
        if names := matching(score, table.names):
            start, stop = score.index("*"), score.rindex("*") + 1 - len(score)
            return {name[start : stop or None]: table.column(name) for name in names}
        if score not in table.places:
            return {}
        score = table.column(score)
    if isinstance(score, pa.Array | pa.ChunkedArray):
        score = score.to_pylist() if pa.types.is_nested(score.type) else None
    if library_of(score) == "polars" and not hasattr(score, "columns"):
        return by_class(score.to_arrow(), table)
    is_flat = getattr(score, "ndim", None) == 1 and str(getattr(score, "dtype", "")) != "object"
    if score is None or is_flat or not hasattr(score, "__len__"):
        return {}
    if (
        getattr(score, "ndim", 1) == 1
        and not hasattr(score, "columns")
        and not isinstance(score, Mapping)
    ):
        rows = list(score)
        first = of_row(next((row for row in rows if row is not None), None))
        return {name: [of_row(row).get(name) for row in rows] for name in first}
    columns = Table(score)
    if len(columns.names) < 2:
        return {}
    if columns.unnamed:
        return {str(place): columns.column(name) for place, name in enumerate(columns.names)}
    prefix = columns.names[0][: columns.names[0].find("_") + 1]
    prefix *= all(name.startswith(prefix) for name in columns.names)
    return {name.removeprefix(prefix): columns.column(name) for name in columns.names}


def of_row(score: Any) -> dict[str, Any]:
    """One row's by class, or nothing for a single score."""
    if isinstance(score, Mapping):
        return {str(name): value for name, value in score.items()}
    is_vector = isinstance(score, list | tuple) or getattr(score, "ndim", 0) == 1
    return (
        {str(place): value for place, value in enumerate(score)}
        if is_vector and len(score) > 1
        else {}
    )


def most_likely(scores: Floats, names: Sequence[str], classes: Classes) -> Floats:
    """By row; NaN where a score is missing."""
    numbers = np.array(
        [classes.predicted(int(name) if name.isdecimal() else name) for name in names]
    )
    return np.where(np.isnan(scores.sum(1)), np.nan, numbers[scores.argmax(1)])
