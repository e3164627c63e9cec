"""The times of a chunk's rows."""

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.streams.times import column_seconds, column_style

UNTIMED = -1e300  # the time of the rows of a file that has none


class TimeColumn:
    """Reads it as seconds, in the style of the stream's first time."""

    def __init__(self, name: str | None, style: str) -> None:
        self.name, self.style = name, style

    def seconds(self, rows: pa.RecordBatch) -> Floats:
        if self.name not in rows.schema.names:
            return np.full(len(rows), np.nan)
        self.style = self.style or column_style(rows[self.name])
        return column_seconds(rows[self.name], self.style)
