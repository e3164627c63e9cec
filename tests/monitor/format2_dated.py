"""Commit 53964bf wrote `format2_dated.state`, as `started()`: never make it again."""

import numpy as np

import windshift as ws

ROWS, SAVED_AT = np.arange(16_000), 8000
_rng = np.random.default_rng(3)
_TIMES, _KEYS = 1_700_000_000 + 150 * ROWS, ROWS % 2
# Key 0 has a daily cycle. Key 1's model fails in one region, from before the state was saved.
_LOAD = _rng.normal(size=len(ROWS)) + 2 * np.sin(_TIMES * 2 * np.pi / 86_400) * (_KEYS == 0)
_REGION, _PREDICTIONS = _rng.choice(list("pqrs"), len(ROWS)), _rng.integers(2, size=len(ROWS))
_FAILS = (_KEYS == 1) & (_REGION == "p") & (ROWS >= 5000)
_LABELS = _PREDICTIONS ^ (_rng.random(len(ROWS)) < np.where(_FAILS, 0.5, 0.15))


def feed(monitor, start, stop=None):
    rows = ROWS[start:stop]
    given = {"prediction": _PREDICTIONS[rows], "time": _TIMES[rows], "key": _KEYS[rows]}
    X = {"load": _LOAD[rows].round(1), "region": _REGION[rows]}
    return monitor.run(X, _LABELS[rows], **given).events


def started():
    monitor = ws.Monitor()
    feed(monitor, 0, SAVED_AT)
    return monitor
