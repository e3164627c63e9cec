"""LFR: linear four rates."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars, within
from windshift.core.jit import entry, state
from windshift.core.layout import Capacity, Layout
from windshift.detectors.base import DRIFT, STABLE, WARNING
from windshift.detectors.parameters import probability
from windshift.detectors.rows import NO_ROOM, RowDetector, Verdict
from windshift.errors import require

RATES, LEVELS = 200, 1024  # the steps in which limits are tabulated, and found
MEASURES = ("recall", "precision")
_RATE = np.dtype([(name, "f8") for name in ("seen", "right", "hits", "misses")] + [("calm", "i8")])


@dataclass(frozen=True)
class LFR(RowDetector):
    """Watches each class's recall and precision, which for two classes are the four rates.

    A row touches its label's recall and its prediction's precision:

        R ← eta·R + (1 − eta)·[correct]

    With P that rate's plain mean, R should be a fading sum of draws that are 1 with probability P.
    Warning or drift when R lies in either tail of that distribution, of size `warning_level` or
    `drift_level`, whatever value R is taken to have started from. A drift starts it afresh.

    Wang and Abraham, "Concept Drift Detection for Streaming Data", IJCNN 2015.

    >>> labels = np.arange(1000) % 2
    >>> predictions = np.where(np.arange(1000) < 600, labels, 0)
    >>> (LFR().scan(labels, predictions) == 2).argmax().item()
    607
    """

    inputs: ClassVar[tuple[str, ...]] = ("label", "prediction")

    eta: float = probability(0.9)
    warning_level: float = probability(0.01)
    drift_level: float = probability(1e-5)

    def check(self) -> None:
        require(0.5 <= self.eta <= 0.995, f"eta must be from 0.5 to 0.995, not {self.eta}")
        ordered = self.drift_level <= self.warning_level < 0.5
        require(ordered, "warning_level must be at least drift_level, and below 0.5")

    def start(self, capacity: Capacity = NO_ROOM, seed: int = 0) -> Any:
        return FourRates(
            scalars(eta=self.eta, onset=0, code=0, measure=0, before=0.0, after=0.0),
            np.zeros((capacity.classes, len(MEASURES)), (np.record, _RATE)),
            fading_limits(self.eta, self.warning_level, self.drift_level).copy(),
        )

    def decide(self, state: Any, layout: Layout) -> Verdict | None:
        s = state.scalars[0]
        return Verdict(int(s.onset), MEASURES[s.measure], float(s.before), float(s.after))


@state
class FourRates(NamedTuple):
    scalars: Scalars  # all but eta describe the latest drift
    rates: np.ndarray  # by class and measure; R is `hits`, and 1 − R `misses`, each from 0
    limits: Floats  # by probability, then for a warning and a drift

    def step(self, layout: Layout, x: Floats, row: int, label: int, prediction: int) -> int:
        s, correct, status = self.scalars[0], label == prediction, STABLE
        for measure in range(2):
            code = prediction if measure else label
            rate = self.rates[code, measure]
            rate.seen += 1
            rate.right += correct
            rate.hits = s.eta * rate.hits + (1 - s.eta) * correct
            rate.misses = s.eta * rate.misses + (1 - s.eta) * (not correct)
            mean = (rate.right + 1) / (rate.seen + 2)
            high, low = self.limits[math.ceil(RATES * mean)], self.limits[RATES - int(RATES * mean)]
            if rate.hits > high[1] or rate.misses > low[1]:
                s.onset, s.code, s.measure = min(rate.calm, row), code, measure
                s.before, s.after = mean, rate.hits / (rate.hits + rate.misses)
                self.restart()
                return DRIFT
            if rate.hits > high[0] or rate.misses > low[0]:
                status = WARNING
            else:
                rate.calm = row
        return status

    def restart(self) -> None:
        for code in range(len(self.rates)):
            for measure in range(2):
                rate = self.rates[code, measure]
                rate.seen = rate.right = rate.hits = rate.misses = 0.0

    def is_valid(self) -> bool:
        counted = within(self.rates["right"], 0, self.rates["seen"] + 1)
        counted &= within(self.rates["seen"] - self.rates["right"], 0, 2**53)
        s = self.scalars[0]
        return counted and 0 <= s.code < max(len(self.rates), 1) and 0 <= s.measure < len(MEASURES)


@lru_cache(maxsize=16)
def fading_limits(eta: float, *tails: float) -> Floats:
    """By probability p and tail: the value that a fading sum of draws exceeds that rarely.

    The chance of exceeding r solves G(r) = p·G((r − 1 + eta)/eta) + (1 − p)·G(r/eta). Iterating
    that on a grid reaches tails that a million simulated sums would barely touch.
    """
    levels, p = np.linspace(0, 1, LEVELS + 1), np.linspace(0, 1, RATES + 1)
    exceeds = (levels[:, None] < p).astype(float)
    _fade(exceeds, np.empty_like(exceeds), p, eta, math.ceil(math.log(1e-3) / math.log(eta) / 2))
    first_rare = np.stack([(exceeds > tail).sum(axis=0) for tail in tails], axis=1)
    limits = (first_rare + 1) / LEVELS  # a step higher, for what the grid cannot resolve
    limits[-1] = 2.0  # a flawless rate is never too high
    return limits


@entry
def _fade(exceeds: Floats, faded: Floats, p: Floats, eta: float, double_steps: int) -> None:
    for _ in range(2 * double_steps):
        for level in range(LEVELS + 1):
            for i in range(len(p)):
                faded[level, i] = 0.0
            for draw in range(2):
                was = (level - draw * (1 - eta) * LEVELS) / eta
                place = max(0, min(int(was), LEVELS - 1))
                part = min(was - place, 1.0)
                for i in range(len(p)):
                    chance = (1 - part) * exceeds[place, i] + part * exceeds[place + 1, i]
                    faded[level, i] += (p[i] if draw else 1 - p[i]) * (1.0 if was < 0 else chance)
        exceeds, faded = faded, exceeds
