"""Finds the rows that were read from a partition's files in the files that replace them."""

import os
from collections import defaultdict
from dataclasses import replace

import numpy as np

from windshift.core.arrays import Flags, Floats
from windshift.errors import require
from windshift.streams.files.digests import WORD, Digest, FolderRows, powers
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.locations import Location
from windshift.streams.files.overlap import PROOF_ROWS, unlabelled
from windshift.streams.files.progress import Progress

_PROOF_BITS = 40  # of surprise, for a stretch to be a copy of a file that is still there


def find_compacted(progress: Progress, untouched: set[str]) -> None:
    """Flag the repeats in the files to be read. Their digests then stand for the old files'."""
    if not (folder_rows := progress.folder_rows):
        return
    partitions, earlier = defaultdict(list), defaultdict(list)
    for file in progress.locations.values():
        if file.in_folder and file.path:
            partitions[os.path.dirname(file.path)].append(file)
    entries = progress.files.entries
    for slot, entry in enumerate(entries):
        if entry.get("digest") and not entry.get("compacted"):
            earlier[os.path.dirname(entry["path"])].append(slot)
    for folder, files in partitions.items():
        if not earlier[folder]:
            continue
        rows = _NewRows(files, progress, folder_rows)
        digests = {slot: Digest(*entries[slot]["digest"]) for slot in earlier[folder]}
        digests = rows.suspects(digests)
        if not digests:
            continue
        paths = {slot: entries[slot]["path"] for slot in digests}
        gone = {slot for slot, path in paths.items() if path not in untouched}
        found = rows.find_stretches(digests, paths, gone)
        others = {slot: each for slot, each in digests.items() if slot not in found}
        found |= rows.find_reordered(others, gone, os.path.dirname(files[0].name))
        for slot in found:
            entries[slot] = {**entries[slot], "compacted": True}
        for path, span in rows.spans.items():
            if rows.repeats[span].any():
                folder_rows.add_repeats(path, rows.repeats[span])


class _NewRows:
    """The hashes of the rows of a partition's new and changed files, end to end."""

    def __init__(self, files: list[Location], progress: Progress, folder_rows: FolderRows) -> None:
        columns, self._recent = progress.schema.columns, folder_rows.recent
        options = replace(progress.options, set_aside=True)
        reading = Progress(columns, options, progress.schema.saved(), files, preview=True)
        parts: list[tuple[np.ndarray, Floats]] = [(np.empty(0, np.uint64), np.empty(0))]
        count = 0
        self.spans: dict[str, slice] = {}
        for file in files:
            start = count
            for chunk in file_chunks(file.name, reading):
                parts.append(folder_rows.hashed(chunk.rows))
                count += len(chunk.rows)
            self.spans[str(file.path)] = slice(start, count)
        self.hashes = np.concatenate([hashes for hashes, _ in parts])
        self.times: Floats = np.concatenate([times for _, times in parts])
        self.repeats: Flags = np.zeros(count, bool)
        self._is_timed = bool(columns.time)
        self._values, self._which, self._counts = np.unique(
            unlabelled(self.hashes), return_inverse=True, return_counts=True
        )
        # Whether a row that equals an earlier one is that row.
        self._are_distinct = bool(columns.time and columns.identity) or len(self._values) >= max(
            PROOF_ROWS, 0.99 * count
        )

    def suspects(self, digests: dict[int, Digest]) -> dict[int, Digest]:
        """Those whose first rows are here."""
        first = np.array([row for each in digests.values() for row in each.first], np.uint64)
        here = set(first[np.isin(unlabelled(first), self._values)].tolist())
        return {slot: each for slot, each in digests.items() if here.issuperset(each.first)}

    def find_stretches(
        self, digests: dict[int, Digest], paths: dict[int, str], gone: set[int]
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
            if slot not in gone and not self._are_distinct:
                starts = starts[bits[starts + rows] - bits[starts] >= _PROOF_BITS]
            if (own := self.spans.get(paths[slot])) and own.start in starts:
                starts = np.append(own.start, starts)
            for start in starts.tolist():
                if not self.repeats[start : start + rows].any():
                    self.repeats[start : start + rows] = True
                    found.add(slot)
                    break
        return found

    def find_reordered(self, digests: dict[int, Digest], gone: set[int], name: str) -> set[int]:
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
            self._is_timed or self._recent.holds(first).all(),
            f"{name} has rows that were read long ago mixed with new ones, and with no --time "
            "they cannot be told apart; move its new files away, or start again with a new --state",
        )
        forgotten = early & (self.times <= self._recent.forgotten_until)
        self.repeats[free] = self._recent.holds(self.hashes[free]) | forgotten[free]
        return set(digests)
