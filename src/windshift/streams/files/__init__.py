"""Chunks of typed rows from files and pipes. docs/files.md states the rules."""

import os
import stat
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from windshift.errors import InputError, require
from windshift.overview import counted
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.order import TimeOrder
from windshift.streams.files.positions import left_unfinished
from windshift.streams.files.progress import Progress, log
from windshift.streams.source import Chunk, Columns, ReadOptions


def read(
    paths: Sequence[str],
    columns: Columns,
    options: ReadOptions,
    position: dict[str, Any] | None = None,
) -> Iterator[Chunk]:
    """The rows of `paths` that `position` does not cover. `-` is standard input.

    With a time column and no pipe, the rows come in time order. A run that will be resumed starts
    from `{}` rather than None: a last line that may be unfinished is then left for the next run.
    """
    revisited = left_unfinished(position or {}, list(paths))
    paths = [*revisited, *paths]
    progress = Progress(columns, options, position, {path: _size(path) for path in paths})
    progress.revisited = set(revisited)
    if columns.time and None not in progress.sizes.values():
        return _checked(TimeOrder(progress, position).chunks(paths), progress)
    return _checked(chain.from_iterable(file_chunks(path, progress) for path in paths), progress)


def _checked(chunks: Iterator[Chunk], progress: Progress) -> Iterator[Chunk]:
    yield from chunks
    for name in sorted(progress.schema.unseen) if progress.schema.names else []:
        log.warning("No file has a column %r.", name)
    if progress.rows_read_before:
        rows = counted(progress.rows_read_before, "row")
        log.warning("Passed over %s already read from the same files.", rows)
    if not progress.schema.columns.may_be_empty:
        require(progress.any_rows, f"{', '.join(progress.empty)} has no rows")
        for name in progress.empty:
            log.warning("%s has no rows.", name)


def _size(path: str) -> int | None:
    """None for a pipe."""
    if path == "-":
        return None
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    require(not stat.S_ISDIR(status.st_mode), f"{path} is a folder; name the files in it")
    return status.st_size if stat.S_ISREG(status.st_mode) else None
