"""What `Monitor.run` and `Monitor.update` give back."""

import html
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.errors import require
from windshift.events import Event
from windshift.overview import Overview


class Step(NamedTuple):
    prediction: Any  # None where there is no model yet
    probability: float  # of that class, or a log's own score; NaN if unknown
    events: list[Event]
    wants_label: bool


@dataclass(frozen=True)
class Report:
    """A self-contained page, which a notebook shows inline."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


@dataclass(frozen=True)
class Result:
    """The arrays have one value for each row of the run."""

    events: list[Event]
    rows: Ints = field(repr=False)  # each row's number within its key, as events count them
    probabilities: Floats = field(repr=False)
    label_used: Flags = field(repr=False)  # whether a label that came with the row was used
    wants_label: Flags = field(repr=False)
    classes: list[Any] = field(repr=False)
    encoded: Floats = field(repr=False)  # indices into `classes`, or amounts; NaN for no prediction
    is_regression: bool = field(repr=False)
    overview: Callable[[], Overview] = field(repr=False)  # of all that the monitor has seen

    @cached_property
    def predicted(self) -> Ints:
        """Indices into `classes`; -1 where there was no model."""
        require(not self.is_regression, "a regression has no classes: use `predictions`")
        return np.nan_to_num(self.encoded, nan=-1).astype(np.int32)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Labels as they were spelled, with None where there was no model; or floats, with NaN."""
        if self.is_regression:
            return self.encoded
        return np.array([*self.classes, None], object)[self.predicted]

    def report(self, path: str | os.PathLike[str] | None = None) -> Report:
        """The HTML report on all that the monitor has seen, also written to `path` if given."""
        from windshift.report import render

        page = render(self.overview())
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return Report(page)
