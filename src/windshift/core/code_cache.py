"""Machine code on disk, one file for each entry and signature.

Numba's own cache does not notice a change outside an entry's file, nor bounds checks, trusts
damaged files, and never reads a folder that it cannot write.
"""

import hashlib
import pickle
import re
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from windshift.core.box import StateType

_PACKAGE = Path(__file__).parents[1]
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(rb"\nfrom windshift\.([\w.]+) import (\([^)]*|.*)")


@cache
def _folders() -> list[Path]:
    """Code is read from any of these, and written to the first that takes it."""
    roots = numba.config.CACHE_DIR or platformdirs.user_cache_dir(), _PACKAGE / "__pycache__"
    digest = _kernels_digest()[:16]
    return [Path(root, "windshift", digest) for root in roots]


def writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _kernels_digest() -> str:
    """Of `core`, its users and what kernels import, as constants are compiled in."""
    sources = {
        ".".join(path.relative_to(_PACKAGE).with_suffix("").parts).encode(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*.py"))
    }
    kernels = b"".join(source for source in sources.values() if b"windshift.core.jit" in source)
    names = {name for name in sources if name[:5] == b"core." or b"windshift.core" in sources[name]}
    for module, members in _IMPORT.findall(kernels):
        names.add(module)
        names.update(b"%s.%s" % (module, member) for member in re.findall(rb"\w+", members))
    return hashlib.sha256(b"".join(sources[name] for name in sources if name in names)).hexdigest()


class CodeCache(NullCache):
    """What Numba asks before it compiles an entry, and tells after."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        _folders()  # now, while the sources are those that were imported

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(code).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or not all(map(_is_own, signature)):
            return
        code = serialize.dumps(compiled._reduce())
        name = self._file_name(signature, compiled.codegen)
        if folder := writable_folder():
            with suppress(OSError):  # a full disk costs only the next start's time
                _write(folder / name, hashlib.sha256(code).digest() + code)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        machine = codegen.magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT
        key = hashlib.sha256(repr((signature, versions, machine)).encode()).hexdigest()
        return f"{self._name}-{key[:32]}"


def _is_own(kind: Any) -> bool:
    """A change to a state class outside the package would go unnoticed."""
    if not isinstance(kind, StateType):
        return True
    inside = kind.instance_class.__module__.startswith("windshift.")
    return inside and all(_is_own(part) for part, _ in kind.fields.values())


def _write(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}")  # other processes may write the same file
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
