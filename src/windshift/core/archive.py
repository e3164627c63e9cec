"""The file that state is saved in: JSON and plain arrays, versioned and checksummed.

windshift state 3\\n
{"header": ..., "frames": [size, ...], "arrays": [[name, dtype, shape], ...]}\\n
the frames: blocks of memory, each compressed by itself with Zstandard
the arrays' bytes, one after another, as a Zstandard stream
the SHA-256 of everything above
"""

import ast
import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from windshift.errors import InputError, require

VERSION = 3
_MAGIC = b"windshift state "
_DIGEST_SIZE = 32
_SMALL = 1 << 16  # bytes
_FAST = -5  # a fifth larger than at Zstandard's default level, in half the time

Frame = bytes | memoryview


class Contents(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]
    frames: Sequence[Frame] = ()


def compressed(memory: np.ndarray | Frame, level: int = _FAST) -> bytes:
    return _codec(level).compress(memory, asbytes=True)


def decompressed(frame: Frame, size: int) -> np.ndarray:
    try:
        return np.frombuffer(_codec(_FAST).decompress(frame, size), np.uint8)
    except (OSError, ValueError, MemoryError) as error:
        raise InputError(f"the state is damaged: {error}") from error


def pack(
    header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], frames: Sequence[Frame] = ()
) -> bytes:
    return b"".join(_pieces(header, arrays, frames))


def _pieces(
    header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], frames: Sequence[Frame]
) -> list[Frame]:
    listing = [[name, spelled(each.dtype), each.shape] for name, each in arrays.items()]
    described = {"header": header, "frames": [*map(len, frames)], "arrays": listing}
    stream = map(compressed, _stretches(arrays.values()))
    lines = b"%s%d\n%s\n" % (_MAGIC, VERSION, json.dumps(described).encode())
    pieces, digest = [lines, *frames, *stream], hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return [*pieces, digest.digest()]


def _stretches(arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray | bytes]:
    """Their bytes. Those of small ones are joined, as each call of the compressor costs."""
    for is_small, alike in groupby(arrays, lambda each: each.nbytes < _SMALL):
        if is_small:
            yield b"".join([each.tobytes() for each in alike])
        else:
            yield from (each.ravel().view(np.uint8) for each in alike)


def unpack(data: bytes, name: str = "the state") -> Contents:
    """The frames are views of `data`."""
    import pyarrow as pa

    require(data.startswith(_MAGIC), f"{name} is not a windshift state file, or is damaged")
    body = memoryview(data)[:-_DIGEST_SIZE]
    whole = hashlib.sha256(body).digest() == data[-_DIGEST_SIZE:]
    require(whole, f"{name} is damaged: it was truncated or altered after it was saved")
    try:
        second = data.index(b"\n") + 1
        version = int(data[len(_MAGIC) : second])
        require(version <= VERSION, f"{name} has the newer format {version}: upgrade windshift")
        rest = data.index(b"\n", second) + 1
        described = json.loads(data[second:rest])
        bounds = list(accumulate(described.get("frames", []), initial=rest))
        stream = pa.CompressedInputStream(pa.BufferReader(body[bounds[-1] :]), "zstd")
        arrays = {}
        for path, spelling, shape in described["arrays"]:
            dtype = dtype_of(spelling)
            stored = stream.read_buffer(math.prod(shape) * dtype.itemsize)
            arrays[path] = np.frombuffer(stored, dtype).reshape(shape)
        frames = [body[start:stop] for start, stop in pairwise(bounds)]
        return Contents(described["header"] | {"format": version}, arrays, frames)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, OSError, MemoryError, SyntaxError) as error:
        raise InputError(f"{name} is damaged: {error}") from error


@cache
def _codec(level: int) -> Any:
    import pyarrow as pa

    return pa.Codec("zstd", level)


@cache
def spelled(dtype: np.dtype) -> str:
    return repr(dtype_to_descr(dtype))  # as in NumPy's own file format


@cache
def dtype_of(spelling: str) -> np.dtype:
    return descr_to_dtype(ast.literal_eval(spelling))


def write(
    path: str | os.PathLike[str],
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    frames: Sequence[Frame] = (),
) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one."""
    target = Path(path).resolve()
    draft = target.with_name(f"{target.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb", buffering=1 << 18) as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # it holds rows: keep it as private as it was
            file.writelines(_pieces(header, arrays, frames))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, f"cannot save the state: {error.strerror}", str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Until then a power cut could undo the rename. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read(path: str | os.PathLike[str]) -> Contents:
    return unpack(Path(path).read_bytes(), str(path))
