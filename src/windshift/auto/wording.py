"""Figures as they stand in a sentence."""

import math
from collections.abc import Sequence
from itertools import pairwise

MOST_NAMED = 3


def numbers(*values: float) -> list[str]:
    """With two digits at least, and enough to tell them apart."""
    values = tuple(map(float, values))
    gaps = (high - low for low, high in pairwise(sorted(set(values))))
    gap = min(gaps, default=abs(values[0])) or 1.0
    sizes = [min(gap, max(abs(value), gap / 1000)) if value else gap for value in values]
    places = [max(1 - math.floor(math.log10(size)), 0) for size in sizes]
    if max(places) > 9 or max(map(abs, values)) > 1e15:
        digits = next((n for n in range(3, 17) if len({f"{v:.{n}g}" for v in values}) > 1), 3)
        return [f"{value:.{digits}g}" for value in values]
    grouping = "," if max(map(abs, values)) >= 10_000 else ""
    shown = [f"{round(v, n) + 0.0:{grouping}.{n}f}" for v, n in zip(values, places, strict=True)]
    return [text.rstrip("0").rstrip(".") if "." in text else text for text in shown]


def percentages(*shares: float) -> list[str]:
    """Whole points, unless that would hide a difference or turn a rare thing into none."""
    for digits in range(6):
        shown = [f"{share:.{digits}%}" for share in shares]
        hidden = any(0 < min(share, 1 - share) < 10.0 ** -(digits + 2) for share in shares)
        if len(set(shown)) == len(set(shares)) and not hidden:
            break
    return shown


def moved(before: float, after: float, are_shares: bool = True) -> str:
    first, second = (percentages if are_shares else numbers)(before, after)
    return f"{'rose' if after > before else 'fell'} from {first} to {second}"


def listed(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
