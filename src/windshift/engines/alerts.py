"""Sends a job's incidents through Apprise. docs/sql-and-alerts.md states the promises."""

import hashlib
import logging
import math
import re
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from windshift.engines import alert_news
from windshift.engines.alert_news import Item, News, OpenIncidents
from windshift.errors import require
from windshift.events import Event
from windshift.extras import needed
from windshift.job.watch import Job
from windshift.overview import counted

apprise = needed("apprise", "notify")
log = logging.getLogger("windshift")

_GATHER_SECONDS = 5.0  # for other keys to join an incident; doubled while messages follow closely
_LONGEST_WAIT = 300.0
_REVIEW_SECONDS = 60  # between looks at every key's status
_SEND_SECONDS = 30
_BACKLOG = 10_000  # unread messages, beyond which a topic is being replayed


class _Channel:
    def __init__(self, address: str, number: int, title: str) -> None:
        service = apprise.Apprise.instantiate(address)
        require(service is not None, f"--notify number {number} is not an address of Apprise's")
        self.name = f"--notify number {number} ({service.service_name})"
        self.id = hashlib.sha256(service.url(privacy=True).encode()).hexdigest()[:16]
        self.news: News = {}
        self.sent, self.failure = 0, ""
        self._service, self._title = service, title
        self._thread = ThreadPoolExecutor(1)
        self._sending: tuple[News, Future[str]] | None = None
        self._wait, self._waiting_since, self._tried_at = 0.0, math.inf, -math.inf

    def is_due(self, is_behind: bool) -> bool:
        if self._sending or not self.news:
            return False
        now = time.monotonic()
        if self._waiting_since == math.inf:
            follows = now - self._tried_at < max(self._wait, _GATHER_SECONDS)
            self._wait = min(2 * self._wait, _LONGEST_WAIT) if follows else _GATHER_SECONDS
            self._waiting_since = now
        return now - self._waiting_since >= (_LONGEST_WAIT if is_behind else self._wait)

    def send(self, any_open: bool) -> None:
        """In another thread. A pager takes `success` for the end of all trouble."""
        stages = {item.stage for item in self.news.values()}
        level = "failure" if any_open else "warning" if "input" in stages else "success"
        body = alert_news.message(self.news, self._service.body_maxlen - len(self._title) - 2)
        self._sending = dict(self.news), self._thread.submit(self._deliver, body, level)

    def collect(self, wait: bool) -> bool:
        """Whether a message has been delivered since the last call."""
        if not self._sending or not (wait or self._sending[1].done()):
            return False
        (news, outcome), self._sending = self._sending, None
        self.failure = outcome.result()
        self._tried_at, self._waiting_since = time.monotonic(), math.inf
        if self.failure:
            if not wait:
                log.warning("An alert to %s failed: %s. Retrying.", self.name, self.failure)
            return False
        for topic, item in news.items():
            if self.news[topic] is item:
                del self.news[topic]
        self.sent += 1
        return True

    def _deliver(self, body: str, level: str) -> str:
        """Why it failed, if it did. Apprise's own words may quote the address, so are not used."""
        result = apprise.Apprise(self._service).notify(
            body, self._title, level, body_format="text", timeout=_SEND_SECONDS
        )
        said = " ".join(entry.message for entry in result.logs())
        status = re.search(r"error=(\d{3})\b", said)
        return "" if result else f"HTTP status {status[1]}" if status else "no answer, or a refusal"


class Alerts:
    """An observer of a job. What is unsent lives in the bookmark, so it is saved with the rows."""

    def __init__(self, addresses: list[str], subject: str, is_service: bool) -> None:
        title = alert_news.inert(f"windshift: {subject}")
        self._channels = [
            _Channel(address, number, title)
            for number, address in enumerate(dict.fromkeys(addresses), 1)
        ]
        self._is_service = is_service
        self._open: OpenIncidents = {}
        self._is_restored = False
        self._next_review = time.monotonic() + _REVIEW_SECONDS

    def __call__(self, job: Job, events: list[Event]) -> None:
        self._restore(job)
        self._add(alert_news.from_events(events, self._open), job)
        if not self._is_service:
            return
        if time.monotonic() >= self._next_review:
            self._review(job)
        for channel in self._channels:
            job.unsaved |= channel.collect(wait=False)
            if channel.is_due(is_behind=getattr(job.source, "lag", 0) > _BACKLOG):
                channel.send(bool(self._open))

    def finish(self, job: Job) -> None:
        """One message for all that is unsent."""
        self._restore(job)
        self._review(job)
        for channel in self._channels:
            channel.collect(wait=True)
            if channel.news:
                channel.send(bool(self._open))
        for channel in self._channels:
            channel.collect(wait=True)

    @property
    def summary(self) -> str:
        sent = counted(sum(channel.sent for channel in self._channels), "message")
        failed = sum(bool(channel.news) for channel in self._channels)
        return f"{sent} sent" + f", {failed} not delivered" * bool(failed)

    @property
    def failure(self) -> str:
        failed = [f"{each.name}: {each.failure}" for each in self._channels if each.news]
        return f"an alert was not delivered to {'; '.join(failed)}" if failed else ""

    def _review(self, job: Job) -> None:
        self._add(alert_news.from_statuses(job.monitor.status().values(), self._open), job)
        self._next_review = time.monotonic() + _REVIEW_SECONDS

    def _add(self, items: Iterable[Item], job: Job) -> None:
        for item in items:
            job.unsaved = True
            for channel in self._channels:
                alert_news.add(channel.news, item)

    def _restore(self, job: Job) -> None:
        if self._is_restored:
            return
        saved = job.monitor.bookmark.setdefault("alerts", {"open": {}, "unsent": {}})
        before, unsent = saved["unsent"], {}
        for channel in self._channels:
            while channel.id in unsent:  # addresses that differ only in their secrets
                channel.id += "+"
            unsent[channel.id] = channel.news
        # A corrected address takes over what the wrong one could not deliver.
        left = {t: item for id in before if id not in unsent for t, item in before[id].items()}
        for channel in self._channels:
            channel.news |= {t: Item(*item) for t, item in before.get(channel.id, left).items()}
        self._open, saved["unsent"], self._is_restored = saved["open"], unsent, True
