import dataclasses
import json
import re
from html import unescape

import pytest
from report import overviews
from report.overviews import event, key, overview

from windshift.report import render, wording
from windshift.report.ranking import rank, with_cards
from windshift.status import Status


def words(page):
    body = page[page.index("<main>") : page.index("</main>")]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def drawn(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])


def test_it_answers_the_owners_questions_in_order():
    whole = overviews.drifted()
    page = render(whole)
    wanted = [
        "postgresql://db/shop, 2026-03-02 00:00 UTC to 2026-04-12 15:59 UTC",
        "Status: degraded since 2026-03-22 20:00 UTC.",
        "accuracy, estimated, latest 1,000 rows 70.0% against 90.0% 95% interval: 66.0% to 74.0%",
        whole.keys[0].status.summary,
        "Since when? Degraded since about 2026-03-22 20:00 UTC (row 30,000).",
        "'channel' is 'web'",
        "Why? Its inputs mean something new.",
        "What to do? Retraining would do better.",
        "Over time",
        "Incidents",
        "1 of 2 features moved",
        "amount moved up to 40 above 40 0.62 −3.1 points",
        "age up to 40 above 40 0.02 0.0 points",
        "18,000 received; 12 came too late to use; 3 with an unknown id.",
        whole.notes[0],
    ]
    places = [words(page).index(text) for text in wanted]
    assert places == sorted(places)
    assert "hunter2" not in page


def test_the_top_has_no_figure_from_a_past_alarm():
    whole = overview([key(errors=(0.004, 0.004), concept_events=1)], [event(after=0.361)])
    top, rest = words(render(whole)).split("Over time")
    assert "36.1%" not in top and "0.4% against 0.4%" in top
    assert "when found 10% → 36.1%" in rest


def test_it_does_not_reassure_once_labels_stop():
    text = words(render(overview([key(status=Status("unknown", "No label has come."))])))
    assert "No label has come." in text
    assert "No drift" not in text and "no harm" not in text


def test_an_incident_keeps_its_events_together_and_the_open_one_leads():
    incidents = render(overviews.drifted()).split('<div class="incident ')[1:]
    numbers = [re.findall(r'id="event-0-(\d)', each) for each in incidents]
    assert numbers == [["1", "2", "4"], ["3"]]
    assert [">open<" in each for each in incidents] == [True, False]


@pytest.mark.parametrize("status", ["degraded", "ok"])
def test_a_recovery_that_leaves_the_key_degraded_is_called_partial(status):
    page = render(overview([key(recoveries=1)], [event(direction="better", status=status)]))
    assert ("Partial recovery" in words(page)) == (status == "degraded")


def test_cards_have_dates_and_distributions_with_their_sizes():
    text = words(render(overviews.drifted()))
    assert "found at 2026-03-02 10:00 UTC (row 30,400)" in text
    assert "amount before after up to 40 75% 12.5% above 40 25% 87.5% rows 1,000 400" in text


def test_a_regressors_figures_are_in_its_own_units():
    page = render(overviews.regression())
    text = words(page)
    assert "mean bias 0.5 against -0.25" in text
    assert "when found 0.25 → 0.75" in text and "mae on all of those 0.75" in text
    assert "accuracy" not in text
    assert not drawn(page)[0]["metrics"][0]["share"]


@pytest.mark.parametrize(
    ("values", "measure", "are_rates", "shown"),
    [
        ([52.04, 1340.2], "mean", False, ["52", "1340"]),
        ([1994.0, 1995.0], "mean", False, ["1994", "1995"]),
        ([0.6879999999999999, 0.712], "mean", False, ["0.688", "0.712"]),
        ([0.003, 5200.0], "mean", False, ["0.003", "5200"]),
        ([None, -3.0], "mean", False, ["–", "-3"]),
        ([None, None], "columns", False, ["–", "–"]),
        ([0.1, 0.3], "share of blanks", False, ["10%", "30%"]),
        ([0.0001, 0.0004], "error rate", True, ["0.01%", "0.04%"]),
        ([0.2, 0.4], "log-loss", True, ["0.200", "0.400"]),
        ([1000.1, 1000.4], "mae", False, ["1000.1", "1000.4"]),
    ],
)
def test_figures_keep_their_units_and_differ(values, measure, are_rates, shown):
    assert wording.figures(values, measure, are_rates) == shown


def test_keys_are_ranked_by_status_and_then_by_recent_errors():
    names = [each.counts.key for each in rank(overviews.keyed(), 10)]
    assert names[:3] == ["worst", "bad", "calm"]
    assert names[-1] == "tiny"


def test_a_key_that_was_always_poor_is_named():
    keys = [key("slipped", errors=(0.001, 0.008)), key("poor", errors=(0.5, 0.5)), key("")]
    text = words(render(overview(keys)))
    assert "The highest recent error rate is under poor" in text
    assert "(blank)" in text


def test_keys_that_drifted_have_a_timeline_and_the_rest_are_counted():
    quiet = [key(f"new {at}", rows=3, labelled=0) for at in range(300)]
    names = [f"shop {at}" for at in range(150)]
    drifting = [key(name, bins=128, input_events=1) for name in names]
    page = render(overview(quiet + drifting, [event("input", key=name) for name in names]))
    assert sum(len(each["events"]) for each in drawn(page)) == 150
    assert "200 of 450 keys, by status Left out: 250 unknown." in words(page)


def test_a_noisy_key_leaves_cards_for_the_others():
    keys = [key("noisy", errors=(0.5, 0.5), concept_events=50), key("quiet", concept_events=1)]
    events = [event(key="quiet"), *(event(key="noisy", onset=at) for at in range(50))]
    assert with_cards(rank(overview(keys, events), 2), 3) == [{49, 50}, {1}]


@pytest.mark.parametrize(("filler", "keys"), [("🌬", 1), ("&", 1000)])
def test_the_largest_run_fits_and_says_what_is_left_out(filler, keys):
    page = render(overviews.huge(filler, keys))
    assert len(page.encode()) < 6_000_000
    text = words(page)
    assert "The rest are left out here" in text
    assert page.count("<article") >= 10
    assert "488 more notes left out" in text
    assert ("of 1,000 keys, by status Left out:" in text) == (keys > 1)


def test_ten_million_rows_keep_every_metric_and_marker():
    page = render(overviews.busy())
    assert len(page.encode()) < 6_000_000
    assert page.count("<article") >= 200
    (timeline,) = drawn(page)
    assert (len(timeline["events"]), len(timeline["metrics"])) == (500, 9)
    metric = timeline["metrics"][0]
    assert metric["edges"][-1] == 10_000_000
    assert [metric["estimate"][at] for at in (0, -1)] == pytest.approx([0.9, 0.7], abs=0.01)


def test_a_name_that_is_not_valid_unicode_can_be_written():
    page = render(dataclasses.replace(overviews.calm(), notes=["caf\udce9"]))
    assert b"<li>caf?</li>" in page.encode()
