"""The metrics of all keys as a few plain arrays, and back."""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from windshift.core.arrays import split
from windshift.errors import require
from windshift.metrics.baseline import Baseline
from windshift.metrics.rows import ROW, Rows
from windshift.monitor.saved_tables import narrowed, widened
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
        arrays |= narrowed(name, tables)
    return arrays


def restore(streams: list[Stream], saved: Mapping[str, np.ndarray]) -> None:
    """Release 0.1 kept none: its metrics start from the next row."""
    if not saved:
        return
    width = streams[0].spec.row_width
    lines = {name: widened(name, saved, 0 if name == "closed" else width) for name in _PARTS}
    rows = lines["open"][:, ROW]
    restarts = 1 + (~(rows[1:] - rows[:-1] >= 1)).nonzero()[0]
    starts = set(accumulate(saved["open_sizes"].tolist()))
    require(starts.issuperset(restarts.tolist()), "the saved metrics' rows are out of order")
    references = split(widened("references", saved, width), saved["references_sizes"])
    shared = [Baseline(Rows(np.ascontiguousarray(each))) for each in references]
    parts = [split(lines[name], saved[f"{name}_sizes"]) for name in _PARTS]
    places = saved["whose_reference"].tolist()
    for stream, place, *tables in zip(streams, places, *parts, strict=True):
        stream.baseline = shared[place] if place >= 0 else None
        stream.saved_metrics = dict(zip(_PARTS, tables, strict=True))
