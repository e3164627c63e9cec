"""A key's recent rows beside the reference's: which features moved, and what that explains."""

import math
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.auto.columns import RECENT
from windshift.auto.effects import effects_of, row_parts
from windshift.auto.figures import Sample
from windshift.auto.input_changes import token_name
from windshift.auto.watcher import AutoWatcher
from windshift.auto.wording import listed, percentages
from windshift.metrics.baseline import FEWEST_LABELS
from windshift.metrics.catalog import shown
from windshift.monitor.reference import Reference
from windshift.monitor.stream import Stream
from windshift.overview import Why

REFERENCE_ROWS = 8192  # the latest
BY_CHANCE = 0.01  # that any feature of independent rows counts as moved
SMALLEST_MOVE = 0.05
HARMLESS = 0.05  # of the reference's loss, taking an error rate as at least a tenth
_SHARES = pa.list_(pa.float64())
SCHEMA = pa.schema(
    {
        "feature": pa.string(),
        "kind": pa.string(),
        "reference_rows": pa.int64(),
        "recent_rows": pa.int64(),
        "reference": pa.string(),
        "recent": pa.string(),
        "distance": pa.float64(),
        "moved": pa.bool_(),
        "effect": pa.float64(),
        "metric": pa.string(),
        "bins": pa.list_(pa.string()),
        "reference_shares": _SHARES,
        "recent_shares": _SHARES,
    }
)


class Comparison:
    """It has no features without a reference, or with a method that keeps no recent rows."""

    def __init__(self, stream: Stream, reference: Reference | None) -> None:
        self.stream, self.windows = stream, stream.scorecard.windows()
        self.rows, self.metric = min(stream.rows, RECENT), self.windows.headline
        self.samples: list[Sample] = []
        self.lengths: set[str] = set()  # free texts, which are compared by those
        self.parts = self.effects = np.empty(0)
        if reference and isinstance(stream.watcher, AutoWatcher):
            self._read(reference)
        self.distances = [_distance(each) for each in self.samples]
        least = (_least_move(each, len(self.samples)) for each in self.samples)
        self.moved = [gap > bound for gap, bound in zip(self.distances, least, strict=True)]
        sizes = np.abs(self.effects) if len(self.effects) else np.zeros(len(self.samples))
        self.order = np.lexsort(np.array([self.distances, sizes, self.moved]))[::-1].tolist()

    def table(self) -> pa.Table:
        return pa.Table.from_pylist([self._line(at) for at in self.order], SCHEMA)

    def why(self) -> Why | None:
        if not len(self.effects):
            return None
        metric, usual, mix = self.metric, float(self.parts.mean()), float(self.effects.sum())
        notable = HARMLESS * (usual if metric == "mae" else max(1 - usual, 0.1))
        moved = [at for at in self.order if self.moved[at]]
        recent = self.windows.fair(self.windows.history.open.latest(self.rows)).labelled()
        sentence, meaning, is_steady = f"On the latest {self.rows:,} rows, ", None, True
        if len(recent) >= FEWEST_LABELS:
            parts = row_parts(metric, recent.label, recent.prediction)
            meaning = float(parts.mean()) - usual - mix
            error = math.sqrt(sum(each.var() / len(each) for each in (parts, self.parts)))
            is_steady = abs(meaning) <= 2 * error
            sentence += f"{metric} differs from the reference by {self._shown(mix + meaning)}: "
            sentence += f"{self._shown(mix)} from the mix of inputs, and {self._shown(meaning)} "
            sentence += (
                "that is within chance." if is_steady else "from a change in what they mean."
            )
        else:
            sentence += f"the mix of inputs should change {metric} by {self._shown(mix)}; "
            sentence += "too few have labels to tell whether their meaning changed."
        telling = [at for at in moved if abs(self.effects[at]) > notable]
        unknown = [self.samples[at].title for at in moved if _is_beyond(self.samples[at])]
        harmless = bool(moved) and is_steady and not (telling or unknown) and abs(mix) <= notable
        harmless = harmless and self.stream.status().status != "degraded" and self._outputs_stay()
        if telling:
            named = [
                f"'{self.samples[at].title}' ({self._shown(self.effects[at])})" for at in telling
            ]
            sentence += f" The moves that matter most: {listed(named)}."
        if unknown:
            sentence += f" The reference says little of the new values of {_quoted(unknown)}."
        if harmless:
            names = _quoted([self.samples[at].title for at in moved])
            sentence += f" The shift in {names} looks harmless."
        effects = {self.samples[at].title: float(self.effects[at]) for at in moved}
        return Why(metric, sentence, usual, mix, meaning, effects, harmless)

    def _read(self, reference: Reference) -> None:
        stream, columns = self.stream, self.stream.watcher.columns
        has_own = stream.spec.roles.key and not stream.now.pooled_reference
        if not (parts := reference.latest(REFERENCE_ROWS, [stream.key] if has_own else None)):
            return
        places = (columns.scalars[0].rows - np.arange(self.rows, 0, -1)) % RECENT
        unwatched = stream.spec.features.unwatched
        for column, feature in enumerate(stream.watcher.features.tolist(), 1):
            if stream.feature_name(feature) not in unwatched:
                before = np.concatenate([each.values_of(feature) for each in parts])
                self.samples.append(self._sample(feature, before, columns.recent[column, places]))
        pairs = np.concatenate([[each.label, each.prediction] for each in parts], axis=1)
        labelled = ~np.isnan(pairs).any(axis=0)
        if self.samples and stream.deployed and labelled.sum() >= FEWEST_LABELS:
            self.parts = row_parts(self.metric, *pairs[:, labelled])
            self.effects = effects_of(self.samples, labelled, self.parts)

    def _sample(self, feature: int, before: np.ndarray, after: np.ndarray) -> Sample:
        """A category is its token, and a free text minus its length."""
        name = self.stream.feature_name(feature)
        if not self.stream.layout.categories[feature]:
            return Sample(name, before, after)
        if np.mean(before < 0) > np.mean(before > 0):
            self.lengths.add(name)
            return Sample.of_lengths(name, before, after)
        name_of = partial(token_name, self.stream, feature)
        return Sample.of_categories(name, before, after, name_of)

    def _line(self, at: int) -> dict[str, Any]:
        sample = self.samples[at]
        shift, kind = sample.shift(sample.title), "category" if sample.name_of else "number"
        return {
            "feature": sample.title,
            "kind": "length" if sample.title in self.lengths else kind,
            "reference_rows": len(sample.all_before),
            "recent_rows": self.rows,
            "reference": _typical(sample, sample.before),
            "recent": _typical(sample, sample.after),
            "distance": self.distances[at],
            "moved": self.moved[at],
            "effect": self.effects[at] if len(self.effects) else None,
            "metric": self.metric if len(self.effects) else None,
            "bins": shift.bins,
            "reference_shares": shift.before,
            "recent_shares": shift.after,
        }

    def _outputs_stay(self) -> bool:
        history = self.windows.history
        before, after = history.baseline.rows, history.open.latest(self.rows)
        outputs = (before.score, after.score), (before.prediction, after.prediction)
        samples = [Sample("", *each) for each in outputs]
        return not any(_distance(each) > _least_move(each, len(samples)) for each in samples)

    def _shown(self, change: float) -> str:
        if self.metric == "mae":
            return ("+" if change > 0 else "") + shown(self.metric, change)
        return f"{100 * change:+z.1f} points"


def _distance(sample: Sample) -> float:
    """The largest gap in the share of blanks, of one category, or of the numbers below a value."""
    blanks = abs(np.isnan(sample.all_before).mean() - np.isnan(sample.all_after).mean())
    if not (len(sample.before) and len(sample.after)):
        return float(blanks)
    if not sample.name_of:
        filled = min(
            len(sample.before) / len(sample.all_before), len(sample.after) / len(sample.all_after)
        )
        return float(max(blanks, filled * sample.distance(sample)))
    shift = sample.shift("")
    return float(np.abs(np.subtract(shift.before, shift.after)).max())


def _least_move(sample: Sample, features: int) -> float:
    """The distance that counts as one, by the bound of Dvoretzky, Kiefer and Wolfowitz."""
    spread = 1 / len(sample.all_before) + 1 / len(sample.all_after)
    chance = math.sqrt(math.log(2 * features / BY_CHANCE) / 2 * spread)
    return max(chance, SMALLEST_MOVE)


def _is_beyond(sample: Sample) -> bool:
    """Whether a tenth of the recent values are of a kind that the reference lacks."""
    known, values = sample.all_before, sample.all_after
    if sample.name_of or not len(sample.before):
        is_known = np.isin(values, known)
    else:
        is_known = (sample.before.min() <= values) & (values <= sample.before.max())
    return bool(np.mean(is_known | (np.isnan(values) & np.isnan(known).any())) < 0.9)


def _typical(sample: Sample, values: np.ndarray) -> str:
    if not len(values):
        return "(blank)"
    if not sample.name_of:
        return f"{np.median(values):.6g}"
    tokens, counts = np.unique(values, return_counts=True)
    return (
        f"{sample.name_of(tokens[counts.argmax()])} ({percentages(counts.max() / len(values))[0]})"
    )


def _quoted(names: list[str]) -> str:
    return listed([f"'{name}'" for name in names])
