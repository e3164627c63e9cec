"""A job's figures for Prometheus."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from windshift.events import Event
from windshift.extras import needed
from windshift.job.watch import Job
from windshift.streams.tokens import as_text

prometheus = needed("prometheus_client", "kafka")
families = needed("prometheus_client.core", "kafka")

_PERIOD = 0.5  # seconds between readings
_RECENT_LABELS = 1000
_METRICS_PAUSE = 20  # times what they took, so that those of many keys cannot hold up the job


class Metrics:
    """An observer of a job. The server's thread sees only finished readings."""

    def __init__(self, host: str, port: int) -> None:
        self._figures: list[Any] = []
        self._metrics: list[Any] = []
        self._next = self._next_metrics = 0.0
        self._tallies = deque([(0, 0)])  # of (scored, errors), back to the recent labels' start
        registry = prometheus.CollectorRegistry()
        registry.register(self)
        try:
            prometheus.start_http_server(port, addr=host, registry=registry)
        except OSError as error:
            raise OSError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None

    def collect(self) -> Iterator[Any]:
        return iter(self._figures)

    def __call__(self, job: Job, events: list[Event]) -> None:
        if time.monotonic() < self._next:
            return
        self._next, totals = time.monotonic() + _PERIOD, job.monitor.totals()
        counter, gauge = families.CounterMetricFamily, families.GaugeMetricFamily
        by_kind = counter("windshift_events", "Events.", labels=["kind"])
        by_kind.add_metric(["concept"], totals.concept_events)
        by_kind.add_metric(["input"], totals.input_events)
        by_kind.add_metric(["recovery"], totals.recoveries)
        by_kind.add_metric(["estimate"], totals.estimate_events)
        if time.monotonic() >= self._next_metrics:
            started, self._metrics = time.monotonic(), _by_window(job)
            self._next_metrics = started + _METRICS_PAUSE * (time.monotonic() - started)
        error_rate = self._error_rate(totals.scored, totals.errors)
        of_classes = [
            counter("windshift_errors", "Labels that proved a prediction wrong.", totals.errors),
            gauge("windshift_error_rate", "Over at least the latest 1,000 labels.", error_rate),
        ]
        self._figures = [
            counter("windshift_rows", "Rows read.", totals.rows),
            counter("windshift_labels", "Labels used.", totals.labels),
            counter("windshift_bad_rows", "Rows set aside by this process.", job.rows_set_aside),
            by_kind,
            *(of_classes if job.monitor.task == "classification" else []),
            gauge("windshift_lag", "Messages not yet read.", getattr(job.source, "lag", 0)),
            *self._metrics,
        ]

    def _error_rate(self, scored: int, errors: int) -> float:
        if scored > self._tallies[-1][0]:
            self._tallies.append((scored, errors))
        while len(self._tallies) > 1 and scored - self._tallies[1][0] >= _RECENT_LABELS:
            self._tallies.popleft()
        scored_then, errors_then = self._tallies[0]
        return (errors - errors_then) / (scored - scored_then) if scored else float("nan")


def _by_window(job: Job) -> list[Any]:
    """Each key's newest window, and the last complete one."""
    gauges = {
        figure: families.GaugeMetricFamily(
            f"windshift_metric_{figure}",
            f"The column `{figure}` of the table of metrics.",
            labels=["key", "metric", "window"],
        )
        for figure in ("realized", "estimate", "low", "high", "reference", "labels")
    }
    rows = job.monitor.metrics(latest=2).to_pylist()
    newest = {row["key"]: row["start_row"] for row in rows}
    for row in rows:
        window = "current" if row["start_row"] == newest[row["key"]] else "previous"
        for figure, gauge in gauges.items():
            if row[figure] is not None:
                gauge.add_metric([as_text(row["key"]) or "", row["metric"], window], row[figure])
    return list(gauges.values())
