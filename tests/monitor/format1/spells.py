"""Release 0.1.0 wrote `spells.state`, as `started()`: never make it again."""

import numpy as np

import windshift as ws

ROWS, SAVED_AT = np.arange(16_000), 12_000
_rng = np.random.default_rng(0)
_KEYS, _SIZES = ROWS % 2, _rng.random(len(ROWS))
# Key 0's category comes in spells. Key 1's labels turn to noise before the state is saved.
_SHIFTS = np.where((_KEYS == 0) & (ROWS // 200 % 2 == 0), "night", "day")
_LABELS = (_SIZES > 0.5) ^ (_rng.random(len(ROWS)) < np.where(_KEYS * ROWS > 8000, 0.4, 0.05))


def feed(monitor, start, stop=None):
    rows = ROWS[start:stop]
    X = {"size": _SIZES[rows].round(1), "shift": _SHIFTS[rows]}
    return monitor.run(X, _LABELS[rows], key=_KEYS[rows]).events


def started():
    monitor = ws.Monitor(learner="naive-bayes")
    feed(monitor, 0, SAVED_AT)
    return monitor
