"""Refuses outputs that would overwrite an input or each other, before any work is done."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from windshift.addresses import is_hidden, is_object_store, shown, sqlite_path
from windshift.errors import require


def check_paths(inputs: Iterable[str | Path | None], outputs: Iterable[str | Path | None]) -> None:
    inputs = _named(inputs)
    folders = [Path(path).resolve() for path in inputs if os.path.isdir(path)]
    taken = {_identity(path, stream=0): "an input" for path in inputs}
    for path in _named(outputs):
        identity = _identity(path, stream=1)
        require(identity not in taken, f"the output {path} is also {taken.get(identity)}")
        taken[identity] = "another output"
        require(not is_object_store(path), f"{shown(path)} cannot be written: S3 is only read")
        for source in folders if path != "-" and "://" not in path else []:
            below = os.path.relpath(Path(path).resolve(), source)  # outside it, starts with a dot
            require(is_hidden(below), f"the output {path} would be read from the folder {source}")
        folder = Path(path).absolute().parent
        require("://" in path or folder.is_dir(), f"there is no folder {folder} to write {path} in")


def _named(paths: Iterable[str | Path | None]) -> list[str]:
    return [str(path) for path in paths if path and path != os.devnull]


def _identity(path: str, stream: int) -> Any:
    """The same for every name of a file: links, and a redirected standard stream, included."""
    target = stream if path == "-" else sqlite_path(path) or path
    with suppress(OSError):
        if os.path.isfile(target):
            return os.stat(target).st_dev, os.stat(target).st_ino
    return stream if path == "-" else os.path.realpath(path)
