"""RDDM."""

from dataclasses import dataclass
from typing import NamedTuple

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, STABLE, WARNING
from windshift.detectors.ddm import DDM, ErrorRate
from windshift.detectors.error_ring import ErrorRing, new_error_ring
from windshift.detectors.parameters import LONGEST_WINDOW, count, positive
from windshift.errors import require


@dataclass(frozen=True)
class RDDM(DDM):
    """Reactive DDM: DDM's test, on statistics that are rebuilt before they grow sluggish.

    After max_concept values, the error rate is silently recomputed from the last `window`. A
    warning that outlasts warning_limit values becomes a drift. After any other drift, the
    statistics are recomputed from the run of warnings that led to it.

    Barros, Cabral, Gonçalves and Santos, "RDDM: Reactive Drift Detection Method", Expert Systems
    with Applications 90, 2017.

    >>> RDDM().scan([1, 0, 0, 0, 0] * 100 + [1] * 500).tolist().index(2)  # the first drift
    514
    """

    min_instances: int = count(129)
    warning_level: float = positive(1.773)
    drift_level: float = positive(2.258)
    max_concept: int = count(40_000, least=2)
    window: int = count(7_000, least=1, most=LONGEST_WINDOW)
    warning_limit: int = count(1_400)

    def check(self) -> None:
        super().check()
        require(self.window < self.max_concept, "window must be below max_concept")

    def start(self) -> "RDDMState":
        return RDDMState(
            scalars(
                max_concept=float(self.max_concept),
                warning_limit=self.warning_limit,
                warnings=0,
                stored=0,
            ),
            self._error_rate(),
            new_error_ring(self.window),
        )


@state
class RDDMState(NamedTuple):
    scalars: Scalars  # warnings: the length of their current run; stored: values of this concept
    errors: ErrorRate
    recent: ErrorRing

    def step(self, x: float) -> int:
        s, errors = self.scalars[0], self.errors
        rate = errors.scalars[0]
        self.recent.push(int(x))
        s.stored += 1
        errors.add(x)
        if rate.n < rate.min_instances:
            return STABLE
        if errors.over(rate.lowest) < 0:
            errors.mark_lowest()
        status = DRIFT
        if errors.over(rate.warning_limit) <= 0:
            s.warnings = 0
            if rate.n < s.max_concept:
                return STABLE
            status = STABLE
        elif errors.over(rate.drift_limit) > 0:
            s.stored = s.warnings + 1
        elif s.warnings < s.warning_limit:
            s.warnings += 1
            return WARNING
        else:
            s.stored = 1
        self.rebuild(status == DRIFT)
        return status

    def rebuild(self, after_drift: bool) -> None:
        s, errors = self.scalars[0], self.errors
        rate = errors.scalars[0]
        s.warnings = 0
        errors.forget_values()
        if after_drift:
            errors.forget_lowest()
        for pushes in range(min(s.stored, self.recent.scalars[0].length), 0, -1):
            errors.add(float(self.recent.ago(pushes)))
            if after_drift and rate.n > rate.min_instances and errors.over(rate.lowest) < 0:
                errors.mark_lowest()
