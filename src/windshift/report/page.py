"""Fills the page's template, with as much as fits."""

import base64
import hashlib
from collections import Counter
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from windshift import addresses
from windshift.events import Shift, described
from windshift.overview import HEADLINE_KEYS, Overview, counted
from windshift.report import wording
from windshift.report.ranking import rank, recent_loss, with_cards
from windshift.report.timeline import timeline

MOST_BYTES = 5_900_000  # Plotly takes 4.7 million of them


class Limits(NamedTuple):
    keys: int  # each has its answers, a timeline and incidents
    detailed: int  # the first keys also have every metric, and their features
    cards: int
    points: int  # of a metric
    features: int


# Tried in turn. Detail goes before keys do.
LIMITS = [
    Limits(200, HEADLINE_KEYS, 300, 2000, 500),
    Limits(200, 8, 200, 1000, 200),
    Limits(200, 2, 100, 250, 100),
    Limits(100, 2, 100, 250, 50),
    Limits(40, 1, 40, 100, 20),
    Limits(10, 1, 10, 50, 10),
]


def render(overview: Overview) -> str:
    """The whole page."""
    template = _environment().get_template("page.html")
    own = (files("windshift.report") / name for name in ("chart.js", "page.js"))
    scripts = [
        path.read_text(encoding="utf-8")
        for path in (files("plotly") / "package_data/plotly.min.js", *own)
    ]
    fixed = {
        "overview": overview,
        "total": {name: overview.total(name) for name in ("rows", "labels", "reference_rows")},
        "period": _period(overview),
        "poorest": max(
            filter(recent_loss, overview.keys), key=lambda key: recent_loss(key) or 0, default=None
        ),
        "scripts": scripts,
        "hashes": [base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts],
    }
    ranked = cache(lambda most: rank(overview, most))
    metrics = cache(
        lambda key: overview.metrics and overview.metrics([key] if overview.keyed else None)
    )
    compared = cache(overview.compare_features or (lambda key: None))
    levels = Counter(key.status.status for key in overview.keys)
    for limits in LIMITS:
        keys = ranked(limits.keys)
        page = template.render(
            fixed,
            limits=limits,
            keys=keys,
            left_out=levels - Counter(key.counts.status.status for key in keys),
            comparisons=[compared(key.counts.key) for key in keys[: limits.detailed]],
            carded=with_cards(keys, limits.cards),
            timelines=[
                timeline(key, metrics(key.counts.key), limits.points, at < limits.detailed)
                for at, key in enumerate(keys)
            ],
        )
        encoded = page.encode(errors="replace")  # a name may hold half of a surrogate pair
        if len(encoded) <= MOST_BYTES:
            break
    return encoded.decode()


def _period(overview: Overview) -> tuple[Any, Any] | None:
    ends = (key.time_of(row) for key in overview.keys for row in (0, key.rows - 1))
    times: list[Any] = [time for time in ends if time is not None]
    return (min(times), max(times)) if times else None


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("windshift.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        address=addresses.shown,
        change=wording.change,
        clipped=wording.clipped,
        counted=counted,
        described=described,
        figures=wording.figures,
        moment=wording.moment,
        percent=wording.percent,
        place=wording.place,
        recent_loss=recent_loss,
        setting=wording.setting,
        thousands="{:,}".format,
        tone=wording.tone,
    )
    environment.globals.update(Shift=Shift, KINDS=wording.KINDS, LATE_LABELS=wording.LATE_LABELS)
    return environment
