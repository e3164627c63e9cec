"""One key's metrics, counts and events, as the data that chart.js draws."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.metrics.catalog import shown
from windshift.metrics.sums import window_means
from windshift.metrics.windows import FIGURES
from windshift.overview import KeyOverview
from windshift.report.ranking import RankedKey, losses
from windshift.report.wording import tone


def timeline(key: RankedKey, table: pa.Table | None, points: int, detailed: bool) -> dict[str, Any]:
    """`table` has the key's metrics. Unless `detailed`, only the first of them is drawn."""
    counts = key.counts
    series = {"losses": losses(counts), "scored": counts.scored, "labels": counts.labels}
    if detailed and counts.compared.any():
        series |= {"compared": counts.compared, "disagreed": counts.disagreed}
    names = [] if table is None else table["metric"].unique().to_pylist()
    names.sort(key=lambda name: not counts.headline or name != counts.headline.metric)
    metrics = (_metric(table, name, points) for name in (names if detailed else names[:1]))
    return {
        "rows": counts.rows,
        "bin": counts.bin_rows,
        "counts": {name: _rounded(values) for name, values in series.items()},
        "regression": counts.absolute_errors is not None,
        "clock": _clock(counts, points if detailed else 12),
        "metrics": [metric for metric in metrics if metric],
        "events": [
            [number, tone(event), int(event.onset), int(event.row)] for number, event in key.cards
        ],
    }


def _metric(table: pa.Table, name: str, points: int) -> dict[str, Any] | None:
    """Where there are more windows than `points`, each point is the mean of a few."""
    table = table.filter(pc.field("metric") == name)
    pooled = math.ceil(len(table) / points)
    firsts = np.arange(0, len(table), pooled)
    sizes, figures = np.diff(firsts, append=len(table)), {}
    for figure in FIGURES:
        values = table[figure].to_numpy()
        means = window_means(np.where(np.isfinite(values), values, np.nan), sizes)
        figures[figure] = _rounded(means)
    if figures["low"] == figures["high"]:  # every row has a label
        figures = {"realized": figures["realized"]}
    if all(value is None for values in figures.values() for value in values):
        return None
    return figures | {
        "name": name,
        "share": "%" in shown(name, 0.5),
        "pooled": pooled,
        "edges": [*table["start_row"].take(firsts).to_pylist(), table["end_row"][-1].as_py() + 1],
        "reference": _rounded(table["reference"][-1:].to_numpy())[0],
    }


def _clock(key: KeyOverview, points: int) -> list[tuple[int, str]]:
    """Evenly spaced rows with their dates, to the second. Empty where rows have none."""
    rows = np.linspace(0, key.rows - 1, min(points, key.rows, 4 * len(key.labels)), dtype=int)
    times = ((row, key.time_of(row)) for row in rows.tolist())
    return [(row, time[:19]) for row, time in times if isinstance(time, str)]


def _rounded(values: np.ndarray) -> list[Any]:
    if values.dtype.kind != "f":
        return values.tolist()
    return [float(f"{value:.4g}") if math.isfinite(value) else None for value in values.tolist()]
