"""Chunks of typed rows from files, folders and pipes. docs/files.md states the rules."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from windshift.addresses import shown
from windshift.errors import require
from windshift.overview import counted
from windshift.streams.files.compaction import find_compacted
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.locations import located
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
    found = {path: located(path, any_extension=bool(options.format)) for path in paths}
    named = [file for path in paths for file in found[path]]
    revisited = left_unfinished(position or {}, named)
    files = [*(file for path in revisited for file in located(path, True)), *named]
    progress = Progress(columns, options, position, files)
    progress.revisited = set(revisited)
    folders = [shown(path) for path in paths if all(file.in_folder for file in found[path])]
    return _checked(_chunks([file.name for file in files], progress, position), progress, folders)


def _chunks(
    names: list[str], progress: Progress, position: dict[str, Any] | None
) -> Iterator[Chunk]:
    find_compacted(progress, progress.pass_untouched())
    names = [name for name in names if name in progress.locations]
    chunks: Iterator[Chunk] = chain.from_iterable(file_chunks(name, progress) for name in names)
    if progress.schema.columns.time and progress.total_size is not None:
        chunks = TimeOrder(progress, position).chunks(names)
    for chunk in chunks:
        position = chunk.position
        yield chunk
    if progress.folder_rows and names and position:  # that the last files need no opening again
        yield Chunk(progress.schema.no_rows(), position | progress.position(), 1)


def _checked(chunks: Iterator[Chunk], progress: Progress, folders: list[str]) -> Iterator[Chunk]:
    yield from chunks
    if progress.rows_compacted:
        rows = counted(progress.rows_compacted, "row")
        log.warning("Passed over %s already read from files that were compacted since.", rows)
    for name in sorted(progress.schema.unseen) if progress.schema.names else []:
        log.warning("No file has a column %r.", name)
    if progress.rows_read_before:
        rows = counted(progress.rows_read_before, "row")
        log.warning("Passed over %s already read from the same files.", rows)
    if not progress.schema.columns.may_be_empty:
        require(progress.any_rows, f"{', '.join([*progress.empty, *folders])} has no rows")
        for name in progress.empty:
            log.warning("%s has no rows.", name)
