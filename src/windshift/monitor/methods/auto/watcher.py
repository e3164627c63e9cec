"""The compiled half of the default method: it feeds each kind of evidence and times the alarms."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.method import GivenRow
from windshift.monitor.methods.auto.budget import LabelBudget, new_budget
from windshift.monitor.methods.auto.errors import ErrorEvidence, new_errors
from windshift.monitor.methods.auto.inputs import Inputs, new_inputs
from windshift.monitor.methods.auto.pair import ClassifierPair, new_pair
from windshift.monitor.methods.auto.shares import ClassShares, new_shares

# Shares of the false-alarm rate. Each kind of evidence spends about half of what it is handed.
ERRORS = 0.8
INPUTS_ALONE, INPUTS_BESIDE_DEPLOYED, INPUTS_BESIDE_LEARNING = 0.85, 0.14, 0.2
CLASS_SHARES = 0.06
LABEL_DROUGHT = 10_000  # rows without a scored label, after which the inputs are alone
PROMPT = 400  # rows; labels count as prompt if one came at once within so many
# An alarm from the inputs waits for prompt labels to show whether the errors moved with them.
# These are its least and most rows; it goes beyond the least only while the errors look suspicious.
WAIT_LEARNING, WAIT_DEPLOYED, WAIT_BARE_LOG = (16, 48), (16, 400), (200, 600)
WAIT_FOR_FEATURES = 200  # rows that an alarm from the class shares waits, so as to name them


@state
class AutoWatcher(NamedTuple):
    scalars: Scalars
    last_x: Floats  # of the last label
    errors: ErrorEvidence
    inputs: Inputs
    shares: ClassShares
    pair: ClassifierPair
    budget: LabelBudget

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        s = self.scalars[0]
        now.disagreement = self.pair.compare(layout, x, now.prediction)
        if not s.inputs_alarm:  # else they stand still until they are explained
            alone = now.row - s.last_scored > LABEL_DROUGHT
            self.inputs.scalars[0].every = s.every_alone if alone else s.every_beside
            self.inputs.show_outputs(now.prediction, now.confidence)
            if self.inputs.see(layout, x, now.row):
                s.inputs_alarm, s.waiting_since = True, now.row
                self.budget.look_into()
        now.wants_label = self.budget.wants()
        if s.waiting_since < 0:
            return False
        wait = s.longest_wait if self.errors.scalars[0].suspicious else s.shortest_wait
        if not s.inputs_alarm:
            wait = WAIT_FOR_FEATURES
        return now.row - s.last_prompt > PROMPT or now.row - s.waiting_since >= wait

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        s, heard = self.scalars[0], self.errors.scalars[0]
        late = now.labelled_row < now.row
        if not s.shares_alarm and self.shares.see(x, now):
            s.shares_alarm = True
            s.waiting_since = s.waiting_since if s.inputs_alarm else now.row
        if now.prediction < 0:
            return False
        s.last_scored = now.row
        if now.row - now.labelled_row < s.shortest_wait:
            s.last_prompt = now.row
        if not heard.deployed and self.is_repeat(x, now.label):
            return False
        s.errors_alarm = self.errors.see(now, layout.seen[0].classes)
        self.budget.hear(heard.shock, heard.suspicious, late)
        return s.errors_alarm

    def is_repeat(self, x: Floats, label: int) -> bool:
        """Whether the last label had this very row, which then tells nothing about a learner."""
        s = self.scalars[0]
        differences = int(label != s.last_label)
        s.last_label = label
        for feature in range(len(x)):
            last, value = self.last_x[feature], x[feature]
            differences += (last != value) & ((last == last) | (value == value))
            self.last_x[feature] = value
        return differences == 0


def new_watcher(
    capacity: Capacity, seed: int, every: float, label_budget: float | None, deployed: bool
) -> AutoWatcher:
    waits = (WAIT_DEPLOYED if capacity.features else WAIT_BARE_LOG) if deployed else WAIT_LEARNING
    return AutoWatcher(
        scalars=scalars(
            every_alone=every / INPUTS_ALONE,
            every_beside=every / (INPUTS_BESIDE_DEPLOYED if deployed else INPUTS_BESIDE_LEARNING),
            shortest_wait=waits[0],
            longest_wait=waits[1],
            last_scored=-2 * LABEL_DROUGHT,
            last_prompt=-2 * PROMPT,
            last_label=-1,
            waiting_since=-1,
            errors_alarm=False,
            inputs_alarm=False,
            shares_alarm=False,
            shifted_at=-1,  # the row of the last alarm from the inputs or the class shares,
            shifted_kinds=0,  # and which of them raised it: 1, 2, or 3 for both
        ),
        last_x=np.zeros(capacity.features),
        errors=new_errors(capacity, every / ERRORS, deployed),
        # A model that learns changes its own outputs, so there the labels tell the class shares.
        inputs=new_inputs(capacity, every / INPUTS_ALONE, outputs=deployed),
        shares=new_shares(every / CLASS_SHARES, watched=not deployed),
        pair=new_pair(capacity, seed),
        budget=new_budget(label_budget, seed),
    )
