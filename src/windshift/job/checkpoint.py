"""A job's state file: locked, matched with the job, and saved with the outputs' sizes."""

import glob
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from windshift.errors import InputError, require
from windshift.job.outputs import Output
from windshift.monitor.monitor import Monitor

_PERIOD = 2.0  # seconds; longer where saving would take more than a fifth of the time
_CHANGEABLE = ("ignore", "false_alarm_every", "max_memory", "window", "task")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path = path.resolve()
    try:
        lock = filelock.FileLock(f"{path}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is using the state {path}") from None
    with lock:
        for abandoned in path.parent.glob(f"{glob.escape(path.name)}.[0-9]*.draft"):
            abandoned.unlink()
        yield


def resumed(
    path: Path, fresh: Monitor, columns: Mapping[str, Any], ignore: Sequence[str]
) -> Monitor:
    """The saved monitor, if it was set up as the fresh one is in all that may not change."""
    saved = Monitor.load(path)
    saved.reconfigure(
        ignore=ignore if saved.totals().rows else None,  # so that those are not missed
        false_alarm_every=fresh.settings.false_alarm_every,
        max_memory=fresh.settings.max_memory,
        metric=fresh.settings.metric,
        require=fresh.settings.require,
        window=fresh.settings.window,
        task=fresh.settings.task,
    )
    before = vars(saved.settings) | saved.bookmark.get("columns", columns)
    changes = [
        f"{name} was {before.get(name)!r} and is now {value!r}"
        for name, value in (vars(fresh.settings) | dict(columns)).items()
        if before.get(name) != value and name not in _CHANGEABLE
    ]
    require(not changes, f"the state {path} was saved with other settings: {'; '.join(changes)}")
    return saved


class Unreported:
    """A file beside the state that says a drift was saved, but is not yet in any exit status.

    Removing it takes an instant, where saving the state again would give a kill time to land.
    """

    def __init__(self, state: Path | None) -> None:
        self._path = Path(f"{state.resolve()}.unreported") if state else None

    def is_set(self) -> bool:
        return bool(self._path and self._path.exists())

    def set(self) -> None:
        if self._path:
            self._path.touch()

    def clear(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


class Checkpoints:
    def __init__(self, path: Path | None, monitor: Monitor, outputs: list[Output]) -> None:
        self.path, self.monitor, self.outputs = path, monitor, outputs
        self.is_open = False
        self._next = time.monotonic() + _PERIOD

    def open_outputs(self, resuming: bool) -> None:
        marks = self.monitor.bookmark.get("marks", {})
        for output in self.outputs:
            output.open(resuming, marks.get(output.name))
        self.is_open = True

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, last: bool = False) -> None:
        """After the `last` one nothing more is written, so a later run has nothing to wind back."""
        started = time.monotonic()
        if self.path:
            marks = {output.name: output.mark() for output in self.outputs}
            self.monitor.bookmark["marks"] = {} if last else marks
            self.monitor.save(self.path)
        now = time.monotonic()
        self._next = now + max(_PERIOD, 4 * (now - started))
