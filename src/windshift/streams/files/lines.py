"""Whole lines from a file or pipe, as they arrive: unpacked, and in an ASCII-based encoding."""

import codecs
import json
import os
import select
import time
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from windshift.errors import InputError, require
from windshift.streams.files.schema import Schema
from windshift.streams.files.unpacking import PIECE_BYTES, SIGNATURE_BYTES, unpacker
from windshift.streams.source import MAX_LINE_BYTES

GATHER_SECONDS = 0.015  # for which a pipe's bytes wait for more, so a fast pipe gives big blocks


class Lines:
    """A buffer over a file. `peek` shows the next lines and `drop` passes them."""

    def __init__(self, file: BinaryIO, name: str, schema: Schema) -> None:
        self.file, self.name = file, name
        self.live = not file.seekable()
        self.offset = 0  # of the buffer's start, in the unpacked and re-encoded bytes
        self.line = 1  # the number of the buffer's first line, kept up by the caller
        self.ended = False
        self.buffer = bytearray()
        head, pieces = _head(self._arrivals())
        unpack = unpacker(head, file, name, schema)
        self.is_packed, self.plain = bool(unpack), not (self.live or unpack)
        if unpack:
            head, pieces = _head(unpack(pieces))
            require(
                not unpacker(head, file, name, schema), f"{name} is packed twice; unpack it once"
            )
        self.is_parquet = head.startswith(b"PAR1\x15")
        # Only UTF-16 and UTF-32 show in the first bytes. For the rest, see `Schema.decoded`.
        given = None if head.startswith(codecs.BOM_UTF8) else schema.options.encoding
        encoding = codecs.lookup(given or json.detect_encoding(head)).name
        if not encoding.startswith("utf-8") and not self.is_parquet:
            pieces, self.plain = self._recoded(pieces, encoding), False
        self._pieces = pieces

    def peek(self, size: int) -> bytes:
        """Whole lines, about `size` bytes or what a pipe has; at the end, whatever is left."""
        while not self.live and len(self.buffer) <= size and self.fill():
            pass
        while not (end := self._last_end(size) or self._first_end()):
            require(
                len(self.buffer) <= MAX_LINE_BYTES,
                f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB, "
                f"at line {self.line}",
            )
            if not self.fill():
                return bytes(self.buffer)
        return bytes(memoryview(self.buffer)[:end])

    def peek_past(self, block: bytes) -> bytes:
        """`block` and at least one more line, or `block` alone at the end."""
        size = 2 * len(block) + 1024
        while len(longer := self.peek(size)) <= len(block):
            if size < len(self.buffer):
                size *= 2
            elif len(self.buffer) > len(block) + MAX_LINE_BYTES or not self.fill():
                return bytes(self.buffer) if self.ended else block
        return longer

    def fill(self) -> bool:
        piece = next(self._pieces, None)
        self.ended = piece is None
        self.buffer += piece or b""
        return not self.ended

    def drop(self, size: int) -> None:
        del self.buffer[:size]
        self.offset += size

    def seek(self, offset: int) -> None:
        if self.plain:
            self.file.seek(offset)
            self.buffer, self.offset, self.ended = bytearray(), offset, False
            self._pieces = self._arrivals()
        while self.offset < offset and (self.buffer or self.fill()):
            self.drop(min(len(self.buffer), offset - self.offset))

    def rest(self) -> Iterator[bytes]:
        return chain([bytes(self.buffer)], self._pieces)

    def _last_end(self, size: int) -> int:
        # A carriage return ends a line only once the next byte is known not to be a line feed.
        find, stop = self.buffer.rfind, min(size, len(self.buffer) - 1)
        return 1 + find(b"\n", 0, size + 1) or 1 + find(b"\r", 0, stop)

    def _first_end(self) -> int:
        ends = [self.buffer.find(end, 0, MAX_LINE_BYTES) + 1 for end in (b"\r", b"\n")]
        return self._last_end(min(filter(None, ends), default=0))

    def _arrivals(self) -> Iterator[bytes]:
        while piece := self.file.read(1 << 16 if self.live else PIECE_BYTES):
            parts, size, deadline = [piece], len(piece), time.monotonic() + GATHER_SECONDS
            while self.live and os.name == "posix" and parts[-1] and size < PIECE_BYTES:
                wait = deadline - time.monotonic()
                if wait <= 0 or not select.select([self.file], [], [], wait)[0]:
                    break
                parts.append(self.file.read(1 << 16))
                size += len(parts[-1])
            yield b"".join(parts)

    def _recoded(self, pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        try:
            yield from (text.encode() for text in codecs.iterdecode(pieces, encoding))
        except UnicodeError:
            raise InputError(f"{self.name} is not {encoding} text; check --encoding") from None


def count_lines(block: bytes) -> int:
    """The line ends in `block`, of all three kinds."""
    return int(np.count_nonzero(_line_ends(block)))


def line_bounds(block: bytes) -> np.ndarray:
    """Where each line starts, and then where the last one stops."""
    return np.concatenate([[0], np.flatnonzero(_line_ends(block)[:-1]) + 1, [len(block)]])


def _line_ends(block: bytes) -> np.ndarray:
    codes = np.frombuffer(block, np.uint8)
    ends = codes == 10
    if b"\r" in block:
        ends |= (codes == 13) & ~np.append(ends[1:], False)
    return ends


def _head(pieces: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough bytes to show a format's signature, and the pieces from their start."""
    head = b""
    while len(head) < SIGNATURE_BYTES and (piece := next(pieces, None)) is not None:
        head += piece
    return head, chain([head], pieces)
