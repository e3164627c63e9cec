"""Which keys and events matter most, since a page cannot hold them all."""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from windshift.events import Event
from windshift.overview import KeyOverview, Overview
from windshift.report.wording import tone
from windshift.status import FEWEST_LABELS

RECENT_LABELS = 300


class Card(NamedTuple):
    number: int  # counted from 1 within its key
    event: Event


@dataclass(frozen=True)
class Incident:
    cards: list[Card]  # oldest first
    is_open: bool  # the key's status rests on it

    @property
    def tone(self) -> str:
        """Once labels confirm an expected fall, it is a concept drift."""
        tones = [tone(card.event) for card in self.cards]
        return "concept" if "concept" in tones else tones[0]

    @property
    def has_ended(self) -> bool:
        return not self.is_open and self.cards[-1].event.direction == "better"


@dataclass
class RankedKey:
    """One key, with its events."""

    counts: KeyOverview
    cards: list[Card]  # oldest first

    @cached_property
    def incidents(self) -> list[Incident]:
        """The open one, then the latest first."""
        groups = defaultdict(list)
        for card in self.cards:
            groups[card.event.incident or card.number].append(card)
        found = [Incident(cards, at == self.counts.status.incident) for at, cards in groups.items()]
        return sorted(found, key=lambda each: (not each.is_open, -each.cards[-1].number))


def rank(overview: Overview, most: int) -> list[RankedKey]:
    """The worst keys, worst first. One with no event never displaces one that drifted."""
    events: dict[Any, list[Event]] = defaultdict(list)
    for event in overview.events:
        events[event.key].append(event)
    chosen = heapq.nlargest(
        most,
        overview.keys,
        lambda key: (key.status.status == "degraded", key.events > 0, _order(key)),
    )
    ranked = []
    for key in sorted(chosen, key=_order, reverse=True):
        kept = events[key.key]
        numbered = enumerate(kept, max(key.events - len(kept), 0) + 1)
        ranked.append(RankedKey(key, [Card(*each) for each in numbered]))
    return ranked


def with_cards(keys: list[RankedKey], most: int) -> list[set[int]]:
    """For each key, the events that get a card. Keys take turns, so a noisy one leaves room."""
    turns = sorted(
        (turn, place, card.number)
        for place, key in enumerate(keys)
        for turn, card in enumerate(card for each in key.incidents for card in each.cards[::-1])
    )
    numbers: list[set[int]] = [set() for _ in keys]
    for _, place, number in turns[:most]:
        numbers[place].add(number)
    return numbers


def recent_loss(key: KeyOverview) -> float | None:
    """The error rate, or a regressor's mean absolute error, in the bins of the latest labels."""
    labels = key.scored.sum()
    if labels < FEWEST_LABELS:
        return None
    first = key.scored.cumsum().searchsorted(labels - RECENT_LABELS, "right")
    return float(losses(key)[first:].sum() / key.scored[first:].sum())


def losses(key: KeyOverview) -> np.ndarray:
    return key.errors if key.absolute_errors is None else key.absolute_errors


def _order(key: KeyOverview) -> tuple[float, ...]:
    return *key.severity, recent_loss(key) or 0.0, key.events
