"""Where a change began, and how sure one can be that two rates differ."""

import numpy as np

from windshift.core.arrays import Floats


def changed_rows(scores: Floats, before: float, guess: int) -> int:
    """How many of the last scores follow a change from a mean of `before`, given a rough guess.

    It is the stretch that lies furthest on the new side of halfway between the two means.
    """
    guess = min(max(guess, 1), len(scores))
    gaps = scores[::-1][: 2 * guess + 32] - before
    gaps[np.isnan(gaps)] = 0
    move = gaps[:guess].sum() / guess
    return int(((gaps - move / 2).cumsum() * move).argmax()) + 1 if move else guess


def standard_errors(rate: Floats | float, usual: Floats | float, count: Floats | float) -> Floats:
    """On the arcsine scale, where they do not depend on the rate."""
    return 2 * (np.arcsin(np.sqrt(rate)) - np.arcsin(np.sqrt(usual))) * np.sqrt(count)
