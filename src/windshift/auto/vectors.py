"""A signal for each embedding or text: how far a row leans the way that the latest rows have.

While nothing changes, the latest rows' mean says nothing of the next row, so the projection on it
is noise. Rows of a new topic pull that mean their way, and then stand out along it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.evidence import CELLS, Bank, Terms, new_bank
from windshift.auto.signals import NOVELTY, STRIDES
from windshift.core.arrays import Floats, Ints, within
from windshift.core.jit import inlined, state
from windshift.core.random import scramble
from windshift.learners.vectors import dot

SPAN = 100  # rows in the latest rows' mean: enough to hold ten of a topic that takes a tenth
KEPT = 1024  # rows whose scores are kept; a power of two
FITS = (256, KEPT)  # rows at which an embedding's main directions are found
DIRECTIONS = 48  # of most variance, which are scaled down to that of the next
WORD_BUCKETS = 128

VECTOR = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("rows", "i8"), ("scored", "f8"), ("variance", "f8")]
)


@state
class Vectors(NamedTuple):
    vectors: Any
    row: Floats  # the caller fills it; like the next three, it holds all vectors side by side
    mean: Floats
    latest: Floats  # the latest rows' mean, less `mean`
    directions: Floats  # each scaled by the root of the share of its variance to take out
    sample: Floats  # the rows that they are fitted to
    along: Floats  # by vector and direction: the projections of `latest`
    scores: Floats  # by vector and place; NaN for a blank
    bank: Bank

    def see(self, at: int, place: int, terms: Terms, live: bool) -> bool:
        vector = self.vectors[at]
        part = slice(vector.start, vector.stop)
        row, mean, latest = self.row[part], self.mean[part], self.latest[part]
        if vector.rows < len(self.sample):
            for index in range(len(row)):
                self.sample[vector.rows, vector.start + index] = row[index]
        vector.rows += 1
        rate, fade = np.float32(1 / vector.rows), np.float32(1 / SPAN)
        for index in range(len(row)):
            row[index] -= mean[index]
            mean[index] += rate * row[index]
        if vector.rows == 1:
            return False
        product, length = dot(row, latest), dot(latest, latest)
        for index in range(len(row)):
            latest[index] += fade * (row[index] - latest[index])
        for direction in range(len(self.directions)):
            own, theirs = dot(row, self.directions[direction, part]), self.along[at, direction]
            product, length = product - own * theirs, length - theirs**2
            self.along[at, direction] += fade * (own - theirs)
        score = product / math.sqrt(length) if length > 0 else 0.0
        score = self.scores[at, place] = standardised(vector, score)
        self.bank.add(at, int(min(max(4 * score, 0), CELLS - 1)))
        if vector.rows % STRIDES[NOVELTY]:
            return False
        if self.bank.is_due(at):
            self.bank.fit(at, terms)
        return self.bank.settle(at, live)

    def wants_fit(self, at: int) -> bool:
        return len(self.sample) > 0 and self.vectors[at].rows in FITS

    def put_words(self, at: int, text: Ints) -> int:
        """Hash a text's words into a unit vector, and count its characters."""
        row = self.row[self.vectors[at].start : self.vectors[at].stop]
        row.fill(0.0)
        word, length, characters = np.uint64(0), 0, -1
        for index in range(len(text) + 1):
            byte = text[index] if index < len(text) else 0
            is_letter = byte >= 128 or 97 <= byte | 32 <= 122
            characters += byte >> 6 != 2
            # Scripts without spaces take three bytes a character, and go in pairs.
            if length and (not is_letter or (length >= 6 and byte >= 0xE0)):
                bits = scramble(word)
                row[bits % np.uint64(len(row))] += 1.0 if bits >> np.uint64(63) else -1.0
                word, length = np.uint64(0), 0
            if is_letter:
                word, length = word * np.uint64(257) + np.uint64(byte | 32), length + 1
        scale = 1 / math.sqrt(max(dot(row, row), 1.0))
        for index in range(len(row)):
            row[index] *= scale
        return characters

    def fit_directions(self, at: int) -> None:
        """Variation that the rows always had would hide a new topic. For Python callers only."""
        vector = self.vectors[at]
        part = slice(vector["start"], vector["stop"])
        rows = self.sample[: vector["rows"], part] - self.mean[part]
        wide = rows.shape[1] > len(rows)
        variances, axes = np.linalg.eigh((rows @ rows.T if wide else rows.T @ rows).astype(float))
        count = min(DIRECTIONS, len(rows) // 16, len(variances) // 2)
        variances, axes = variances[::-1][: count + 1].clip(1e-30), axes[:, ::-1][:, :count].T
        axes = axes @ rows / np.sqrt(variances[:-1, None]) if wide else axes
        # What is left is kept well above the rounding of single precision.
        taken = np.minimum(1 - variances[-1] / variances[:-1], 0.999)
        self.directions[:count, part] = axes * np.sqrt(taken[:, None])
        self.along[at] = self.directions[:, part] @ self.latest[part]
        vector["scored"] = 0

    def restart(self, at: int) -> None:
        """For Python callers only."""
        vector = self.vectors[at]
        vector["rows"] = vector["scored"] = self.along[at] = 0
        self.latest[vector["start"] : vector["stop"]] = 0
        self.bank.bets["evidence"][at] = 0  # the scores are standardised, so their baseline holds

    def all_valid(self) -> bool:
        ends = np.concatenate([self.vectors["start"], self.vectors["stop"]])
        return within(ends, 0, self.row.shape[1] + 1) and within(self.vectors["rows"], 0, math.inf)


@inlined
def standardised(vector: Any, score: float) -> float:
    """A large score counts in the variance as three standard deviations, as it may be a change."""
    vector.scored += 1
    settled = vector.scored > 16 and vector.variance > 0
    square = min(score**2, 9 * vector.variance) if settled else score**2
    vector.variance += (square - vector.variance) / vector.scored
    return score / math.sqrt(vector.variance) if vector.variance > 0 else 0.0


def new_vectors(widths: list[int], whitened: bool) -> Vectors:
    vectors = np.zeros(len(widths), (np.record, VECTOR))
    vectors["stop"] = np.cumsum(widths)
    vectors["start"] = vectors["stop"] - widths
    bank = new_bank(np.full(len(widths), NOVELTY))
    bank.signals["scores"] = (np.arange(CELLS) / 4) ** 2  # a few rows far out matter most
    width, directions = sum(widths), DIRECTIONS * whitened
    shapes = [width] * 3 + [(directions, width), (KEPT * whitened, width)]
    shapes += [(len(widths), directions), (len(widths), KEPT)]
    return Vectors(vectors, *(np.zeros(shape, np.float32) for shape in shapes), bank)  # type: ignore[call-arg,arg-type]
