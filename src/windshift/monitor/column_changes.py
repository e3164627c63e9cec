"""What is said when feature columns come or go."""

from windshift.events import Finding
from windshift.streams.features import ColumnChange

_NAMED = 5


def finding_of(change: ColumnChange, row: int) -> Finding:
    clauses = [
        f"{_listed(names)} {'was' if len(names) == 1 else 'were'} {verb}"
        for names, verb in ((change.added, "added"), (change.dropped, "dropped"))
        if names
    ]
    return Finding(
        kind="input",
        onset=row,
        summary=f"The columns changed at row {row:,}: {', and '.join(clauses)}.",
        measure="columns",
        before=None,
        after=None,
        direction="changed",
        features=[*change.added, *change.dropped],
    )


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(map(repr, names[:_NAMED])) + f" and {more:,} more" * (more > 0)
