"""Model versions as numbers."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.errors import require
from windshift.streams.tables import distinct
from windshift.streams.tokens import identifier

MAX_VERSIONS = 10_000


class Versions:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}

    def number(self, version: Any) -> float:
        """NaN for none."""
        if (name := identifier(version)) is None:
            return math.nan
        if name not in self._numbers:
            self._require_room(1)
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def encode(self, column: pa.Array) -> Floats:
        values, indices = distinct(column)
        self._require_room(len(set(map(identifier, values.tolist())) - self._numbers.keys()))
        return np.array([*map(self.number, values.tolist()), math.nan]).take(indices)

    def _require_room(self, more: int) -> None:
        require(
            len(self.names) + more <= MAX_VERSIONS,
            f"there are more than {MAX_VERSIONS:,} model versions, the limit: is it an id?",
        )
