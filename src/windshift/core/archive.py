"""The file that state is saved in: JSON and plain arrays, versioned and checksummed.

windshift state 2\\n
{"header": ..., "arrays": [[name, dtype, shape], ...]}\\n
the arrays' bytes, one after another, as a Zstandard stream
the SHA-256 of everything above
"""

import ast
import hashlib
import json
import math
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from windshift.errors import InputError, require

VERSION = 2
_MAGIC = b"windshift state "
_DIGEST_SIZE = 32

Contents = tuple[dict[str, Any], dict[str, np.ndarray]]


def pack(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    import pyarrow as pa

    listing = [[name, _described(each.dtype), each.shape] for name, each in arrays.items()]
    sink = pa.BufferOutputStream()
    sink.write(b"%s%d\n" % (_MAGIC, VERSION))
    sink.write(json.dumps({"header": header, "arrays": listing}).encode() + b"\n")
    with pa.CompressedOutputStream(sink, "zstd") as compressed:
        for array in arrays.values():
            compressed.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    body = sink.getvalue()
    return b"".join([body, hashlib.sha256(body).digest()])


def unpack(data: bytes, name: str = "the state") -> Contents:
    import pyarrow as pa

    require(data.startswith(_MAGIC), f"{name} is not a windshift state file, or is damaged")
    body = memoryview(data)[:-_DIGEST_SIZE]
    whole = hashlib.sha256(body).digest() == data[-_DIGEST_SIZE:]
    require(whole, f"{name} is damaged: it was truncated or altered after it was saved")
    try:
        first, second, rest = data[:-_DIGEST_SIZE].split(b"\n", 2)
        version = int(first.removeprefix(_MAGIC))
        require(version <= VERSION, f"{name} has the newer format {version}: upgrade windshift")
        described = json.loads(second)
        stream = pa.CompressedInputStream(pa.BufferReader(rest), "zstd")
        arrays = {}
        for path, descr, shape in described["arrays"]:
            dtype = _dtype(descr)
            stored = stream.read_buffer(math.prod(shape) * dtype.itemsize)
            arrays[path] = np.frombuffer(stored, dtype).reshape(shape)
        return described["header"] | {"format": version}, arrays
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, OSError, MemoryError, SyntaxError) as error:
        raise InputError(f"{name} is damaged: {error}") from error


@cache
def _described(dtype: np.dtype) -> str:
    return repr(dtype_to_descr(dtype))  # as in NumPy's own file format


@cache
def _dtype(described: str) -> np.dtype:
    return descr_to_dtype(ast.literal_eval(described))


def write(
    path: str | os.PathLike[str], header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one."""
    target = Path(path).resolve()
    draft = target.with_name(f"{target.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # it holds rows: keep it as private as it was
            file.write(pack(header, arrays))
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
