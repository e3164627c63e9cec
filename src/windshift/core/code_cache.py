"""Numba's cache of machine code, made safe against upgrades and damaged files."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching


def cache_for(function: Callable[..., Any]) -> Any:
    theirs = numba.config.CACHE_DIR
    root = theirs or platformdirs.user_cache_dir()
    numba.config.CACHE_DIR = str(Path(root, "windshift", _kernels_digest()[:16]))
    try:
        return _Cache(function)
    except RuntimeError:  # nowhere to write: every process compiles
        return caching.NullCache()
    finally:
        numba.config.CACHE_DIR = theirs


@cache
def _kernels_digest() -> str:
    core = Path(__file__).parent
    sources = {path: path.read_bytes() for path in sorted(core.parent.rglob("*.py"))}
    kernels = b"".join(
        source
        for path, source in sources.items()
        if path.parent == core or b"windshift.core" in source
    )
    return hashlib.sha256(kernels).hexdigest()


class _Cache(caching.FunctionCache):
    """Stamped with all kernels, in whichever folder: Numba's stamp covers an entry's file only."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base
        self._cache_file = _CheckedFiles(self._cache_path, name, _kernels_digest())

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start's time
            super().save_overload(signature, code)


class _CheckedFiles(caching.IndexDataCacheFile):
    """A damaged file counts as absent. Unpickling one may raise anything."""

    def save(self, key: Any, code: Any) -> None:
        content = self._dump((self._source_stamp, key, code))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, content = super().load(key)
            if hashlib.sha256(content).digest() == checksum:
                stamp, saved_key, code = pickle.loads(content)
                # The index is written first, so the file may still hold other code.
                return code if (stamp, saved_key) == (self._source_stamp, key) else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}
