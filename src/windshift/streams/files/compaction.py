"""Finds the rows that were read from some folders' files in the files that replace them."""

import os
from collections import defaultdict
from dataclasses import replace

import numpy as np

from windshift.core.arrays import Flags
from windshift.errors import require
from windshift.streams.files.digests import WORD, Digest, FolderRows, powers
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.locations import Location
from windshift.streams.files.overlap import PROOF_ROWS, RecentRows, unlabelled
from windshift.streams.files.positions import Entry
from windshift.streams.files.progress import Progress
from windshift.streams.source import Columns

_PROOF_BITS = 40  # of surprise, for a stretch to be a copy of a file that it has not replaced

Partition = tuple[tuple[str, str | None], ...]


def find_compacted(progress: Progress, untouched: set[str]) -> None:
    """Flag the repeats in the files to be read. Their digests then stand for the old files'."""
    if not (folder_rows := progress.folder_rows):
        return
    folders, entries = defaultdict(list), progress.files.entries
    for file in progress.locations.values():
        if file.in_folder and file.path:
            folders[os.path.dirname(file.path)].append(file)
    partitions: dict[Partition, dict[int, Entry]] = defaultdict(dict)
    for slot, entry in enumerate(entries):
        if entry.get("digest") and not entry.get("compacted"):
            partitions[tuple(entry.get("partition", {}).items())][slot] = entry
    for files in folders.values():
        earlier = {
            slot: entry
            for partition, members in partitions.items()
            if all(files[0].partition.get(name, value) == value for name, value in partition)
            for slot, entry in members.items()
        }
        for slot in _flag_repeats(files, earlier, untouched, progress, folder_rows):
            entries[slot] = {**entries[slot], "compacted": True}


def _flag_repeats(
    files: list[Location],
    earlier: dict[int, Entry],
    untouched: set[str],
    progress: Progress,
    folder_rows: FolderRows,
) -> set[int]:
    """In one folder's files. Gives those of the `earlier` ones that they hold."""
    found: set[int] = set()
    if not earlier:
        return found
    rows = _NewRows(files, progress, folder_rows)
    paths = {slot: entry["path"] for slot, entry in earlier.items()}
    gone = {slot for slot, path in paths.items() if path not in untouched}
    folder = os.path.dirname(str(files[0].path))
    replaced = {slot for slot in gone if os.path.dirname(paths[slot]) == folder}
    # On the way from another partition, rows may lose or gain the columns that folders name.
    moved = {slot for slot, e in earlier.items() if e.get("partition") != files[0].partition}
    views = [rows.hashes, rows.stored] if moved and rows.has_partition else [rows.hashes]
    suspects = []
    for hashes in views:
        search = _Search(rows, hashes, progress.schema.columns, folder_rows.recent)
        for kind, slots in (("digest", earlier.keys()), ("stored", moved)):
            digests = {n: Digest(*earlier[n][kind]) for n in slots if kind in earlier[n]}
            suspects.append((search, search.suspects(digests), kind == "digest"))
    suspects.sort(key=lambda each: -len(each[1]))
    for search, digests, is_remembered in suspects:
        if digests := {slot: each for slot, each in digests.items() if slot not in found}:
            found |= search.find_stretches(digests, paths, replaced)
            others = {slot: each for slot, each in digests.items() if slot not in found}
            found |= search.find_reordered(others, gone, is_remembered)
    for path, span in rows.spans.items():
        if rows.repeats[span].any():
            folder_rows.add_repeats(path, rows.repeats[span])
    return found


class _NewRows:
    """The rows of a folder's new and changed files, end to end."""

    def __init__(self, files: list[Location], progress: Progress, folder_rows: FolderRows) -> None:
        columns, options = progress.schema.columns, replace(progress.options, set_aside=True)
        reading = Progress(columns, options, progress.schema.saved(), files, preview=True)
        parts: list[tuple[np.ndarray, ...]] = [
            (np.empty(0, np.uint64), np.empty(0, np.uint64), np.empty(0))
        ]
        count, self.name = 0, os.path.dirname(files[0].name)
        self.spans: dict[str, slice] = {}
        self.has_partition = bool(files[0].partition)
        for file in files:
            start = count
            for chunk in file_chunks(file.name, reading):
                hashes, times = folder_rows.hashed(chunk.rows)
                stored = folder_rows.stored_hashes(chunk.rows, times, reading.schema)
                parts.append((hashes, hashes if stored is None else stored, times))
                count += len(chunk.rows)
            self.spans[str(file.path)] = slice(start, count)
        self.hashes, self.stored, self.times = map(np.concatenate, zip(*parts, strict=True))
        self.repeats: Flags = np.zeros(count, bool)


class _Search:
    """Looks for earlier files among the new rows, and flags their rows as repeats."""

    def __init__(
        self, rows: _NewRows, hashes: np.ndarray, columns: Columns, recent: RecentRows
    ) -> None:
        self.name, self.spans, self.times = rows.name, rows.spans, rows.times
        self.hashes, self.repeats, self._recent = hashes, rows.repeats, recent
        self._is_timed = bool(columns.time)
        self._values, self._which, self._counts = np.unique(
            unlabelled(self.hashes), return_inverse=True, return_counts=True
        )
        # Whether a row that equals an earlier one is that row.
        are_varied = len(self._values) >= max(PROOF_ROWS, 0.99 * len(hashes))
        self._are_distinct = are_varied or bool(columns.time and columns.identity)

    def suspects(self, digests: dict[int, Digest]) -> dict[int, Digest]:
        """Those whose first rows are here."""
        first = np.array([row for each in digests.values() for row in each.first], np.uint64)
        here = set(first[np.isin(unlabelled(first), self._values)].tolist())
        return {slot: each for slot, each in digests.items() if here.issuperset(each.first)}

    def find_stretches(
        self, digests: dict[int, Digest], paths: dict[int, str], replaced: set[int]
    ) -> set[int]:
        """The files whose rows stand here together and in their order."""
        scale, found = powers(len(self.hashes)), set()
        sums = np.cumsum(np.append(np.uint64(0), self.hashes * scale))
        bits = np.cumsum(np.append(0, np.log2(len(self.hashes) / self._counts)[self._which]))
        order = np.argsort(self.hashes, kind="stable")
        ranked = self.hashes[order]
        # A file that has only grown claims its own start, and a long one goes before a short one.
        for slot in sorted(digests, key=lambda n: (paths[n] not in self.spans, -digests[n].rows)):
            rows, _, ordered, _, (first, *_) = digests[slot]
            low, high = (ranked.searchsorted(np.uint64(first), side) for side in ("left", "right"))
            starts = order[low:high][order[low:high] + rows < len(sums)]
            starts = starts[
                sums[starts + rows] - sums[starts] == np.uint64(ordered) * scale[starts]
            ]
            if slot not in replaced and not self._are_distinct:
                starts = starts[bits[starts + rows] - bits[starts] >= _PROOF_BITS]
            if (own := self.spans.get(paths[slot])) and own.start in starts:
                starts = np.append(own.start, starts)
            for start in starts.tolist():
                if not self.repeats[start : start + rows].any():
                    self.repeats[start : start + rows] = True
                    found.add(slot)
                    break
        return found

    def find_reordered(
        self, digests: dict[int, Digest], gone: set[int], is_remembered: bool
    ) -> set[int]:
        """The files whose rows are here in another order, or edited."""
        digests = {n: each for n, each in digests.items() if n in gone or self._are_distinct}
        if not digests:
            return set()
        count = sum(each.rows for each in digests.values())
        total = sum(each.total for each in digests.values()) % WORD
        free = ~self.repeats
        early = free & (self.times <= max(each.latest for each in digests.values()))
        for chosen in (free, early):
            if (chosen.sum(), int(self.hashes[chosen].sum())) == (count, total):
                self.repeats |= chosen
                return set(digests)
        if gone.isdisjoint(digests) or not (self._are_distinct or self._is_timed):
            return set()
        first = np.array([each.first[0] for each in digests.values()], np.uint64)
        require(
            is_remembered and (self._is_timed or self._recent.holds(first).all()),
            f"{self.name} has rows that were read before mixed with new ones, and with no --time "
            "and --id they cannot be told apart; move its new files away, or start again with "
            "a new --state",
        )
        forgotten = early & (self.times <= self._recent.forgotten_until)
        self.repeats[free] = self._recent.holds(self.hashes[free]) | forgotten[free]
        return set(digests)
