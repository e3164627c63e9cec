"""Overviews built by hand, so that the report's tests compile nothing."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from windshift.events import Event, Shift
from windshift.metrics.catalog import OF_CLASSES
from windshift.overview import Advice, Headline, KeyOverview, Overview, Why
from windshift.status import Status

MARKUP = """</script><!--<b id="made">"'&amp; %{x} {{ 7 }} <a href="made.html">$x$</a>"""
SETTINGS = {"method": "auto", "false_alarm_every": 500_000, "seed": 0, "params": {"eta": 0.1}}


def key(name=None, rows=60_000, bins=500, labelled=0.3, errors=(0.1, 0.1), compared=False, **more):
    """The error rate takes its second value halfway through."""
    rng = np.random.default_rng(rows)
    bin_rows = -(-rows // bins)
    sizes = np.diff([*range(0, rows, bin_rows), rows])
    rates = np.where(np.arange(len(sizes)) < len(sizes) // 2, *errors)
    labels = rng.binomial(sizes, labelled)
    fields = {"concept_events": 0, "input_events": 0, "recoveries": 0, "advice": None}
    level = "unknown" if not labelled else "degraded" if errors[1] > errors[0] else "ok"
    summary = f"The error rate is {errors[1]:.0%}, against {errors[0]:.0%}."
    fields["status"] = Status(level, summary, rows // 2, None, "error rate", errors[1], errors[0])
    fields |= more
    counts = labels, labels, rng.binomial(labels, rates), sizes * compared
    disagreed = rng.binomial(sizes * compared, rates / 2)
    return KeyOverview(name, rows, bin_rows, *counts, disagreed, **fields)


def event(kind="concept", onset=30_000, **more):
    concept = {
        "summary": f"The error rate rose from 10% to 30% since about row {onset:,}.",
        "measure": "error rate",
        "before": 0.1,
        "after": 0.3,
    }
    shift = {
        "summary": f"The mean of 'amount' rose from 52 to 1,340 since about row {onset:,}.",
        "measure": "mean of 'amount'",
        "before": 52.04,
        "after": 1340.2,
        "direction": "changed",
        "features": ["amount"],
        "shifts": [
            Shift("amount", ["up to 40", "above 40"], [0.75, 0.25], [0.125, 0.875], [1000, 400])
        ],
    }
    placed = {"id": "0f" * 8, "row": onset + 400, "method": "auto", "key": None, "time": None}
    fields = placed | (shift if kind == "input" else concept) | more
    return Event(kind=kind, onset=onset, **fields)


def minutes(row):
    return (datetime(2026, 3, 2) + timedelta(minutes=row)).isoformat() + "Z"


def metrics(rows=60_000, windows=60, names=("accuracy", "recall")):
    """As `Monitor.metrics`: each falls halfway, and the last window has no labels."""
    starts = np.arange(windows) * (rows // windows)
    estimate = np.where(starts < rows // 2, 0.9, 0.7) + np.sin(starts) / 100
    columns = {"start_row": starts, "end_row": starts + rows // windows - 1, "estimate": estimate}
    columns |= {"low": estimate - 0.04, "high": estimate + 0.04, "reference": [0.9] * windows}
    columns["realized"] = [*(estimate + np.cos(starts) / 50)[:-1], None]
    table = pa.concat_tables(pa.table(columns | {"metric": [name] * windows}) for name in names)
    return lambda keys: table


def comparison(names=("amount", "age"), bins=("up to 40", "above 40")):
    """As `Monitor.compare_features`: the first has moved."""
    shares = [1 / len(bins)] * len(bins)
    line = {"reference_rows": 5000, "recent_rows": 300, "reference": bins[0], "recent": bins[-1]}
    line |= {
        "metric": "accuracy",
        "bins": bins,
        "reference_shares": shares,
        "recent_shares": shares,
    }
    moved = {"distance": 0.62, "moved": True, "effect": -0.031}
    still = {"distance": 0.02, "moved": False, "effect": -0.00001}
    lines = [line | {"feature": name} | (still if at else moved) for at, name in enumerate(names)]
    return lambda key: pa.Table.from_pylist(lines)


def overview(keys, events=(), late_labels=None, notes=(), settings=SETTINGS, **more):
    keyed = keys[0].key is not None
    return Overview(settings, keyed, keys, list(events), late_labels or {}, list(notes), **more)


def drifted():
    counts = {
        "concept_events": 2,
        "input_events": 1,
        "estimate_events": 1,
        "advice": Advice("retrain", "Retraining would do better."),
        "headline": Headline("accuracy", "It is estimated.", 1000, 300, 0.72, 0.7, 0.66, 0.74, 0.9),
        "why": Why("accuracy", "Its inputs mean something new.", 0.9, -0.03, -0.17, {}, False),
        "time_of": minutes,
    }
    counts = key(errors=(0.1, 0.3), compared=True, **counts)
    where = {"segment": {"channel": "web"}, "segment_rows": 0.25, "segment_errors": 0.9}
    return overview(
        [replace(counts, status=replace(counts.status, incident="a", **where))],
        [
            event("estimate", 29_900, incident="a"),
            event(time="2026-03-02T10:00:00.25Z", incident="a", segment=where["segment"]),
            event("input", 45_000, incident="b"),
            event(onset=50_000, incident="a"),
        ],
        {"received": 18_000, "expired": 12, "duplicate": 0, "unknown": 3},
        ["Column 'serial' looks like an id."],
        metrics=metrics(),
        compare_features=comparison(),
        sources={"rows": ["postgresql://ann:hunter2@db/shop?password=hunter2"]},
    )


def regression():
    status = Status("degraded", "Errors are larger.", 30_000, None, "mean bias", 0.5, -0.25)
    counts = key(errors=(0, 0), concept_events=1, status=status)
    return overview(
        [replace(counts, absolute_errors=counts.scored * 0.75)],
        [event(measure="mean absolute error", before=0.25, after=0.75)],
        settings={"task": "regression"},
        metrics=metrics(names=["mae"]),
    )


def calm():
    return overview([key(labelled=1)])


def unlabelled():
    return overview([key(labelled=0, input_events=1)], [event("input")])


def empty():
    return overview([key(rows=1, labelled=0)])


def keyed():
    keys = [
        key("calm", errors=(0.4, 0.4)),
        key("recovered", errors=(0.3, 0.1), concept_events=1, recoveries=1),
        key("shifted", input_events=1),
        key("bad", errors=(0.2, 0.3), concept_events=1),
        key("worst", rows=50_000, errors=(0.01, 0.4), concept_events=1),
        key("tiny", rows=1, labelled=1, errors=(1, 1)),
    ]
    better = {"direction": "better", "summary": "The error rate fell.", "before": 0.3, "after": 0.1}
    events = [
        event(key="recovered", onset=500),
        event(key="worst", onset=25_000),
        event(key="bad"),
        event(key="recovered", **better),
        event("input", key="shifted"),
    ]
    return overview(keys, events)


def named(name):
    """Every text that can come from the data is `name`."""
    texts = dict.fromkeys(["key", "summary", "measure"], name)
    shift = Shift(name, [name], [1.0], [0.5])
    status = Status("degraded", name, 0, name, name, 0.5, 0.1, segment={name: name})
    return overview(
        [key(name, concept_events=1, status=status)],
        [event(**texts, features=[name], shifts=[shift], segment={name: name})],
        compare_features=comparison([name], [name]),
        sources={"rows": [name]},
        notes=[name],
        settings={"ignore": [name]},
    )


def huge(filler, keys):
    """Ten million rows in each of the worst keys, and more events than are kept."""
    long, shares = filler * 2000, [1 / 40] * 40
    names = [f"{long}{number}" for number in range(40)] if keys > 1 else [None]
    sizes = {"rows": 10_000_000, "bins": 1024, "compared": True}
    busy = [key(name, **sizes, concept_events=4000 // len(names)) for name in names]
    small = vars(key("", rows=20, bins=2))
    rest = [KeyOverview(**small | {"key": str(number)}) for number in range(keys - len(busy))]
    shifts = [Shift(long, [long] * 40, shares, shares)] * 10
    texts = {"summary": long, "measure": long, "features": [long] * 100, "shifts": shifts}
    events = [event(onset=4999 * at, key=names[at % len(names)], **texts) for at in range(2000)]
    tables = {
        "metrics": metrics(10_000_000, 10_000, OF_CLASSES),
        "compare_features": comparison([long[:200]] * 600, [long[:200]] * 12),
    }
    settings = {"ignore": [long] * 500}
    return overview(busy + rest, events, notes=[long] * 500, settings=settings, **tables)


def busy():
    events = [event(("input", "concept")[at % 2], 20_000 * at) for at in range(500)]
    counts = key(rows=10_000_000, bins=2048, concept_events=250, input_events=250, time_of=minutes)
    return overview([counts], events, metrics=metrics(10_000_000, 10_000, OF_CLASSES))
