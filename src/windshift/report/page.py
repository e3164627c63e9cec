"""Fills the page's template, with as much as fits."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from windshift.overview import Overview, counted
from windshift.report import wording
from windshift.report.ranking import rank, tone
from windshift.report.timeline import timeline

MOST_BYTES = 5_900_000  # Plotly takes 4.7 million of them
MOST_CARDS = 300
MOST_KEYS = 200
MOST_TIMELINES = 24


def render(overview: Overview) -> str:
    """The whole page."""
    template = _environment().get_template("page.html")
    ranking = rank(overview, MOST_KEYS)
    scripts = [
        files(package).joinpath(path).read_text(encoding="utf-8")
        for package, path in [("plotly", "package_data/plotly.min.js"), (__package__, "page.js")]
    ]
    fixed = {
        "overview": overview,
        "accuracy": overview.accuracy,
        "total": {name: overview.total(name) for name in ("rows", "labels")},
        "events": ranking.fired,
        "scripts": scripts,
        "hashes": [base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts],
    }
    # Long names and many distributions make cards large, so try with ever fewer.
    for share in (1, 2 / 3, 1 / 2, 1 / 4, 1 / 10, 1 / 24):
        keys = ranking.keys[: round(share * MOST_KEYS)]
        cards = ranking.cards(round(share * MOST_CARDS))
        told = {card.number for card in cards}
        timelines = [timeline(key, told) for key in keys[: round(share * MOST_TIMELINES)]]
        page = template.render(fixed, keys=keys, cards=cards, timelines=timelines)
        encoded = page.encode(errors="replace")  # a name may hold half of a surrogate pair
        if len(encoded) <= MOST_BYTES:
            break
    return encoded.decode()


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
        clipped=wording.clipped,
        counted=counted,
        figures=wording.figures,
        moment=wording.moment,
        percent=wording.percent,
        setting=wording.setting,
        thousands="{:,}".format,
        tone=tone,
    )
    environment.globals.update(KINDS=wording.KINDS, LATE_LABELS=wording.LATE_LABELS)
    return environment
