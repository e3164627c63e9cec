"""The table of metrics as a file, which is replaced whole, since late labels revise it."""

import json
import os
import time
from pathlib import Path

from windshift.errors import require
from windshift.events import Event
from windshift.job.outputs import spreadsheet_safe
from windshift.job.watch import Job

_PERIOD = 60  # seconds between writings while a live source is read


class MetricFile:
    """An observer of a job. Call `write` at its end."""

    def __init__(self, path: Path) -> None:
        self.path, self._format = path, path.suffix.lower()
        require(
            self._format in (".csv", ".parquet", ".jsonl"),
            "--metrics must end in .csv, .parquet or .jsonl",
        )
        self._next = time.monotonic() + _PERIOD

    def __call__(self, job: Job, events: list[Event]) -> None:
        if job.source.live and time.monotonic() > self._next:
            self.write(job)
            self._next = time.monotonic() + _PERIOD

    def write(self, job: Job) -> None:
        table, path = job.monitor.metrics(), self.path.resolve()
        draft = path.with_name(f".{path.name}.draft")
        if self._format == ".csv":
            from pyarrow import csv

            csv.write_csv(spreadsheet_safe(table), draft, csv.WriteOptions(quoting_header="none"))
        elif self._format == ".parquet":
            from pyarrow import parquet

            parquet.write_table(table, draft)
        else:
            draft.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
        os.replace(draft, path)
