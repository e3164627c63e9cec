"""A state of format 2, which held some baselines as tables, and signals by their places."""

from typing import Any

import numpy as np

from windshift.auto.baselines import SCOPES
from windshift.auto.evidence import BET, Bank
from windshift.auto.signals import BETS
from windshift.core.arrays import Arrays, walk

OVERALL, FIRST_BAND, FIRST_CLASS = 2, 5, 9  # the places that signals had


def evidence(stacked: Arrays, blank: Any, count: int) -> Arrays:
    """Of `count` states. Every bank had room for the most bets, and settled all of a signal's."""
    found = dict(stacked)
    for path, bank in walk(blank):
        if isinstance(bank, Bank):
            found[f"{path}.signals.placed"] = np.tile(
                BETS[bank.signals["kind"]].astype(np.uint8), (count, 1)
            )
            if (strides := f"{path}.signals.strides") in stacked:
                found[strides] = stacked[strides].astype(np.uint32)
            for name in stacked.keys() & {f"{path}.bets.{field}" for field in BET.names or ()}:
                found[name] = stacked[name][..., : bank.bets.shape[1]]
    for name in stacked:
        if name.endswith("performance.reference"):  # a season could make its hits negative
            found[name] = stacked[name].clip(0)
    return found


def baselines(tables: Arrays) -> Arrays:
    found = dict(tables)
    for name in SCOPES.keys() & tables.keys():
        hits, observations = tables[name][:, 2:].T
        found[f"{name} in the reference"] = tables[name][:, :2]
        found[name] = np.column_stack([observations - hits, hits])
    if "latest labels" in tables:
        rows, found["latest labels"], found["latest predictions"] = tables["latest labels"].T
        found["latest rows"], found["labels held"] = rows, np.array([len(rows)])
    if "error units" in tables:
        found["error bins"] = np.array([len(tables["error units"])])
    return found


def name_signals(memory: dict[str, Any]) -> None:
    if history := memory.get("history"):
        history["lead"] = _name(history["lead"])
        if history["waiting"]:
            history["waiting"][0] = _name(history["waiting"][0])


def _name(signal: int) -> list[Any]:
    if signal >= FIRST_CLASS:
        code, by_prediction = divmod(signal - FIRST_CLASS, 2)
        return ["errors by prediction" if by_prediction else "errors by class", code]
    if signal >= FIRST_BAND:
        return ["errors by confidence", signal - FIRST_BAND]
    return [("errors", "misranked pairs", "errors in the segment")[signal - OVERALL], 0]
