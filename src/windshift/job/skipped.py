"""Whether so many rows were skipped as malformed that nothing can be vouched for."""

from dataclasses import replace
from typing import Any

from windshift.overview import Overview
from windshift.status import Status

_LONG_STRETCH = 1000  # by which the skipped rows outnumber the others at the end of a long run


class SkippedRows:
    """Counts in `bookmark` for each source, over the latest run that read anything from it."""

    def __init__(self, bookmark: dict[str, Any]) -> None:
        self._counts: dict[str, list[int]] = bookmark.setdefault("skipped", {})
        self._begun: set[str] = set()

    def count(self, source: str, kept: int, skipped: int) -> None:
        if kept or skipped:
            before = self._counts[source] if source in self._begun else [0, 0, 0]
            excess = max(0, before[2] + skipped - kept)
            self._counts[source] = [before[0] + kept, before[1] + skipped, excess]
            self._begun.add(source)

    @property
    def failure(self) -> str | None:
        for source, (kept, skipped, excess) in self._counts.items():
            if skipped > kept or excess >= _LONG_STRETCH:
                which = source if skipped > kept else f"latest {source}"
                return (
                    f"Most of the {which} were malformed and not watched: "
                    f"{skipped:,} of {kept + skipped:,} were skipped."
                )
        return None

    def qualified(self, overview: Overview) -> Overview:
        """After a failure, no key is ok."""
        if not self.failure:
            return overview
        unknown = Status("unknown", self.failure)
        keys = [replace(k, status=unknown) if k.status.status == "ok" else k for k in overview.keys]
        return replace(overview, keys=keys, notes=[self.failure, *overview.notes])
