"""Where a job's rows and labels come from, read ahead in a thread."""

import os
import queue
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from windshift.addresses import is_object_store, shown
from windshift.streams import files
from windshift.streams.source import Chunk, Columns, ReadOptions

Position = dict[str, Any]


class Source(Protocol):
    @property
    def live(self) -> bool:
        """Whether rows are still arriving, so that it cannot be read twice."""

    def read(self, columns: Columns, position: Position | None) -> Iterator[Chunk]: ...

    def saved(self, position: Position) -> None:
        """Everything before this position is now safe in the state and the outputs."""

    def close(self) -> None: ...


class NamedSource(Source, Protocol):
    @property
    def paths(self) -> Sequence[str]:
        """What it reads, with no secret."""


@dataclass(frozen=True)
class Files:
    addresses: Sequence[str]
    options: ReadOptions

    @property
    def paths(self) -> list[str]:
        return [shown(each) for each in self.addresses]

    @property
    def live(self) -> bool:
        return any(
            each == "-" or not (os.path.isfile(each) or _may_be_folder(each))
            for each in self.addresses
        )

    def read(self, columns: Columns, position: Position | None) -> Iterator[Chunk]:
        return files.read(self.addresses, columns, self.options, position)

    def saved(self, position: Position) -> None:
        pass

    def close(self) -> None:
        pass


def _may_be_folder(address: str) -> bool:
    return is_object_store(address) or os.path.isdir(address)


class ReadAhead:
    """Reading overlaps with monitoring, and waiting for a quiet source can time out."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self.ended = False
        self._queue: queue.Queue[Chunk | Exception | None] = queue.Queue(maxsize=1)
        threading.Thread(target=self._fill, args=(chunks,), daemon=True).start()

    def take(self, timeout: float | None) -> Chunk | None:
        """The next chunk; None if there is none yet, or the source has `ended`."""
        try:
            item = None if self.ended else self._queue.get(timeout=timeout)
        except queue.Empty:
            return None
        self.ended = not isinstance(item, Chunk)
        if isinstance(item, Exception):
            raise item
        return item

    def _fill(self, chunks: Iterator[Chunk]) -> None:
        try:
            for chunk in chunks:
                self._queue.put(chunk)
        except Exception as error:
            self._queue.put(error)
        else:
            self._queue.put(None)
