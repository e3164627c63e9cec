"""A caller's late labels, checked, encoded and handed to their keys."""

from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.box import Box
from windshift.errors import InputError, require
from windshift.events import Event
from windshift.monitor.components import Components
from windshift.monitor.intake import distinct_keys
from windshift.monitor.late_labels import ANY_KEY, UNSEEN_KEY, LateLabels
from windshift.streams.tables import as_column
from windshift.streams.times import column_seconds, time_seconds
from windshift.streams.tokens import id_token, id_tokens, identifier

_UNTIMED = "the late label for id {} has no time"


def take_labels(
    parts: Components, ids: pa.Array, y: pa.Array, times: pa.Array | None, keys: pa.Array | None
) -> list[Event]:
    lengths = {len(each) for each in (ids, y, times, keys) if each is not None}
    require(len(lengths) == 1, "ids, labels, times and keys differ in length")
    style = _time_style(parts, times is not None, keys is not None)
    due = None if times is None else column_seconds(times, style).copy()
    parts.infer_task(y, None)
    tokens, labels = id_tokens(ids, parts.id_index.holds), np.array(parts.targets.encode(y))
    if due is None:
        due = parts.id_index.next_untimed - 1 + np.cumsum(~np.isnan(labels))
    elif (untimed := np.isnan(due) & ~np.isnan(labels)).any():
        raise InputError(_UNTIMED.format(ids[untimed.argmax()]))
    numbers, key_tokens = np.full(len(ids), ANY_KEY), tokens
    if keys is not None:
        names, which = distinct_keys(keys)
        numbers = np.array([_key_number(parts, name) for name in names])[which]
        key_tokens = np.array([*map(id_token, names)])[which]
    late = LateLabels(tokens, labels, due, numbers, key_tokens, np.empty_like(tokens))
    parts.id_index.enter_labels(Box(late))
    return parts.router.take_labels(late, times is not None) if parts.router else []


def take_label(parts: Components, id: Any, y: Any, time: Any, key: Any) -> list[Event]:
    one, index, timed = parts.one_label, parts.id_index, time is not None
    style = _time_style(parts, timed, key is not None) if timed or key is not None else ""
    one.time[0] = due = time_seconds(time, style) if timed else index.next_untimed
    if not (parts.router and parts.router.newest) and parts.targets.task is None:
        parts.infer_task(as_column([y], "y"), None)
    one.label[0] = label = parts.targets.label(y)
    if due != due and label == label:
        raise InputError(_UNTIMED.format(id))
    one.id[0], one.number[0] = id_token(id, index.holds), ANY_KEY
    if key is not None:
        one.number[0], one.key_token[0] = _key_number(parts, key), id_token(key)
    index.enter_labels(one.box)
    return parts.router.take_label(one, timed) if parts.router else []


def _time_style(parts: Components, timed: bool, keyed: bool) -> str:
    """That of the rows, which must have times and keys if the labels do."""
    if not parts.router:
        return ""
    roles = parts.router.spec.roles
    require(roles.time or not timed, "labels have times, but rows do not")
    require(roles.key or not keyed, "labels have keys, but rows do not")
    return roles.time


def _key_number(parts: Components, key: Any) -> int:
    text = identifier(key)
    stream = parts.router.by_key.get(text) if parts.router else None
    return ANY_KEY if text is None else stream.number if stream else UNSEEN_KEY
