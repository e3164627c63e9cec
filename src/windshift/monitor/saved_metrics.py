"""The metrics of all keys as a few plain arrays, and back."""

from collections.abc import Mapping

import numpy as np

from windshift.core.arrays import split
from windshift.errors import require
from windshift.metrics.baseline import Baseline
from windshift.metrics.rows import ROW, Rows
from windshift.monitor.stream import Stream

_PARTS = ("open", "first", "earlier", "closed")


def contents(streams: list[Stream]) -> dict[str, np.ndarray]:
    """Each part has the lines of one key after another, and `<part>_sizes` says how many."""
    histories = []
    for stream in streams:
        if not stream.packed:
            stream.scorecard.flush()
            stream.journal.entries.fill(0)  # as blank, so another release may size it otherwise
        histories.append(stream.saved_metrics or stream.metrics_history.saved())
    shared = list({id(each.baseline): each.baseline for each in streams if each.baseline}.values())
    places = {id(each): place for place, each in enumerate(shared)}
    parts = {name: [each[name] for each in histories] for name in _PARTS}
    arrays = {"whose_reference": np.array([places.get(id(each.baseline), -1) for each in streams])}
    for name, tables in (parts | {"references": [each.rows.values for each in shared]}).items():
        arrays[f"{name}_sizes"] = sizes = np.array([*map(len, tables)], int)
        if filled := [each.T for each in tables if len(each)]:
            columns = np.empty((len(filled[0]), sizes.sum()))  # which compress better than lines
            arrays[f"{name}_columns"] = np.concatenate(filled, axis=1, out=columns)
    return arrays


def restore(streams: list[Stream], saved: Mapping[str, np.ndarray]) -> None:
    """Release 0.1 kept none: its metrics start from the next row."""
    if not saved:
        return
    width = streams[0].spec.row_width
    lines = {name: _lines(saved, name, 0 if name == "closed" else width) for name in _PARTS}
    whose = np.arange(len(streams)).repeat(saved["open_sizes"])
    is_ordered = (np.diff(lines["open"][:, ROW]) >= 1) | (np.diff(whose) > 0)
    require(is_ordered.all(), "the saved metrics' rows are out of order")
    references = split(_lines(saved, "references", width), saved["references_sizes"])
    shared = [Baseline(Rows(np.ascontiguousarray(each))) for each in references]
    parts = [split(lines[name], saved[f"{name}_sizes"]) for name in _PARTS]
    places = saved["whose_reference"].tolist()
    for stream, place, *tables in zip(streams, places, *parts, strict=True):
        stream.baseline = shared[place] if place >= 0 else None
        stream.saved_metrics = dict(zip(_PARTS, tables, strict=True))


def _lines(saved: Mapping[str, np.ndarray], name: str, width: int) -> np.ndarray:
    """Of a part, for all keys. Format 2 has them by line, under the part's bare name."""
    lines = saved[f"{name}_columns"].T if f"{name}_columns" in saved else saved.get(name)
    lines = np.empty((0, width)) if lines is None or not len(lines) else np.asarray(lines, float)
    fits = saved[f"{name}_sizes"].sum() == len(lines) and width in (0, lines.shape[1])
    require(fits, f"the saved metrics' {name} part has the wrong shape")
    return lines
