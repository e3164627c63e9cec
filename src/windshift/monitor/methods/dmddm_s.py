"""DMDDM-S: watch a Hoeffding tree and a perceptron disagree, and retrain them on clustered rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.box import Box
from windshift.core.jit import bind, entry, state
from windshift.core.layout import Capacity, Layout
from windshift.core.random import generator
from windshift.core.window import Window, new_window
from windshift.detectors.base import DRIFT
from windshift.detectors.disagreement import Disagreement, new_disagreement
from windshift.detectors.dmddm import DMDDM, DMDDMState
from windshift.detectors.parameters import LONGEST_WINDOW, count
from windshift.errors import require
from windshift.events import Finding
from windshift.learners.base import Model
from windshift.learners.hoeffding_tree import HoeffdingTree
from windshift.learners.kprototypes import k_prototypes, label_by_cluster
from windshift.learners.perceptron import Perceptron, PerceptronModel
from windshift.method import GivenRow, StreamKind, StreamView
from windshift.monitor.methods.on_detector import OnDetector, built_on


@state
class PairWatcher(NamedTuple):
    scalars: Scalars
    perceptron: PerceptronModel
    test: DMDDMState
    disagreement: Disagreement
    labelled: Window
    waiting: Window  # the unlabelled rows, and the newest row, whose label may yet come
    rng: Ints

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        self.waiting.push(x, -1, now.row)
        other, _ = self.perceptron.predict(layout, x)
        self.scalars[0].predicted_row = now.row
        if now.prediction < 0:
            return False
        differ = other != now.prediction
        now.disagreement = differ
        self.disagreement.add(differ, now.row, self.test.page_hinkley)
        return self.test.step(1.0 * differ) == DRIFT

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        if now.corrected_label >= 0:  # its row is gone
            return False
        if self.scalars[0].predicted_row != now.labelled_row:
            self.perceptron.predict(layout, x)
        self.perceptron.learn(layout, x, now.label)
        self.scalars[0].predicted_row = -1
        self.labelled.push(x, now.label, now.labelled_row)
        waiting = self.waiting
        for age in range(waiting.size()):
            place = (waiting.pushed[0] - 1 - age) % len(waiting.y)
            if waiting.row[place] == now.labelled_row:
                waiting.y[place] = now.label
                waiting.pushed[0] -= age == 0  # the next row takes its place
            if waiting.row[place] <= now.labelled_row:
                break
        return False

    def is_valid(self) -> bool:
        return within(self.labelled.y, 0, len(self.perceptron.bias))


@built_on(DMDDM)
class DMDDMS(OnDetector):
    """The method of Mahdi et al. 2020; `DMDDM` is its test. The tree's predictions are reported.

    On a drift, k-prototypes clusters the latest labelled and unlabelled rows, and each unlabelled
    one takes its cluster's commonest label. With `restart`, a new pair learns both windows;
    without, the old pair learns the newly labelled rows, as in the paper.
    """

    learner = HoeffdingTree()

    restart: bool = True
    labelled_window: int = count(100, 1, LONGEST_WINDOW)
    unlabelled_window: int = count(100, 1, LONGEST_WINDOW)
    k_prototypes: bool = True
    clusters: int = count(0, 0, 1000)  # 0 for as many as there are classes among the labelled rows

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.k_prototypes or not self.clusters, "clusters applies only with k_prototypes")

    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> PairWatcher:
        return PairWatcher(
            scalars(predicted_row=-1),
            Perceptron().start(capacity, seed),
            self.detector.start(),
            new_disagreement(),
            new_window(capacity, self.labelled_window),
            new_window(capacity, self.unlabelled_window + 1),
            generator(seed),
        )

    def react(self, stream: StreamView) -> list[Finding]:
        watcher = stream.watcher
        rows, labels = self._training_rows(watcher, stream.layout)
        _retrainer(stream)(self.restart, rows, labels)
        watcher.scalars["predicted_row"] = -1
        watcher.waiting.clear()
        watcher.waiting.push(stream.x, -1, stream.now.row)

        found = watcher.disagreement.verdict()
        finding = Finding(
            kind="concept",
            onset=found.onset,
            summary=f"The tree and the perceptron have disagreed on {found.after:.0%} of rows "
            f"since row {found.onset:,}, against {found.before:.0%} before.",
            measure=found.measure,
            before=found.before,
            after=found.after,
            direction="changed",
            disagreement_rose=found.after > found.before,
        )
        return [finding]

    def _training_rows(self, watcher: PairWatcher, layout: Layout) -> tuple[Floats, Ints]:
        """The rows to retrain on, oldest first, with their labels; -1 where none was found."""
        labelled, waiting = watcher.labelled, watcher.waiting
        known, unknown = labelled.order(), waiting.order()[:-1]
        unknown = unknown[waiting.y[unknown] < 0]
        rows = np.concatenate([labelled.x[known], waiting.x[unknown]])
        labels = np.concatenate([labelled.y[known], waiting.y[unknown]])
        _require_known_slots(layout, rows)
        if self.k_prototypes and len(unknown):
            clusters = self.clusters or int(np.count_nonzero(np.bincount(labelled.y[known])))
            labels = label_by_cluster(k_prototypes(layout, rows, clusters, watcher.rng), labels)
        order = np.concatenate([labelled.row[known], waiting.row[unknown]]).argsort()
        if not self.restart:
            order = order[order >= len(known)]
        return rows[order], labels[order]


class Pair(NamedTuple):
    tree: Model
    perceptron: PerceptronModel
    layout: Layout


_RETRAINERS: WeakKeyDictionary[StreamView, tuple[Pair, Callable[..., None]]] = WeakKeyDictionary()


def _retrainer(stream: StreamView) -> Callable[..., None]:
    """`_retrain`, bound to a stream until its state grows: boxing costs more than the training."""
    pair, known = (
        Pair(stream.model, stream.watcher.perceptron, stream.layout),
        _RETRAINERS.get(stream),
    )
    if known is None or any(new is not old for new, old in zip(pair, known[0], strict=True)):
        box = Box(pair)
        kernel = bind(_retrain, box, True, np.empty((0, 0)), np.empty(0, np.int32))
        known = _RETRAINERS[stream] = pair, partial(kernel, box)
    return known[1]


@entry
def _retrain(box: Box, restart: bool, rows: Floats, labels: Ints) -> None:
    tree, perceptron, layout = box.state.tree, box.state.perceptron, box.state.layout
    if restart:
        tree.reset()
        perceptron.reset()
    for i in range(len(rows)):
        if labels[i] >= 0:
            tree.predict(layout, rows[i])
            tree.learn(layout, rows[i], np.int64(labels[i]))
            perceptron.predict(layout, rows[i])
            perceptron.learn(layout, rows[i], np.int64(labels[i]))


def _require_known_slots(layout: Layout, rows: Floats) -> None:
    """The rows may have come from a saved state, and kernels index by their categories."""
    if len(layout.owner):
        slots = rows[:, layout.categories > 0]
        fit = within(slots[~np.isnan(slots)], 0, len(layout.owner))
        require(fit, "the saved state holds an unknown category")
