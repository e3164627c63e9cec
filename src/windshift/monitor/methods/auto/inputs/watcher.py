"""The compiled half: every row goes into its columns, and the bets on them are added up."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars, within
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.monitor.methods.auto.inputs.bets import BET, settle
from windshift.monitor.methods.auto.inputs.blocks import end_block
from windshift.monitor.methods.auto.inputs.columns import BINS, BLOCK, COLUMN, RECENT, bin_of
from windshift.monitor.methods.auto.inputs.signals import BETS, CATEGORY, SIGNAL, SLOW_BETS

CLASS_SIGNALS = 24  # further predicted classes share the last one


@state
class Inputs(NamedTuple):
    """The features, then a model's confidence and predicted class if those are watched."""

    scalars: Scalars
    outputs: Floats  # the model's, for the coming row; empty if they are not watched
    columns: Any
    signals: Any  # three a column, then the predicted classes, then the layout's slots
    bets: Any  # by signal
    scratch: Floats

    def show_outputs(self, prediction: int, confidence: float) -> None:
        """Give the model's verdict on the row that `see` gets next: -1 and NaN where unknown."""
        if len(self.outputs):
            self.outputs[0] = confidence
            self.outputs[1] = min(prediction, CLASS_SIGNALS - 1) if prediction >= 0 else np.nan

    def see(self, layout: Layout, x: Floats, row: int) -> bool:
        """Take in a row. True asks for `explain_inputs`."""
        s = self.scalars[0]
        features = len(self.columns) - len(self.outputs)
        place = s.seen & (RECENT - 1)
        s.seen += 1
        s.row = row
        quick = 0.0
        for at in range(len(self.columns)):
            column = self.columns[at]
            value = x[at] if at < features else self.outputs[at - features]
            column.recent[place] = value
            if not (column.categorical or np.isnan(value)):
                cell = bin_of(column, value)
                column.bins[place & (BLOCK - 1)] = cell
                up = settle(self.bets[3 * at, SLOW_BETS], column.ratios[cell, 0])
                quick += up + settle(self.bets[3 * at, SLOW_BETS + 1], column.ratios[cell, 1])
        if s.seen & (BLOCK - 1) == 0:
            end_block(s, self.columns, self.signals, self.bets, self.scratch, layout.categories)
        return quick + s.slow > s.allowance * s.every

    def code_of(self, signal: Any) -> Any:
        """The slot, or the predicted class, that each category's signal stands for."""
        first_slot = self.scalars[0].first_slot
        return signal - np.where(signal >= first_slot, first_slot, 3 * len(self.columns))

    def is_valid(self) -> bool:
        return (
            self.scalars[0].seen >= 0
            and self.scalars[0].first_slot == _first_slot(len(self.columns), len(self.outputs))
            and within(self.columns["bins"], 0, BINS)
            and within(self.signals["column"], 0, len(self.columns))
            and within(self.signals["kind"], 0, CATEGORY + 1)
        )


def new_inputs(capacity: Capacity, false_alarm_every: float, outputs: bool = False) -> Inputs:
    """With `outputs`, call `show_outputs` before each `see`."""
    extra = 2 * outputs
    width = capacity.features + extra
    first_slot = _first_slot(width, extra)
    columns = np.zeros(width, (np.record, COLUMN))
    columns["categorical"][capacity.features + 1 :] = True
    signals = np.zeros(first_slot + capacity.slots, (np.record, SIGNAL))
    own = signals[: 3 * width]
    own["column"], own["kind"] = np.divmod(np.arange(3 * width), 3)
    own["used"] = True
    return Inputs(
        scalars=scalars(
            every=float(false_alarm_every),  # the owner may change it at any row
            first_slot=first_slot,
            seen=0,
            row=-1,
            slow=0.0,  # the evidence of the bets that are settled by the block
            allowance=np.inf,  # the alarm threshold, for each row of `every`
            alarmed_at=0,  # 0 if never
            alarmed_slowly=False,
        ),
        outputs=np.full(extra, np.nan),
        columns=columns,
        signals=signals,
        bets=np.zeros((len(signals), BETS), (np.record, BET)),
        scratch=np.zeros(RECENT),
    )


def _first_slot(width: int, outputs: int) -> int:
    return 3 * width + (CLASS_SIGNALS if outputs else 0)
