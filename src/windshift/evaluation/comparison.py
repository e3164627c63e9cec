"""Several methods on one stream, ranked."""

import copy
import math
import numbers
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Ints
from windshift.errors import require
from windshift.evaluation.baselines import NEVER, Timer, last_label
from windshift.evaluation.planting import shifted, swapped
from windshift.evaluation.scoring import kappa, score
from windshift.events import Event
from windshift.monitor.intake import Batch
from windshift.monitor.methods import METHODS
from windshift.monitor.monitor import Monitor
from windshift.streams.classes import Classes

DEFAULT_METHODS = ("auto", "ddm", "hddm-w", "adwin")
NEVER_ADAPT, LAST_LABEL = "never adapt", "repeat the last label"
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Standing:
    """One method's figures. Those from `delay` on are None where no drift points are known."""

    method: str
    accuracy: float
    kappa: float
    events: int
    labels_used: int
    seconds: float
    delay: float | None = None  # the mean; a miss counts as the tolerance
    hits: int | None = None
    misses: int | None = None
    false_alarms: int | None = None
    alarms: list[int] = field(default_factory=list, repr=False)
    curve: list[float] = field(default_factory=list, repr=False)  # accuracy along the stream


@dataclass(frozen=True)
class Comparison:
    standings: list[Standing]  # best first
    rows: int
    drifts: list[int] | None
    tolerance: int

    def records(self) -> list[dict[str, Any]]:
        """The table, as JSON or pandas would take it."""
        scored = [] if self.drifts is None else ["delay", "hits", "misses", "false_alarms"]
        names = ["method", *scored, "accuracy", "kappa", "events", "labels_used", "seconds"]
        return [
            {"rank": rank} | {name: _known(getattr(standing, name)) for name in names}
            for rank, standing in enumerate(self.standings, 1)
        ]

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Write the plots as one offline HTML page."""
        from windshift.evaluation import plots

        curves = {each.method: each.curve for each in self.standings}
        alarms = {each.method: each.alarms for each in self.standings if each.alarms}
        figures = [
            plots.accuracy_curves(
                "Accuracy along the stream", curves, self.rows, self.drifts or []
            ),
            plots.alarm_marks(alarms, self.rows, self.drifts or []),
        ]
        if self.drifts:
            points = {
                each.method: (each.false_alarms or 0, each.delay or 0) for each in self.standings
            }
            figures.append(plots.delay_against_false_alarms("Delay and false alarms", points))
        plots.write_page(path, figures)


def compare(
    X: Any,
    y: Any,
    methods: Sequence[Any] = DEFAULT_METHODS,
    *,
    drifts: Sequence[int] | None = None,
    tolerance: int = 250,
    swap: Sequence[Any] | None = None,
    shift: str | None = None,
    shift_size: float = 1.0,
    shuffle: bool = False,
    relearn_every: int = 1000,
    learner: Any = None,
    keep_labels: float = 1.0,
    seed: int = 0,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    on_done: Callable[[str], object] = lambda method: None,
) -> Comparison:
    """Run methods side by side, with three baselines that raise no alarms.

    The learner never adapts, or starts again every `relearn_every` rows from those rows' labels;
    or the last label is repeated.

    A method is a name, which may have parameters as in "ddm:min_instances=100", or an object.
    `shuffle` removes any drift, so alone it makes every alarm false. `swap` (two classes) and
    `shift` (a feature) plant a drift at `drifts`, by default in the middle.
    """
    batch, classes = Batch(X, list(ignore), y=y), Classes()
    batch.require_columns(list(ignore))
    require("y" in batch.columns and batch.rows, "a comparison needs rows with labels")
    features = batch.arrow()
    labels: Any = np.nan_to_num(classes.encode(batch.columns["y"]), nan=-1).astype(np.int32)
    require((labels >= 0).any(), "a comparison needs rows with labels")
    drifts = None if drifts is None else sorted(map(int, drifts))
    planted = swap is not None or shift is not None
    require(planted or not (shuffle and drifts), "shuffling removes the drifts that were named")
    if drifts is None:
        drifts = [batch.rows // 2] if planted else [] if shuffle else None
    for row in drifts or []:
        require(0 <= row < batch.rows, f"the drift at {row:,} is outside the {batch.rows:,} rows")
    score([], [], tolerance)  # refuses a bad tolerance before the long runs
    whole = isinstance(relearn_every, numbers.Integral) and 1 <= relearn_every <= NEVER
    require(whole, f"the timer's period must be a whole number of rows, not {relearn_every!r}")

    shared = {"keep_labels": keep_labels, "seed": seed, "categorical": categorical}
    monitors = {_title(each): _monitor(each, learner, shared) for each in methods}
    monitors[f"relearn every {relearn_every:,} rows"] = _monitor(
        Timer(int(relearn_every)), learner, shared
    )
    monitors[NEVER_ADAPT] = _monitor(Timer(NEVER), learner, shared)
    if shuffle:
        order = np.random.default_rng(seed).permutation(batch.rows)
        features, labels = features.take(order), labels[order]
    if swap is not None:
        labels = swapped(labels, classes, swap, drifts or [])
    if shift is not None:
        features = shifted(features, shift, shift_size, drifts or [])

    def standing(
        name: str, predictions: Ints, events: list[Event], used: int, took: float
    ) -> Standing:
        alarms, known = [event.row for event in events], labels >= 0
        right = (predictions == labels)[known]
        found: dict[str, Any] = {}
        if drifts is not None:
            result = score(alarms, drifts, tolerance)
            found = {"delay": result.mean_delay, "hits": result.hits, "misses": result.misses}
            found["false_alarms"] = result.false_alarms
        agreement = kappa(labels[known], predictions[known])
        curve = accuracy_curve(np.where(known, predictions == labels, np.nan))
        figures = float(right.mean()), agreement, len(events), used, took
        return Standing(name, *figures, alarms=alarms, curve=curve, **found)

    def trial(name: str) -> tuple[Standing, np.ndarray]:
        started = time.thread_time()
        result = monitors.pop(name).run(features, pa.array(labels, mask=labels < 0))
        took = time.thread_time() - started
        predictions = np.array([*result.classes, -1])[result.predicted]
        on_done(name)
        used = int(result.label_used.sum())
        return standing(name, predictions, result.events, used, took), result.label_used

    with ThreadPoolExecutor(os.cpu_count()) as pool:  # the loop releases the GIL
        trials = list(pool.map(trial, list(monitors)))
    shown = trials[-1][1]
    standings = [each for each, _ in trials]
    standings.append(standing(LAST_LABEL, last_label(labels, shown), [], int(shown.sum()), 0.0))
    standings.sort(key=_badness)
    return Comparison(standings, batch.rows, drifts, tolerance)


def accuracy_curve(right: np.ndarray) -> list[float]:
    """The mean of each of equal stretches, leaving out NaN."""
    parts = np.array_split(right, min(_CURVE_POINTS, len(right)))
    return [float(np.nansum(part) / (np.isfinite(part).sum() or math.nan)) for part in parts]


def _badness(standing: Standing) -> tuple[float, ...]:
    """Where drifts are known, mistakes come before delay: any timer has a short delay."""
    mistakes = (standing.misses or 0) + (standing.false_alarms or 0)
    return mistakes, _known(standing.delay) or 0, -standing.accuracy


def _known(figure: Any) -> Any:
    return None if isinstance(figure, float) and math.isnan(figure) else figure


def _title(method: Any) -> str:
    return method if isinstance(method, str) else repr(method)


def _monitor(method: Any, learner: Any, shared: dict[str, Any]) -> Monitor:
    params = {}
    if isinstance(method, str):
        method, *pairs = method.split(":")
        params = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
    own_learner = getattr(
        METHODS.get(method) if isinstance(method, str) else method, "learner", None
    )
    return Monitor(method, None if own_learner else copy.deepcopy(learner), params=params, **shared)
