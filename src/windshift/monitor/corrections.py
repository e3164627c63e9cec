"""Bounds, over all keys together, the labelled rows that are held in case their labels change."""

import numpy as np

from windshift.monitor.growth import PENDING
from windshift.monitor.pending import Pending, new_pending
from windshift.monitor.router import Router


def limit_corrections(router: Router, most: int) -> None:
    """Keep the latest `most` by time, once there are twice as many."""
    index, keys = router.id_index, len(router.streams)
    if index.counters.rows < 2 * most:
        return
    holding = [(each, pending) for each in router.streams if (pending := each.waiting(PENDING))]
    if sum(_labelled(pending) for _, pending in holding) < 2 * most:
        return
    held = [pending.held() for _, pending in holding]
    stays = np.concatenate([rows["place"] >= 0 for rows, _ in held])  # those that wait
    times = np.concatenate([rows["time"] for rows, _ in held])
    stays[np.argpartition(np.where(stays | np.isnan(times), -np.inf, times), -most)[-most:]] = True
    kept, start = [], 0
    for (stream, _), (rows, raw) in zip(holding, held, strict=True):
        rows = rows.compress(stays[start : (start := start + len(rows))])
        stream.set_waiting(PENDING, new_pending(rows, raw))
        kept.append(rows["row"] * keys + stream.number)
    ids = index.held_rows()
    index.hold(ids.compress(np.isin(ids["row"] * keys + ids["key"], np.concatenate(kept))), None)


def _labelled(pending: Pending) -> int:
    _, size, free = pending.counts.item()
    return size - (len(pending.raw) - free)
