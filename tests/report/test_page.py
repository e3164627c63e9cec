import dataclasses
import json
import re
from html import unescape

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report import overviews
from report.overviews import event, key, overview

from windshift.report import render, wording
from windshift.report.ranking import rank
from windshift.report.timeline import timeline


def words(page):
    body = page[page.index("<main>") : page.index("</main>")]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def drawn(whole):
    return timeline(rank(whole, 1).keys[0], set())


def test_opens_with_the_status_and_what_was_found():
    whole = overviews.drifted()
    top = words(render(whole)).split("Timeline")[0]
    wanted = [
        "Status: degraded since row 30,000.",
        whole.keys[0].status.summary,
        whole.findings,
        "own first stretch",
        whole.keys[0].advice.sentence,
        f"{whole.accuracy:.1%}",
        "18,000 received; 12 came too late to use; 3 with an unknown id.",
        whole.notes[0],
    ]
    places = [top.index(text) for text in wanted]
    assert places == sorted(places)


def test_cards_have_figures_and_distributions():
    text = words(render(overviews.drifted()))
    assert "error rate 10% → 30%" in text
    assert "row 30,400, 2026-03-02 10:00:00 UTC" in text
    assert "amount before after up to 40 75% 12.5% above 40 25% 87.5%" in text


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (52.04, 1340.2, ["52", "1,340"]),
        (1000.01, 1000.02, ["1,000.01", "1,000.02"]),
        (0.1, 0.3, ["0.1", "0.3"]),
        (None, 2e-9, ["–", "2e-09"]),
        (float("nan"), -3.0, ["–", "-3"]),
    ],
)
def test_figures_keep_their_units_and_differ(before, after, shown):
    assert wording.figures(event("input", before=before, after=after)) == shown


def test_keys_are_ranked_by_status_and_then_by_recent_errors():
    names = [each.counts.key for each in rank(overviews.keyed(), 10).keys]
    assert names == ["worst", "bad", "shifted", "recovered", "calm", "tiny"]


def test_a_degraded_key_leads_with_or_without_an_event():
    keys = [key("a", input_events=9), key("b", labelled=0), key("c", errors=(0.1, 0.2))]
    ranking = rank(overview(keys, [event("input", key="a")]), 3)
    assert [each.counts.key for each in ranking.keys] == ["c", "b", "a"]


def test_a_noisy_key_leaves_cards_for_the_others():
    keys = [key("noisy", errors=(0.5, 0.5), concept_events=50), key("quiet", concept_events=1)]
    events = [event(key="quiet"), *(event(key="noisy", onset=at) for at in range(50))]
    assert [card.number for card in rank(overview(keys, events), 2).cards(3)] == [51, 50, 1]


@pytest.mark.parametrize(
    ("make", "panels"),
    [
        (overviews.drifted, ["error", "disagreement", "labels"]),
        (overviews.calm, ["error", "labels"]),
        (overviews.unlabelled, []),
    ],
)
def test_a_series_with_no_data_is_left_out(make, panels):
    assert [panel["name"] for panel in drawn(make())["panels"]] == panels


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 10**7), st.integers(1, 1024), st.lists(st.floats(0, 1), max_size=50))
def test_pooled_steps_count_each_row_once(rows, bins, onsets):
    counts = key(rows=rows, bins=bins, labelled=1, concept_events=len(onsets))
    events = [event(onset=int(share * (rows - 1))) for share in onsets]
    steps = drawn(overview([counts], events))["panels"][0]["steps"]
    assert np.diff(steps["edges"]).tolist() == steps["trials"]
    assert min(steps["trials"]) > 0
    assert (sum(steps["trials"]), sum(steps["hits"])) == (rows, counts.errors.sum())


def test_pooling_keeps_a_change_sharp():
    counts = key(rows=50_200, bins=502, labelled=0.01, errors=(0, 1), concept_events=1)
    steps = drawn(overview([counts], [event(onset=25_100)]))["panels"][0]["steps"]
    assert len(steps["hits"]) <= 40
    assert set(np.divide(steps["hits"], steps["trials"])) == {0, 1}


@pytest.mark.parametrize(("filler", "keys"), [("🌬", 1), ("&", 100_000)])
def test_the_largest_run_fits_and_says_what_is_left_out(filler, keys):
    page = render(overviews.huge(filler, keys))
    assert len(page.encode()) < 6_000_000
    text = words(page)
    assert f"These are {page.count('<article')} of 4,000 events" in text
    assert page.count("<article") >= 10
    assert "488 more notes left out" in text
    assert ("of 100,000 keys; the rest are left out" in text) == (keys > 1)


def test_hundreds_of_ordinary_cards_fit():
    page = render(overviews.busy())
    assert page.count("<article") == 300
    data = re.search('type="application/json">(.*?)</script>', page)[1]
    assert len(json.loads(data)[0]["events"]) == 500


def test_a_name_that_is_not_valid_unicode_can_be_written():
    page = render(dataclasses.replace(overviews.calm(), notes=["caf\udce9"]))
    assert b"<li>caf?</li>" in page.encode()
