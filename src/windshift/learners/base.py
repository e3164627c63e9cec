"""What a compiled classifier provides."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box
from windshift.core.jit import entry, state
from windshift.core.layout import Capacity, Layout


class Model(Protocol):
    """A learner's state: a named tuple of arrays, marked `@state`."""

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        """The likeliest class and its probability, or (-1, NaN) before the first label.

        It changes nothing but scratch space, so a row may be predicted any number of times.
        """

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        """Learn the row that was last predicted, reusing that work.

        Class `y` fits in the capacity, but may have joined the layout since the prediction.
        """

    def await_label(self, row: int) -> None:
        """The row that was last predicted has this number, and its label may come later."""

    def grade(self, row: int, delay: int, y: int) -> None:
        """Before `learn`, unless a label is replayed: whose it is, and how many rows late."""

    def reset(self) -> None:
        """Forget the concept, in time proportional to what was learned."""


class Learner(ABC):
    """A classifier's settings, as a frozen dataclass that checks them on construction."""

    version: ClassVar[int] = 1  # of its arrays' meaning; a saved model of another is relearned

    @abstractmethod
    def start(self, capacity: Capacity, seed: int) -> Model:
        """An untrained model."""


@state
class NoModel(NamedTuple):
    """Stands in where predictions come from outside, or there are none."""

    nothing: Ints

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        return -1, math.nan

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        pass

    def await_label(self, row: int) -> None:
        pass

    def grade(self, row: int, delay: int, y: int) -> None:
        pass

    def reset(self) -> None:
        pass


def no_model() -> NoModel:
    return NoModel(np.zeros(0, np.int64))


def teach(model: Model, layout: Layout, rows: Floats, labels: Ints) -> tuple[Ints, Floats]:
    """Predict and then learn each coded row; -1 means unlabelled. Returns what was predicted."""
    predictions, probabilities = np.empty(len(rows), np.int32), np.empty(len(rows))
    rows, labels = (
        np.require(rows, np.float64, ["C", "W"]),
        np.require(labels, np.int32, ["C", "W"]),
    )
    _teach(Box(model), Box(layout), rows, labels, predictions, probabilities)
    return predictions, probabilities


@entry
def _teach(
    model: Box, layout: Box, rows: Floats, labels: Ints, predictions: Ints, probabilities: Floats
) -> None:
    for i in range(len(rows)):
        predictions[i], probabilities[i] = model.state.predict(layout.state, rows[i])
        if labels[i] >= 0:
            model.state.learn(layout.state, rows[i], np.int64(labels[i]))
