"""The files that a name stands for: itself, or those of a folder on disk or in S3."""

import logging
import os
import re
import stat
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote

from windshift.addresses import (
    is_hidden,
    is_object_store,
    shown,
    with_escaped_login,
    without_secrets,
)
from windshift.errors import InputError, require
from windshift.streams.files.schema import listed

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, FileSystem

# Hive and Athena give their files no extension.
_DATA = re.compile(
    r"([^.]*|.*\.(csv|tsv|parquet|parq|pq|jsonl?|ndjson|arff|xlsx|gz|bz2|zst|zip))", re.I | re.S
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
log = logging.getLogger("windshift")


@dataclass(frozen=True)
class Location:
    name: str  # as messages give it
    path: str | None = None  # as a position gives it; None for a pipe
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    inode: int | None = None
    store: "FileSystem | None" = None  # None on disk
    in_folder: bool = False
    partition: dict[str, str | None] = field(default_factory=dict)

    def open(self) -> BinaryIO:
        if self.store:
            return self.store.open_input_file(self.name.partition("://")[2])
        return open(self.name, "rb", buffering=0)


def located(name: str, any_extension: bool) -> list[Location]:
    try:
        if is_object_store(name):
            return _in_store(name, any_extension)
        if not os.path.isdir(name) or name == "-":
            return [_on_disk(name)]
        from pyarrow.fs import LocalFileSystem

        found = _data_files(LocalFileSystem(), os.path.abspath(name), name, any_extension)
        return [_in_folder(_on_disk(os.path.join(name, below)), below) for below in found]
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"cannot read {shown(name)}: {without_secrets(cause, name)}") from None


def _on_disk(name: str) -> Location:
    if name == "-" or not stat.S_ISREG((status := os.stat(name)).st_mode):
        return Location(name)
    times = status.st_mtime_ns, status.st_ctime_ns
    return Location(name, os.path.abspath(name), status.st_size, *times, status.st_ino)


def _in_store(address: str, any_extension: bool) -> list[Location]:
    from pyarrow.fs import FileSystem, FileType

    # The key is kept from Arrow's parser, so that it needs no escaping.
    start, mark, settings = with_escaped_login(address).partition("?")
    bucket, _, key = start.partition("://")[2].partition("/")
    store, root = FileSystem.from_uri(f"s3://{bucket}{mark}{settings}")
    root, name = f"{root}/{key}".rstrip("/"), shown(address)

    def location(info: "FileInfo") -> Location:
        path, modified = f"s3://{info.path}", info.mtime_ns or 0
        return Location(path, path, info.size, modified, modified, store=store)

    if (info := store.get_file_info(root)).is_file:
        return [location(info)]
    require(info.type != FileType.NotFound, f"cannot read {name}: no such bucket, folder or file")
    found = _data_files(store, root, name, any_extension)
    return [_in_folder(location(info), below) for below, info in found.items()]


def _data_files(
    store: "FileSystem", root: str, name: str, any_extension: bool
) -> "dict[str, FileInfo]":
    """By their paths below the folder, in the order of those, with `day=2` before `day=10`."""
    from pyarrow.fs import FileSelector

    found, others = {}, []
    for info in store.get_file_info(FileSelector(root, recursive=True)):
        below = info.path[len(root) :].lstrip("/")
        if info.is_file and info.size and not is_hidden(below):
            if any_extension or _DATA.fullmatch(info.base_name):
                found[below] = info
            else:
                others.append(below)
    if others:
        some = listed(sorted(others)[:5]) + ", ..." * (len(others) > 5)
        log.warning("%s has files of other kinds, read only with --format: %s.", name, some)
    return {below: found[below] for below in sorted(found, key=_natural)}


def _natural(path: str) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), path), path


def _in_folder(location: Location, below: str) -> Location:
    pairs = (part.partition("=") for part in below.split("/")[:-1])
    partition = {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }
    return replace(location, in_folder=True, partition=partition)
