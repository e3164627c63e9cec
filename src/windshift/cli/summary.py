"""A job's progress, its events as they fire, and its closing summary."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from windshift.cli.terminal import say
from windshift.events import Event
from windshift.job.watch import Job
from windshift.metrics.catalog import shown
from windshift.overview import KeyOverview, Overview, counted
from windshift.report.ranking import rank
from windshift.report.wording import tone

_LISTED = 50  # events of a file; those of a live source are all listed
_WORST_KEYS = 5
_CLASSES = 8


class RunPrinter:
    """An observer of a job."""

    def __init__(self, show_progress: Callable[..., None]) -> None:
        self.show_progress, self.events, self.started = show_progress, 0, time.monotonic()

    def __call__(self, job: Job, events: list[Event]) -> None:
        for event in events if job.source.live else events[: max(0, _LISTED - self.events)]:
            say(_line(event))
        self.events += len(events)
        self.show_progress(job.done, f"{counted(job.rows, 'row')}, {counted(self.events, 'event')}")

    def conclude(
        self, job: Job, report: Path | None, alerts: str | None, sources: dict[str, list[str]]
    ) -> None:
        if not job.monitor.totals().rows:
            say("No row was read.")
            return
        overview = job.skipped.qualified(job.monitor.overview())
        if note := job.missing_labels.note:
            overview = replace(overview, notes=[*overview.notes, note])
        self._summarise(job, overview, alerts)
        if report:
            from windshift.report import render

            report.write_text(render(replace(overview, sources=sources)), encoding="utf-8")
            say(f"The report is in {report}.")

    def _summarise(self, job: Job, overview: Overview, alerts: str | None) -> None:
        if self.events > _LISTED and not job.source.live:
            where = "all are in" if job.events else "for all of them, use"
            say(f"... and {self.events - _LISTED:,} more: {where} --events")
        if self.events:
            say("")
        say(overview.verdict)
        rows, labels = overview.total("rows"), overview.total("labels")
        learner = overview.settings.get("learner", "none")
        worst = [standing.counts for standing in rank(overview, _WORST_KEYS)]
        classes = job.monitor.classes
        facts = {
            "method": overview.settings["method"]
            + ("" if learner == "none" else f", with {learner}"),
            "labels used": f"{labels:,} ({labels / rows:.1%} of rows)",
            "accuracy": overview.accuracy is not None and f"{overview.accuracy:.1%} on those rows",
            "MAE": overview.mae is not None and f"{shown('mae', overview.mae)} on those rows",
            # A stray "pending", or a class spelled two ways, shows here.
            "classes": ", ".join(map(str, classes[:_CLASSES]))
            + f" and {len(classes) - _CLASSES:,} more" * (len(classes) > _CLASSES),
            "late labels": ", ".join(
                f"{count:,} {name.replace('_', ' ')}"
                for name, count in overview.late_labels.items()
                if count or name in ("expired", "duplicate", "unknown")
            ),
            "set aside": job.rows_set_aside and counted(job.rows_set_aside, "bad row"),
            "worst keys": overview.keyed and _in_trouble(worst),
            "alerts": alerts,
            "this run": f"{counted(job.rows, 'row')} and {counted(self.events, 'event')} "
            f"in {time.monotonic() - self.started:.1f} s",
        }
        for name, fact in facts.items():
            if fact:
                say(f"  {name:<12} {fact}")
        for each in worst:
            for told in filter(None, [each.headline, each.why, each.advice]):
                say(f"Key {each.name}: " * overview.keyed + told.sentence)
        for note in overview.notes:
            say(note)


def _line(event: Event) -> str:
    key = "" if event.key is None else f"[{event.key}] "
    return f"row {event.row:>9,}  {tone(event):<8}  {event.status or '':<8}  {key}{event.summary}"


def _in_trouble(keys: list[KeyOverview]) -> str:
    return ", ".join(
        f"{each.name} ({each.status.status}, {counted(events, 'event')})"
        for each in keys
        if (events := each.concept_events + each.input_events + each.estimate_events)
        or each.status.status == "degraded"
    )
