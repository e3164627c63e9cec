"""What each part of the default learner adds, and its accuracy with few labels beside MOA's forest.

Every row is predicted before its label is seen, and accuracy is over all rows, labelled or not.
The forest learns exactly the labels that the monitor used.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import windshift as ws
from benchmarks.peers import ENSEMBLES, MoaRun, print_table, run_moa
from benchmarks.real_streams import Stream, as_numbers, real_streams
from windshift.core.layout import Capacity
from windshift.learners import Mixture
from windshift.learners.mixture import blend
from windshift.learners.mixture.model import MixtureModel
from windshift.streams.generators import generate

FEW = 0.1  # of the labels
MEMBERS = {
    "forest": blend.FOREST,
    "neighbours": blend.NEIGHBOURS,
    "steady regression": blend.STEADY,
    "quick regression": blend.QUICK,
    "last label": blend.LAST,
    "recent labels": blend.RECENT,
}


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


def scores(predictions: np.ndarray, chance_of_one: np.ndarray, y: np.ndarray) -> str:
    """Accuracy in %, and for two classes ROC AUC."""
    area = f" ({roc_auc_score(y, chance_of_one):.3f})" if y.max() == 1 else ""
    return f"{100 * np.mean(predictions == y):.2f}{area}"


def monitor_scores(result: Any, y: np.ndarray) -> str:
    chance = np.nan_to_num(result.probabilities, nan=0.5)
    return scores(result.predictions, np.where(result.predictions == 1, chance, 1 - chance), y)


def moa_scores(run: MoaRun, y: np.ndarray) -> str:
    return scores(run.predictions, run.probabilities[:, 1], y)


def with_few_labels(name: str, table: pd.DataFrame, y: np.ndarray) -> list[str]:
    result = ws.Monitor(keep_labels=FEW).run(table, y)
    x, categorical = as_numbers(table)
    forest = run_moa(ENSEMBLES["forest-10"], x, y, categorical, labelled=result.label_used)
    return [name, monitor_scores(result, y), moa_scores(forest, y)]


def ablation(part: str | None, streams: list[Stream]) -> Iterator[str]:
    yield part or "nothing"
    learner = Without(part) if part else None
    for _, table, y in streams:
        runs = [ws.Monitor(learner=learner, keep_labels=share).run(table, y) for share in (1, FEW)]
        yield " / ".join(f"{100 * np.mean(run.predictions == y):.1f}" for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    folder = parser.parse_args().data
    streams = [*(real_streams(folder) if folder else ()), *synthetic_streams()]

    print("### Accuracy in % without one part, with all labels / a tenth of them\n")
    rows = (list(ablation(part, streams)) for part in (None, *MEMBERS, "veterans"))
    print_table(["Without", *(name for name, _, _ in streams)], rows)
    print("### Accuracy in % (ROC AUC) with a tenth of the labels\n")
    print_table(["Stream", "windshift", "forest-10"], (with_few_labels(*each) for each in streams))


if __name__ == "__main__":
    main()
