"""Finds the rows that were read from some folders' files in the files that replace them."""

import math
import os
from collections import defaultdict
from dataclasses import replace
from functools import reduce

import numpy as np

from windshift.core.arrays import Flags, Ints
from windshift.errors import InputError
from windshift.overview import counted
from windshift.streams.files.digests import Digest, FolderRows, powers
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.locations import Location
from windshift.streams.files.overlap import RecentRows, are_varied, unlabelled
from windshift.streams.files.positions import CHANCE_BITS, Entry
from windshift.streams.files.progress import Progress, log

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
    paths = {slot: e["path"] for members in partitions.values() for slot, e in members.items()}
    gone = {slot for slot, path in paths.items() if path not in untouched}
    # Those that went before an earlier run's new files came were not replaced by these.
    replaced = {slot for slot in gone if not entries[slot].get("deleted")}
    searched = []
    for files in folders.values():
        earlier = {
            slot: entry
            for partition, members in partitions.items()
            if all(files[0].partition.get(name, value) == value for name, value in partition)
            for slot, entry in members.items()
        }
        if earlier:
            rows = _NewRows(files, progress, folder_rows)
            held = _flag_repeats(rows, earlier, gone, replaced, folder_rows.recent)
            searched.append((rows, held, replaced.intersection(earlier)))
    found = {slot for _, held, _ in searched for slot in held}
    for rows, held, lost in searched:
        for path, span in rows.spans.items():
            if rows.repeats[span].any():
                folder_rows.add_repeats(path, rows.repeats[span])
        if rows.files_with_new_rows():
            lost -= found
            if not rows.is_timed:  # else `TimeOrder` says what is in doubt
                digests = {slot: Digest(*entries[slot]["digest"]) for slot in held | lost}
                deleted = [digests[slot] for slot in lost if not os.path.exists(paths[slot])]
                rows.say_doubts([digests[slot] for slot in held], deleted)
            for slot in lost:
                entries[slot] = {**entries[slot], "deleted": True}
    for slot in found:
        entries[slot] = {**entries[slot], "compacted": True}


def _flag_repeats(
    rows: "_NewRows",
    earlier: dict[int, Entry],
    gone: set[int],
    replaced: set[int],
    recent: RecentRows,
) -> set[int]:
    """In one folder's files. Gives those of the `earlier` ones that they hold."""
    found: set[int] = set()
    paths = {slot: entry["path"] for slot, entry in earlier.items()}
    # On the way from another partition, rows may lose or gain the columns that folders name.
    moved = {slot for slot, e in earlier.items() if e.get("partition") != rows.partition}
    suspects = []
    for hashes in [rows.hashes, rows.stored] if moved and rows.partition else [rows.hashes]:
        search = _Search(rows, hashes, gone, replaced)
        for kind, slots in (("digest", earlier.keys()), ("stored", moved)):
            digests = {n: Digest(*earlier[n][kind]) for n in sorted(slots) if kind in earlier[n]}
            suspects.append((search, search.suspects(digests), kind == "digest"))
    suspects.sort(key=lambda each: -len(each[1]))
    for search, digests, is_remembered in suspects:
        found |= search.find_stretches(_without(digests, found), paths)
        found |= search.find_together(_without(digests, found))
        found |= search.find_rows(_without(digests, found), recent if is_remembered else None)
    return found


def _without(digests: dict[int, Digest], slots: set[int]) -> dict[int, Digest]:
    return {slot: each for slot, each in digests.items() if slot not in slots}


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
        self.partition, self.is_timed = files[0].partition, bool(columns.time)
        self.has_ids = bool(columns.time and columns.identity)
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
        self.were_matched_singly = False

    def files_with_new_rows(self) -> int:
        return sum(not self.repeats[span].all() for span in self.spans.values())

    def say_doubts(self, held: list[Digest], deleted: list[Digest]) -> None:
        """Rows that were edited, or that are all alike, may be here though they were not found."""
        missing = sum(each.rows for each in (*held, *deleted)) - int(self.repeats.sum())
        new, first = int((~self.repeats).sum()), [row for each in deleted for row in each.first]
        are_fewer = len(deleted) > self.files_with_new_rows()
        could_be_here = are_fewer or np.isin(np.array(first, np.uint64), self.hashes).any()
        if missing > 0 and (self.were_matched_singly or (new >= missing and could_be_here)):
            log.warning(
                "Files that were read are gone, and %s of theirs cannot be found in %s. Any that "
                "were compacted into it, edited or reordered, count twice: give --time and --id.",
                counted(missing, "row"),
                self.name,
            )


class _Search:
    """Looks for earlier files among the new rows, and flags their rows as repeats.

    Each way of looking gives the files that it found.
    """

    def __init__(
        self, rows: _NewRows, hashes: np.ndarray, gone: set[int], replaced: set[int]
    ) -> None:
        self.rows, self.hashes, self.repeats = rows, hashes, rows.repeats
        self._gone, self._replaced = gone, replaced
        self._values, self._which, self._counts = np.unique(
            unlabelled(hashes), return_inverse=True, return_counts=True
        )
        self._are_distinct = rows.has_ids or are_varied(len(self._values), len(hashes))

    def suspects(self, digests: dict[int, Digest]) -> dict[int, Digest]:
        """Those with half of their first rows here, as some may have been edited."""
        first = np.array([row for each in digests.values() for row in each.first], np.uint64)
        here = set(first[np.isin(unlabelled(first), self._values)].tolist())
        return {
            slot: each
            for slot, each in digests.items()
            if 2 * sum(row in here for row in each.first) >= len(each.first)
        }

    def find_stretches(self, digests: dict[int, Digest], paths: dict[int, str]) -> set[int]:
        """Each file's rows together and in their order, where that is not by chance."""
        stretches, spans, found = _Stretches(self.hashes), self.rows.spans, set()
        bits = np.cumsum(np.append(0, np.log2(len(self.hashes) / self._counts)[self._which]))
        chance = CHANCE_BITS + math.log2(len(digests) * len(self.hashes) or 1)
        likely = 0 if self.rows.is_timed else chance
        # A file that has only grown claims its own start, and a long one goes before a short one.
        for slot in sorted(digests, key=lambda n: (paths[n] not in spans, -digests[n].rows)):
            starts, rows = stretches.starts(digests[slot]), digests[slot].rows
            needed = 0 if self._are_distinct else likely if slot in self._replaced else _PROOF_BITS
            proven = starts[bits[starts + rows] - bits[starts] >= needed].tolist()
            if (own := spans.get(paths[slot])) and own.start in starts:
                proven.insert(0, own.start)
            for start in proven:
                if not self.repeats[start : start + rows].any():
                    self.repeats[start : start + rows] = True
                    found.add(slot)
                    break
        return found

    def find_together(self, digests: dict[int, Digest]) -> set[int]:
        """All the files' rows: in any order with no others, or in their order before others."""
        if not self._are_distinct:
            digests = {slot: each for slot, each in digests.items() if slot in self._replaced}
            # Rows that are all alike match by chance, unless many files have become few.
            if not self.rows.is_timed and len(digests) <= self.rows.files_with_new_rows():
                return set()
        whole, free = reduce(Digest.joined, digests.values(), Digest()), ~self.repeats
        early, hashes = free & (self.rows.times <= whole.latest), self.hashes
        for chosen in (free, early):
            if (chosen.sum(), int(hashes[chosen].sum())) == (whole.rows, whole.total):
                self.repeats |= chosen
                return set(digests)
        first = np.flatnonzero(free)[: whole.rows]
        if Digest().extended(hashes[first], np.empty(0)).ordered != whole.ordered:
            return set()
        self.repeats[first] = True
        return set(digests)

    def find_rows(self, digests: dict[int, Digest], recent: RecentRows | None) -> set[int]:
        """Row by row, as the files' rows were mixed with new ones, or some were edited."""
        digests = {n: each for n, each in digests.items() if n in self._gone or self._are_distinct}
        if self._gone.isdisjoint(digests) or not (self._are_distinct or self.rows.is_timed):
            return set()
        first = np.array([each.first[0] for each in digests.values()], np.uint64)
        if not (recent and (self.rows.is_timed or recent.holds(first).all())):
            raise InputError(
                f"{self.rows.name} has rows that were read before mixed with new ones, and with no "
                "--time and --id they cannot be told apart; move its new files away, or start "
                "again with a new --state"
            )
        free, latest = ~self.repeats, max(each.latest for each in digests.values())
        forgotten = self.rows.times[free] <= min(latest, recent.forgotten_until)
        self.repeats[free] = recent.holds(self.hashes[free]) | forgotten
        self.rows.were_matched_singly = True
        return set(digests)


class _Stretches:
    """Where a file's rows stand together and in their order."""

    def __init__(self, hashes: np.ndarray) -> None:
        self._scale, self._order = powers(len(hashes)), np.argsort(hashes, kind="stable")
        self._sums = np.cumsum(np.append(np.uint64(0), hashes * self._scale))
        self._ranked = hashes[self._order]

    def starts(self, digest: Digest) -> Ints:
        first, rows, sums = np.uint64(digest.first[0]), digest.rows, self._sums
        low, high = (self._ranked.searchsorted(first, side) for side in ("left", "right"))
        starts = self._order[low:high][self._order[low:high] + rows < len(sums)]
        wanted = np.uint64(digest.ordered) * self._scale[starts]
        return starts[sums[starts + rows] - sums[starts] == wanted]
