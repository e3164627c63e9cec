"""One file or pipe, handed to the reader of its format."""

import re
import sys
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import PurePath

from windshift.errors import InputError, require
from windshift.streams.files.lines import Lines
from windshift.streams.files.parquet import parquet_chunks
from windshift.streams.files.progress import Progress
from windshift.streams.files.text import TextFile
from windshift.streams.source import Chunk

_PACKED = re.compile(r"\.(gz|bz2|zst|zip)$")


def file_chunks(path: str, progress: Progress) -> Iterator[Chunk]:
    progress.start(path)
    try:
        with ExitStack() as stack:
            yield from _chunks(path, progress, stack)
    except OSError as error:
        raise InputError(
            f"cannot read {progress.name}: {error.strerror or ' '.join(str(error).split())}"
        ) from None
    progress.finish()


def _chunks(path: str, progress: Progress, stack: ExitStack) -> Iterator[Chunk]:
    def opened() -> Lines:
        if path == "-":  # unbuffered, to take what has arrived without waiting for more
            file = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        else:
            file = stack.enter_context(progress.location.open())
        return Lines(file, progress.name, progress.schema)

    source = opened()
    format = progress.options.format or _format(path, source)
    if format == "parquet":
        file = source.file
        if not source.plain:  # Parquet is read from its end
            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file.writelines(source.rest())
        yield from parquet_chunks(file, progress)
    elif progress.has_unread_rows(lambda hashed: iter(()) if hashed else opened().rest()):
        progress.schema.start_file(progress.files.entry)
        yield from TextFile(source, progress).chunks(format)


def _format(path: str, source: Lines) -> str:
    suffix = PurePath(_PACKED.sub("", path.lower())).suffix[1:]
    if source.is_parquet or (suffix == "parquet" and source.fill() and source.buffer):
        return "parquet"
    if suffix in ("csv", "tsv", "arff", "jsonl"):
        return suffix
    block = source.peek(1 << 16)
    while not (start := re.search(rb"(?m)^[ \t]*([^%\s].*)", block.removeprefix(BOM_UTF8))):
        block, shorter = source.peek_past(block), block
        if block == shorter or len(block) > 1 << 16:
            return "csv"
    require(
        b"\0" not in start[1].strip(b"\0"),
        f"{source.name} is not text, Parquet or Excel: save it as one, "
        "or give a SQLite file as sqlite:///FILE with --query",
    )
    if start[1].lower().startswith((b"@relation", b"@attribute")):
        return "arff"
    return "jsonl" if suffix == "json" or re.match(rb'\{\s*["}]', start[1]) else "csv"
