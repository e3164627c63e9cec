"""The part of a reference that each key of a Spark job is compared with."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.monitor.monitor import Monitor
from windshift.monitor.reference import has_enough


class SharedReference:
    """Made on the driver, which alone sees all keys' rows."""

    def __init__(self, rows: pa.Table, roles: dict[str, str]) -> None:
        self._roles = {role: name for role, name in roles.items() if name in rows.column_names}
        self._rows, self._key = rows, self._roles.pop("key", None)
        self._own: dict[Any, np.ndarray] = {}  # the rows of each key that has enough
        if self._key:
            keys = pc.dictionary_encode(rows[self._key].combine_chunks(), null_encoding="encode")
            which, label = keys.indices.to_numpy(), self._roles.get("y")
            has_label = rows[label].is_valid().to_numpy() if label else np.zeros(len(rows))
            counts = np.bincount(which)
            places = np.split(np.argsort(which, kind="stable"), np.cumsum(counts))
            for code in np.flatnonzero(has_enough(counts, np.bincount(which, has_label))).tolist():
                self._own[keys.dictionary[code].as_py()] = places[code]

    def is_pooled(self, key: Any) -> bool:
        return key not in self._own

    def give(self, monitor: Monitor, key: Any) -> None:
        if self.is_pooled(key):
            rows = self._rows.drop_columns([self._key] if self._key else [])
            monitor.set_reference(rows, **self._roles)
        else:
            monitor.set_reference(self._rows.take(self._own[key]), **self._roles, key=self._key)
