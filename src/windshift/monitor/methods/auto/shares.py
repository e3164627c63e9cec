"""Evidence that the true classes have changed their shares."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout, new_layout
from windshift.events import Finding
from windshift.method import StreamView
from windshift.monitor.methods.auto.incidents import moved
from windshift.monitor.methods.auto.inputs import Inputs, explain_inputs, new_inputs

SPACING_MEMORY = 128.0  # labels


@state
class ClassShares(NamedTuple):
    """Watches the labels as if they were a model's predictions, with no features beside them.

    Only labels that came at once count: the mix of late ones tells of their delays.
    """

    scalars: Scalars
    labels: Inputs
    no_features: Layout

    def see(self, x: Floats, now: Any) -> bool:
        s = self.scalars[0]
        if len(self.labels.outputs) == 0 or now.labelled_row < now.row:
            return False
        s.labels += 1
        s.spacing += (now.row - s.last_row - s.spacing) / min(s.labels, SPACING_MEMORY)
        s.last_row = now.row
        self.labels.show_outputs(now.label, math.nan)
        return self.labels.see(self.no_features, x, s.labels)

    def explain(self, stream: StreamView) -> Finding | None:
        """For Python callers only."""
        s, found = self.scalars[0], explain_inputs(self.labels, stream)
        if found is None:
            return None
        onset = max(int(s.last_row - round((s.labels - found.onset) * s.spacing)), 0)
        shift = dataclasses.replace(found.shifts[0], name="class")
        most = int(np.argmax(np.subtract(shift.after, shift.before)))
        name, before, after = shift.bins[most], shift.before[most], shift.after[most]
        measure = f"share of '{name}' among the labels"
        summary = f"The {measure} {moved(before, after)} since about row {onset:,}."
        found = dataclasses.replace(found, measure=measure, before=before, after=after)
        return dataclasses.replace(found, onset=onset, summary=summary, shifts=[shift])


def new_shares(false_alarm_every: float, watched: bool) -> ClassShares:
    return ClassShares(
        scalars=scalars(labels=0, last_row=-1, spacing=1.0),
        labels=new_inputs(Capacity(features=0), false_alarm_every, outputs=watched),
        no_features=new_layout(Capacity(features=0)),
    )
