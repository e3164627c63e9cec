"""Accuracy of the default monitor beside MOA's adaptive random forest, and what each part adds.

Every row is predicted before its label is seen, and accuracy is over all rows, labelled or not.
The forest learns exactly the labels that the monitor used.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import windshift as ws
from benchmarks.peers import FOREST, print_table, run_moa
from benchmarks.real_streams import as_numbers, real_streams
from windshift.core.layout import Capacity
from windshift.learners import Mixture
from windshift.learners.mixture import blend
from windshift.learners.mixture.model import MixtureModel
from windshift.streams.generators import generate

SHARES = (1.0, 0.1)
MEMBERS = {
    "forest": blend.FOREST,
    "neighbours": blend.NEIGHBOURS,
    "steady regression": blend.STEADY,
    "quick regression": blend.QUICK,
    "last label": blend.LAST,
    "recent labels": blend.RECENT,
}

Stream = tuple[str, pd.DataFrame, np.ndarray]


@dataclass(frozen=True)
class Without(Mixture):
    part: str

    def start(self, capacity: Capacity, seed: int) -> MixtureModel:
        model = super().start(capacity, seed)
        if self.part == "veterans":
            model.veterans.scalars[0].first_say = 0
            return model
        member = MEMBERS[self.part]
        model.panel.blend.trust[member] = model.panel.blend.doubt[member, member] = 0
        if member == blend.FOREST:
            model.scalars[0].tolerance = 0  # nor may it settle a row alone
        return model


def synthetic_streams() -> Iterator[Stream]:
    for name in ("sine2", "hyperplane"):
        stream = generate(name, 50_000, seed=7, width=0)
        yield name.title(), pd.DataFrame(stream.X, columns=stream.features), stream.y
    rng = np.random.default_rng(7)
    y = np.repeat(rng.integers(5, size=4000), rng.geometric(0.2, size=4000))
    yield "Runs", pd.DataFrame(rng.normal(size=(len(y), 5)) + np.eye(5)[y]).add_prefix("x"), y


def percent(predictions: np.ndarray, y: np.ndarray) -> str:
    return f"{100 * np.mean(predictions == y):.1f}"


def comparison(name: str, table: pd.DataFrame, y: np.ndarray, share: float) -> list[str]:
    result = ws.Monitor(keep_labels=share).run(table, y)
    x, categorical = as_numbers(table)
    forest = run_moa(FOREST, x, y, categorical, labelled=result.label_used)
    areas = ["", ""]
    if y.max() == 1:
        chance = np.nan_to_num(result.probabilities, nan=0.5)
        scores = np.where(result.predictions == 1, chance, 1 - chance), forest.probabilities[:, 1]
        areas = [f"{roc_auc_score(y, each):.3f}" for each in scores]
    accuracies = [percent(each.predictions, y) for each in (result, forest)]
    return [name, f"{share:.0%}", *accuracies, *areas, f"{1000 * len(result.events) / len(y):.2f}"]


def ablation(part: str | None, streams: list[Stream]) -> Iterator[str]:
    yield part or "nothing"
    learner = Without(part) if part else None
    for _, table, y in streams:
        runs = [ws.Monitor(learner=learner, keep_labels=share).run(table, y) for share in SHARES]
        yield " / ".join(percent(run.predictions, y) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    folder = parser.parse_args().data
    streams = [*(real_streams(folder) if folder else ()), *synthetic_streams()]

    print("### Accuracy in % without one part, with all labels / a tenth of them\n")
    rows = (list(ablation(part, streams)) for part in (None, *MEMBERS, "veterans"))
    print_table(["Without", *(name for name, _, _ in streams)], rows)
    print("### The default monitor beside MOA's 10-tree adaptive random forest\n")
    header = [
        "Stream",
        "Labels",
        "Accuracy %",
        "MOA's",
        "ROC AUC",
        "MOA's",
        "Events per 1,000 rows",
    ]
    print_table(header, (comparison(*stream, share) for stream in streams for share in SHARES))


if __name__ == "__main__":
    main()
