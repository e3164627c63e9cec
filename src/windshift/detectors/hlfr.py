"""HLFR: hierarchical linear four rates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, Scalars, scalars, within
from windshift.core.jit import entry, inlined, state
from windshift.core.layout import Capacity, Layout
from windshift.core.random import generator
from windshift.core.window import Window, new_window
from windshift.detectors.base import DRIFT, WARNING
from windshift.detectors.lfr import LFR, FourRates
from windshift.detectors.parameters import count, probability
from windshift.detectors.rows import NO_ROOM, Verdict
from windshift.detectors.samples import LONGEST_SAMPLE, embed, shuffle, squared_distances, tolerated

NEIGHBOURS = 5


@dataclass(frozen=True)
class HLFR(LFR):
    """LFR proposes a drift, and a permutation test confirms it `window` labels later.

    Layer II trains a 5-nearest-neighbour classifier on the `window` rows up to the proposal, and
    counts its errors on the `window` rows after. Drift when at most a share `alpha` of shuffles of
    those rows give as many. Until then the status is a warning.

    Layer II is a reconstruction of Yu and Abraham, "Concept Drift Detection with Hierarchical
    Hypothesis Testing", SDM 2017.

    >>> rows = np.random.default_rng(0).normal(size=(1000, 2))
    >>> predictions = rows[:, 0] > 0
    >>> labels = predictions ^ (np.arange(1000) >= 600)
    >>> (HLFR().scan(labels, predictions, rows) == 2).argmax().item()
    704
    """

    inputs = ("label", "prediction", "row")

    window: int = count(100, 10, LONGEST_SAMPLE)
    alpha: float = probability(0.05)
    shuffles: int = count(1000, 1)

    def check(self) -> None:
        super().check()
        tolerated(self.alpha, self.shuffles)

    def start(self, capacity: Capacity = NO_ROOM, seed: int = 0) -> Any:
        window = new_window(capacity, 2 * self.window)
        return HLFRState(
            scalars(wait=self.window, proposals=0),
            super().start(capacity),
            window,
            wrong=np.zeros(len(window.y), bool),
            onsets=np.full(len(window.y), -1),
            rng=generator(seed),
        )

    def decide(self, state: "HLFRState", layout: Layout) -> Verdict | None:
        window, places = state.window, state.window.order()
        before, after = places[: -self.window], places[-self.window :]
        onset, state.onsets[before[-1]] = int(state.onsets[before[-1]]), -1
        state.scalars[0].proposals -= 1
        # Ties between neighbours go by position, so position must say nothing of age.
        order = np.random.default_rng(state.rng[0]).permutation(len(places))
        rows, labels = window.x[places[order]], window.y[places[order]]
        nearest = squared_distances(embed(layout, rows)).argsort(axis=1, kind="stable")
        most, votes = tolerated(self.alpha, self.shuffles), np.zeros(labels.max() + 1, np.int64)
        if not _test(nearest, labels, order < len(before), votes, self.shuffles, most, state.rng):
            return None
        earlier = before[window.row[before] < onset]
        rates = state.wrong[earlier if len(earlier) else before].mean(), state.wrong[after].mean()
        state.restart()
        return Verdict(onset, "error rate", float(rates[0]), float(rates[1]))


@state
class HLFRState(NamedTuple):
    scalars: Scalars
    rates: FourRates
    window: Window
    wrong: Flags  # by place in the window
    onsets: Ints  # by place: the onset that layer I proposed at that row, or -1
    rng: Ints

    def step(self, layout: Layout, x: Floats, row: int, label: int, prediction: int) -> int:
        s, place = self.scalars[0], self.window.push(x, label, row)
        status = self.rates.step(layout, x, row, label, prediction)
        self.wrong[place] = label != prediction
        self.onsets[place] = self.rates.scalars[0].onset if status == DRIFT else -1
        s.proposals += status == DRIFT
        if s.proposals == 0:
            return status
        judged = self.window.pushed[0] - 1 - s.wait
        return DRIFT if judged >= 0 and self.onsets[judged % len(self.onsets)] >= 0 else WARNING

    def restart(self) -> None:
        self.rates.restart()
        self.window.clear()
        self.scalars[0].proposals = 0

    def is_valid(self) -> bool:
        return self.scalars[0].wait > 0 and within(self.window.y, 0, max(len(self.rates.rates), 1))


@inlined
def _errors(nearest: Ints, labels: Ints, trains: Flags, votes: Ints) -> int:
    """How many of the other rows the training rows get wrong."""
    errors = 0
    for row in range(len(labels)):
        if trains[row]:
            continue
        for code in range(len(votes)):
            votes[code] = 0
        winner = heard = 0
        for other in nearest[row]:
            votes[labels[other]] += trains[other]
            heard += trains[other]
            winner = labels[other] if votes[labels[other]] > votes[winner] else winner
            if heard == NEIGHBOURS:
                break
        errors += winner != labels[row]
    return errors


@entry
def _test(
    nearest: Ints, labels: Ints, trains: Flags, votes: Ints, shuffles: int, most: int, rng: Ints
) -> bool:
    real = _errors(nearest, labels, trains, votes)
    for _ in range(shuffles):
        shuffle(rng, trains)
        most -= _errors(nearest, labels, trains, votes) >= real
        if most < 0:
            return False
    return True
