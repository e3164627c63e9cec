"""A column's values by the numbers that stand for them, in bounded memory."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.streams.values import from_json, to_json

FIRST_VALUES = 20_000
RECENT_ROWS = 10_000
_LONGEST = 200  # characters of a value that is kept for good
_FEW_ROWS = 1000


class Vocabulary:
    """Knows the first categories, the latest rows' values, and those that `held` gives."""

    def __init__(self, held: Callable[[], Floats]) -> None:
        self.first: dict[float, Any] = {}
        self._held, self._limit = held, 2 * RECENT_ROWS
        self._recent: dict[float, Any] = {}  # oldest first
        # Large batches become Python objects only if asked for, as ids hardly ever are.
        self._unread: list[tuple[Floats, pa.Array]] = []

    @property
    def room(self) -> int:
        return FIRST_VALUES - len(self.first)

    def keep(self, key: float, value: Any) -> bool:
        """Keep a value for good, if there is room."""
        if len(str(value)) > _LONGEST or (self.room <= 0 and key not in self.first):
            return False
        self.first[key] = value
        return True

    def add(self, key: float, value: Any) -> None:
        """The newest row's value."""
        if self._unread or len(self._recent) > self._limit:
            self._forget()
            self._read()
        self._recent.pop(key, None)
        self._recent[key] = value

    def add_rows(self, keys: Floats, values: pa.Array | np.ndarray) -> None:
        """The newest rows' values, all of which stay until more are added."""
        if len(self._recent) + sum(len(keys) for keys, _ in self._unread) > self._limit:
            self._forget()
        self._unread.append((keys, values))
        if len(keys) < _FEW_ROWS:
            self._read()

    def get(self, key: float) -> Any:
        if key in self.first:
            return self.first[key]
        self._read()
        return self._recent.get(key)

    def saved(self) -> dict[str, Any]:
        self._forget()
        self._read()
        parts = {"first": self.first, "recent": self._recent}
        return {name: [list(part), [*map(to_json, part.values())]] for name, part in parts.items()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.first, self._recent = (
            dict(zip(keys, map(from_json, values), strict=True))
            for keys, values in (saved["first"], saved["recent"])
        )

    def _read(self) -> None:
        for keys, values in self._unread:
            for key, value in zip(keys.tolist(), values.tolist(), strict=True):
                self._recent.pop(key, None)
                self._recent[key] = value
        self._unread.clear()

    def _forget(self) -> None:
        parts = [np.fromiter(self._recent, float), *(keys for keys, _ in self._unread)]
        keys = np.concatenate(parts)
        if len(keys) <= RECENT_ROWS:
            return
        kept = np.isin(keys, self._held())
        kept[-RECENT_ROWS:] = True
        self._limit = 2 * int(kept.sum())
        recent, *unread = np.split(kept, np.cumsum([len(part) for part in parts[:-1]]))
        self._recent = dict(compress(self._recent.items(), recent))
        self._unread = [
            (keys[rows], values.take(np.flatnonzero(rows)))
            for (keys, values), rows in zip(self._unread, unread, strict=True)
            if rows.any()
        ]
