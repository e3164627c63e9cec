"""The content of a compressed file, a zip of one file or a workbook, piece by piece."""

import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

import pyarrow as pa

from windshift.errors import InputError, require
from windshift.streams.files.excel import check_size, sheet_as_csv
from windshift.streams.files.schema import Schema, listed

PIECE_BYTES = 2 << 20
SIGNATURE_BYTES = 5
Pieces = Iterator[bytes]


def unpacker(
    head: bytes, file: BinaryIO, name: str, schema: Schema
) -> Callable[[Pieces], Pieces] | None:
    """What unpacks a file that starts with these bytes; None if it is not packed."""
    require(
        not head.startswith((b"\xd0\xcf\x11\xe0", b"\xfd7zXZ")),
        f"{name} is an .xls, encrypted or .xz file; save or unpack it as CSV",
    )
    if head.startswith(b"\x1f\x8b"):
        return partial(_gunzipped, name)
    if head.startswith(b"PK\x03\x04"):
        return partial(_unzipped, file, name, schema)
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):
        return partial(_decompressed, "zstd")
    return partial(_decompressed, "bz2") if re.match(rb"BZh[1-9][1\x17]", head) else None


def _gunzipped(name: str, pieces: Pieces) -> Pieces:
    # The gzip module cannot hand over what a pipe has sent without waiting for more.
    member = zlib.decompressobj(wbits=31)
    try:
        for piece in pieces:
            while piece := piece.lstrip(b"\0") if member.eof else piece:
                if member.eof:
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(piece, PIECE_BYTES)
                piece = member.unused_data if member.eof else member.unconsumed_tail
    except zlib.error as error:
        raise InputError(f"{name} is a damaged gzip file ({error})") from None
    require(member.eof, f"{name} is a gzip file that has been cut short")


def _decompressed(codec: str, pieces: Pieces) -> Pieces:
    stream = pa.CompressedInputStream(_PiecesFile(pieces), codec)
    return iter(partial(stream.read, PIECE_BYTES), b"")


def _unzipped(file: BinaryIO, name: str, schema: Schema, pieces: Pieces) -> Pieces:
    with ExitStack() as stack:
        if not file.seekable():  # a zip is read from its end
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(pieces)
        try:
            archive = zipfile.ZipFile(file)
            members = [each for each in archive.infolist() if _is_data(each)]
            names = [each.filename for each in members]
            if "xl/workbook.xml" in names:
                check_size(archive, name)
                file.seek(0)
                yield sheet_as_csv(file.read(), name, schema)
                return
            require(len(names) == 1, f"{name} must hold one file, not: {listed(names)}; unpack it")
            with archive.open(members[0]) as member:
                yield from iter(partial(member.read, PIECE_BYTES), b"")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{name} cannot be unzipped: {str(error)!r}") from None


def _is_data(member: zipfile.ZipInfo) -> bool:
    """macOS adds hidden files of its own."""
    return not member.is_dir() and not member.filename.rpartition("/")[2].startswith(".")


class _PiecesFile(io.RawIOBase):
    def __init__(self, pieces: Pieces) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if self._piece.tell() == len(self._piece.getvalue()):
            self._piece = io.BytesIO(next(self._pieces, b""))
        return self._piece.read(size)
