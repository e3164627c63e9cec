"""A table of floats as the narrowest arrays that hold its columns exactly, and back.

Most columns of the metrics are constants, classes or row numbers. As floats they would take
ten times the space, even compressed.
"""

from collections.abc import Mapping

import numpy as np

from windshift.core.arrays import Arrays, Floats
from windshift.errors import require

# Each names the array that holds the columns of that form, one after another.
_FORMS = ("constants", "bytes", "steps", "floats")
_CONSTANT, _BYTE, _STEP, _FLOAT = range(len(_FORMS))


def narrowed(name: str, tables: list[Floats]) -> Arrays:
    """The lines of one table after another, with the `<name>_sizes` of each."""
    arrays: Arrays = {"sizes": np.array([*map(len, tables)], int)}
    if filled := [each.T for each in tables if len(each)]:
        columns = np.empty((len(filled[0]), sum(map(len, tables))))
        arrays |= _by_form(np.concatenate(filled, axis=1, out=columns))
    return {f"{name}_{part}": array for part, array in arrays.items()}


def _by_form(columns: Floats) -> Arrays:
    bits = columns.view(np.int64)  # as NaN does not equal itself
    varies = (bits != bits[:, :1]).any(axis=1)
    varying = columns[varies]
    with np.errstate(invalid="ignore"):
        whole = varying.astype(np.int32)
    small = whole.astype(np.int8)
    is_whole, is_small = (whole == varying).all(axis=1), (small == whole).all(axis=1)
    forms = np.full(len(columns), _CONSTANT, np.int8)
    forms[varies] = found = np.where(is_whole, np.where(is_small, _BYTE, _STEP), _FLOAT)
    steps = whole[found == _STEP]
    steps[:, 1:] -= steps[:, :-1].copy()  # an overflow is undone by that of their sum
    held = columns[~varies, :1], small[found == _BYTE], steps, varying[found == _FLOAT]
    return {"forms": forms} | {
        form: array for form, array in zip(_FORMS, held, strict=True) if len(array)
    }


def widened(name: str, saved: Mapping[str, np.ndarray], width: int) -> Floats:
    """The lines of all the tables. A `width` of 0 is any."""
    count = sum(saved[f"{name}_sizes"].tolist())
    if not count:
        return np.empty((0, width))
    if name in saved:  # as format 2 has them
        lines = np.asarray(saved[name], float)
    else:
        forms = saved[f"{name}_forms"].tolist()
        columns = np.empty((len(forms), count))
        for form in set(forms):
            held = saved[f"{name}_{_FORMS[form]}"]
            places = [at for at, each in enumerate(forms) if each == form]
            columns[places] = held.cumsum(axis=1, dtype=np.int32) if form == _STEP else held
        lines = columns.T
    fits = count == len(lines) and width in (0, lines.shape[1])
    require(fits, f"the saved metrics' {name} part has the wrong shape")
    return lines
