"""Which keys and events matter most, since a page cannot hold them all."""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from windshift.events import Event
from windshift.overview import KeyOverview, Overview

DOUBT = 20  # correct labels added in ranking, so that one error in one label is not the worst rate


class Card(NamedTuple):
    number: int  # counted from 1 over the whole run
    event: Event


def tone(event: Event) -> str:
    return "better" if event.direction == "better" else event.kind


@dataclass
class Standing:
    """How one key is doing."""

    counts: KeyOverview
    cards: list[Card]  # oldest first

    @property
    def tone(self) -> str:
        return {"degraded": "concept", "unknown": "calm", "ok": "better"}[self.counts.status.status]

    @cached_property
    def last_concept(self) -> Card | None:
        return next((card for card in reversed(self.cards) if card.event.kind == "concept"), None)

    @property
    def lead(self) -> Card | None:
        """A concept drift that no recovery has followed, or else the latest event."""
        if self.last_concept and tone(self.last_concept.event) == "concept":
            return self.last_concept
        return self.cards[-1] if self.cards else None

    @property
    def since(self) -> int:
        """The row that starts the first whole bin after the last concept drift or recovery."""
        onset = self.last_concept.event.onset if self.last_concept else 0
        return onset + -onset % self.counts.bin_rows

    @property
    def error_rate(self) -> float | None:
        return self._error_rate(0)

    @property
    def severity(self) -> tuple[float, ...]:
        counts = self.counts
        rate = self._error_rate(min(self.since, counts.rows - 1), DOUBT) or 0.0
        events = counts.concept_events + counts.input_events
        return *counts.severity, events > 0, rate, events

    def _error_rate(self, row: int, doubt: int = 0) -> float | None:
        first = row // self.counts.bin_rows
        scored = int(self.counts.scored[first:].sum())
        return int(self.counts.errors[first:].sum()) / (scored + doubt) if scored else None


@dataclass(frozen=True)
class Ranking:
    keys: list[Standing]  # worst first
    fired: int  # the events of all keys, kept or not

    def cards(self, most: int) -> list[Card]:
        """Keys take turns, so that a noisy one leaves room for the rest. Newest first in each."""
        turns = sorted(
            (-1 if card is key.lead else age, place, -card.number, card)
            for place, key in enumerate(self.keys)
            for age, card in enumerate(reversed(key.cards))
        )
        return [turn[-1] for turn in sorted(turns[:most], key=lambda turn: turn[1:3])]


def rank(overview: Overview, most: int) -> Ranking:
    """The `most` worst keys."""
    fired = sum(key.concept_events + key.input_events + key.recoveries for key in overview.keys)
    cards: dict[Any, list[Card]] = defaultdict(list)
    for number, event in enumerate(overview.events, max(fired - len(overview.events), 0) + 1):
        cards[event.key].append(Card(number, event))
    standings = (Standing(key, cards.get(key.key, [])) for key in overview.keys)
    return Ranking(heapq.nlargest(most, standings, key=lambda standing: standing.severity), fired)
