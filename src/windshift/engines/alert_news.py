"""What a channel has yet to be told, kept short however many events there were, and its wording."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from windshift.events import Event
from windshift.overview import counted

_LINES = 10
_KEYS_NAMED = 20
_KEY_LENGTH = 80
# By urgency: each stage's words in a line, and in the count of keys.
_STAGES = {
    "worsened": ("Incident worsened", "a worsening incident"),
    "opened": ("Incident opened", "a new incident"),
    "input": ("Inputs changed", "changed inputs"),
    "closed": ("Incident closed", "a recovery"),
}


class Item(NamedTuple):
    """The latest on one key's incident, or on one of its columns."""

    key: str | None
    column: str | None  # of an input event
    stage: str
    when: str
    summary: str
    opened: str | None = None  # when, if that is news too
    previous: str | None = None  # the summary that this one has replaced, if that is news too
    earlier: int = 0  # incidents that this one has replaced


News = dict[str, Item]
OpenIncidents = dict[str, str | None]  # by the repr of a key


def from_events(events: list[Event], open_incidents: OpenIncidents) -> Iterator[Item]:
    """A partial recovery asks nothing of anyone, and is left out."""
    for event in events:
        key, column = repr(event.key), None
        if event.kind == "input":
            stage, column = "input", next(iter(event.features), "")
        elif event.direction != "better":
            stage = "worsened" if open_incidents.get(key, "") == event.incident else "opened"
            open_incidents[key] = event.incident
        elif event.status != "degraded":
            stage = "closed"
            open_incidents.pop(key, None)
        else:
            continue
        when = _when(event.row, event.time)
        yield Item(event.key, column, stage, when, event.summary)


def from_statuses(
    records: Iterable[dict[str, Any]], open_incidents: OpenIncidents
) -> Iterator[Item]:
    """What no event has said: a detector, for one, has no event for a recovery."""
    for each in records:
        key, when = repr(each["key"]), _when(each["rows"] - 1, None)
        if each["status"] == "ok" and key in open_incidents:
            del open_incidents[key]
            yield Item(each["key"], None, "closed", when, each["summary"])
        elif each["status"] == "degraded" and key not in open_incidents:
            open_incidents[key] = each["incident"]
            when = when if each["since"] is None else _when(each["since"], each["since_time"])
            yield Item(each["key"], None, "opened", when, each["summary"])


def add(news: News, item: Item) -> None:
    topic = repr([item.key, item.column])
    if before := news.get(topic):
        was_open = before.stage in ("opened", "worsened")
        if was_open and item.stage != "opened":
            opened = before.when if before.stage == "opened" else before.opened
            item = item._replace(opened=opened, earlier=before.earlier)
        else:
            item = item._replace(earlier=before.earlier + 1)
        if was_open and item.stage != "worsened":
            item = item._replace(previous=before.summary)
    news[topic] = item


def message(news: News, room: int) -> str:
    """The most urgent items that fit in `room` characters, and a count of the rest."""
    items = sorted(news.values(), key=lambda item: list(_STAGES).index(item.stage))
    for count in range(min(len(items), _LINES), 0, -1):
        lines = [_tally(items), *map(_line, items[:count]), _rest(items[count:])]
        if len(text := "\n".join(map(inert, filter(None, lines)))) <= room:
            break
    return text[:room]


def inert(text: str) -> str:
    """On one line, with a zero-width space in all that could be a mention, a tag or a link."""
    text = "".join(each if each.isprintable() else " " for each in text)
    return re.sub(r"(?<=[@<\]])(?=\S)", "\u200b", text)


def _when(row: int, time: str | float | None) -> str:
    return f"row {row:,}" if time is None else f"{time} (row {row:,})"


def _line(item: Item) -> str:
    line = _STAGES[item.stage][0]
    if item.opened:
        line = f"Incident opened at {item.opened} and {item.stage}"
    line += f" at {item.when}"
    if item.key is not None:
        line += f" for key {item.key[:_KEY_LENGTH]}"
    line += f". {item.summary}"
    if item.previous:
        line += f" Before that: {item.previous}"
    if item.earlier:
        line += f" It follows {item.earlier:,} more since the last alert."
    return line


def _tally(items: list[Item]) -> str:
    pairs = dict.fromkeys((item.stage, item.key) for item in items)
    if len({key for _, key in pairs}) == 1:
        return ""
    keys = Counter(stage for stage, _ in pairs)
    return ", ".join(f"{counted(n, 'key')} with {_STAGES[s][1]}" for s, n in keys.items()) + "."


def _rest(items: list[Item]) -> str:
    keys = [*dict.fromkeys(item.key[:_KEY_LENGTH] for item in items if item.key)]
    named = ", ".join(keys[:_KEYS_NAMED]) + ", ..." * (len(keys) > _KEYS_NAMED)
    return f"And {len(items):,} more{named and f', for {named}'}." if items else ""
