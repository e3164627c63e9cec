"""Broken columns, seasons, smooth series, relations, embeddings and text."""

import re

import numpy as np
import pandas as pd
import pytest

import windshift as ws
from benchmarks.input_streams import autoregressive, seasonal
from windshift.auto.figures import Sample, are_swapped

ROWS, AT = 6000, 4000
LATE = np.arange(ROWS) >= AT


def events(rows, time=None):
    return ws.Monitor(learner="none").run(rows, time=time).events


def amounts(rng):
    return rng.lognormal(3, 0.5, ROWS)


def names(count, prefix="c"):
    return lambda rng, *_: np.char.add(prefix, rng.integers(count, size=ROWS).astype(str))


def broken(make, change):
    rng = np.random.default_rng(0)
    values = make(rng)
    return pd.DataFrame({"a": np.where(LATE, change(rng, values), values), "b": rng.random(ROWS)})


def sometimes(share, other):
    return lambda rng, x: np.where(rng.random(ROWS) < share, other(x), x)


def four_values(rng):
    return rng.choice([0.1, 0.2, 0.3, 0.7], ROWS)


def mostly_zero(rng):
    return amounts(rng) * (rng.random(ROWS) < 0.03)


@pytest.mark.parametrize(
    ("make", "change", "words", "within"),
    [
        (amounts, lambda rng, x: 100 * x, "unit change", 10),
        (amounts, lambda rng, x: x + 5000, "far outside its known range", 10),
        (amounts, sometimes(0.02, lambda x: 1000 * x), "far outside its known range", 600),
        (amounts, lambda rng, x: 0 * x, "stuck at 0", 10),
        (amounts, lambda rng, x: np.nan, "went blank", 10),
        (four_values, lambda rng, x: x + 0.01, "unseen values", 10),
        (mostly_zero, lambda rng, x: 100 * x, "unit change", 600),
        (mostly_zero, lambda rng, x: 0 * x, "stuck at 0", 1000),
        (
            lambda rng: rng.normal(size=ROWS),
            lambda rng, x: rng.uniform(-1.73, 1.73, ROWS),
            "shape",
            500,
        ),
        (names(300), sometimes(0.15, lambda x: "new"), "share of 'new'", 300),
        (names(300), names(300, "d"), "burst of unseen categories", 30),
        (names(3000), names(3000, "d"), "burst of unseen categories", 300),
        (names(10), lambda rng, x: "c1", "stuck at 'c1'", 30),
    ],
)
def test_breakage_is_named(make, change, words, within):
    (event,) = events(broken(make, change))
    assert words in event.summary and event.features == ["a"]
    assert 0 <= event.row - AT <= within


def test_single_precision_is_no_change():
    assert events(broken(four_values, lambda rng, x: x.astype(np.float32))) == []


def test_swapped_columns_are_named():
    rows = broken(amounts, lambda rng, x: x)
    rows.loc[LATE, ["a", "b"]] = rows.loc[LATE, ["b", "a"]].to_numpy()
    (event,) = events(rows)
    assert "swapped" in event.summary and set(event.features) == {"a", "b"}


@pytest.mark.parametrize("shift", [0.3, 1, 30])
def test_figures_are_those_of_the_cited_rows(shift):
    rows = broken(lambda rng: rng.normal(100, 1, ROWS), lambda rng, x: x + shift)
    (event,) = events(rows)
    cited = re.search(r"against rows ([\d,]+) to ([\d,]+)", event.summary).groups()
    first, last = (int(row.replace(",", "")) for row in cited)
    assert event.before == pytest.approx(rows.a[first : last + 1].mean())
    assert event.after == pytest.approx(rows.a[event.onset : event.row + 1].mean())


def test_a_flipped_correlation_names_both_columns():
    values = np.random.default_rng(0).normal(size=(ROWS, 6))
    values[:, 4] = np.where(LATE, -0.9, 0.9) * values[:, 1] + 0.436 * values[:, 4]
    (event,) = events(values)
    assert set(event.features) == {"x1", "x4"} and event.row - AT < 30
    assert (event.before, event.after) == pytest.approx((0.9, -0.9), abs=0.15)


def test_a_jump_in_a_smooth_series_is_found_at_once_and_a_spike_is_not():
    values = autoregressive(np.random.default_rng(1), (ROWS, 2), 0.9)
    values[3000, 0] += 5
    values[LATE, 0] += 3
    assert [event.row - AT < 10 and event.onset > 3900 for event in events(values)] == [True]


@pytest.mark.parametrize("per_day", [24, 2000])
@pytest.mark.parametrize("reference_days", [0, 14])
def test_seasons_are_learned(per_day, reference_days):
    rows, time = seasonal(np.random.default_rng(1), per_day, days=50)
    at, start = len(rows) - 300, reference_days * per_day
    rows.loc[at:, "daily"] += 1
    monitor = ws.Monitor(learner="none")
    if start:
        monitor.set_reference(rows[:start], time=time[:start])
    found = monitor.run(rows[start:], time=time[start:]).events
    (event,) = [each for each in found if start or each.row > 21 * per_day]
    assert event.features == ["daily"] and 0 < start + event.row - at < 100


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, wave: rng.lognormal(wave / 2, 1.5),
        lambda rng, wave: rng.pareto(0.7, len(wave)),
        lambda rng, wave: rng.zipf(1.5, len(wave)),
        lambda rng, wave: rng.normal(10, 1, len(wave)) * 1e4 ** (rng.random(len(wave)) < 0.002),
    ],
    ids=["amounts with a daily cycle", "a power law", "counts", "rare outliers"],
)
def test_dates_leave_long_tails_quiet_and_watched(make):
    at, times = 50_000, 1.7e9 + 120.0 * np.arange(51_000)
    rng, wave = np.random.default_rng(0), np.sin(times * 2 * np.pi / 86_400)
    rows = pd.DataFrame({name: make(rng, wave) for name in "abcd"})
    rows.loc[at:, "a"] *= 4
    *by_chance, event = (each for each in events(rows, times) if each.row > 5000)
    assert len(by_chance) <= 1 and event.features == ["a"] and 0 < event.row - at < 200


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("usual", [0, 1])
def test_a_flag_that_was_at_first_constant_is_watched(usual, dated):
    row = np.arange(21_000)
    share = np.select([row < 2000, row < 20_000], [0, 0.002], 0.1)
    flag = (np.random.default_rng(0).random(len(row)) < share) ^ usual
    (event,) = events(pd.DataFrame({"a": flag}), 1.7e9 + 120.0 * row if dated else None)
    assert 0 < event.row - 20_000 < 200


def test_one_busy_hour_a_week_is_learned():
    times = 15.0 * np.arange(240_000)
    values = np.random.default_rng(0).normal(20 * (times // 3600 % 168 == 8))
    found = events({"a": values}, 604_800 * 2800 + times)
    assert sum(times[event.row] > 21 * 86_400 for event in found) <= 3


def test_a_new_daily_cycle_is_learned_and_does_not_hide_the_next_change():
    rows, time = seasonal(np.random.default_rng(1), 240, days=110)
    day = np.arange(len(rows)) / 240
    rows["daily"] += 3 * np.cos(2 * np.pi * day) * (day >= 84) + (day >= 108)
    found = ws.Monitor(learner="none").run(rows, time=time).events
    assert {int(day[event.row]) for event in found if day[event.row] > 21} == {84, 108}


def test_a_holiday_is_not_taken_for_two_flags_that_were_swapped():
    day = np.arange(1024) // 24
    holiday = day == day[-1]
    flags = 1.0 * holiday, 1.0 * ((day % 7 < 5) & ~holiday)
    assert not are_swapped(*(Sample("", each[:-16], each[-16:]) for each in flags))


def test_a_new_topic_among_embeddings_is_shown_by_its_rows():
    rng = np.random.default_rng(0)
    topics = np.where(LATE & (rng.random(ROWS) < 0.2), 20, rng.integers(20, size=ROWS))
    vectors = rng.normal(size=(21, 96))[topics] + rng.normal(size=(ROWS, 96))
    (event,) = events({"text": list(vectors)})
    typical = re.findall(r"\d,\d{3}", event.summary.partition(":")[0])
    assert event.features == ["text"] and event.row - AT < 200
    assert [topics[int(row.replace(",", ""))] for row in typical] == [20] * 3


def test_free_text_is_watched_by_its_words():
    rng = np.random.default_rng(0)
    languages = [
        "my card was charged twice and has not come",
        "моя карта не пришла и деньги списали",
    ]
    texts = [" ".join(rng.choice(languages[int(late)].split(), 7)) for late in LATE]
    (event,) = events({"message": texts})
    assert event.features == ["message"] and event.row - AT < 50


def test_a_rare_class_gets_no_season_by_chance():
    false_alarms = 0
    for seed in range(8):
        rng, hours = np.random.default_rng(seed), np.arange(60_000)
        y = rng.random(len(hours)) < 0.007
        caught = y & (rng.random(len(hours)) < 0.2)
        found = ws.Monitor().run(None, y, prediction=caught, time=1.7e9 + 3600 * hours).events
        false_alarms += sum(event.direction == "worse" for event in found)
    assert false_alarms <= 1


def test_rows_that_come_in_bursts_get_no_season_by_chance():
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        times = 1.7e9 + rng.lognormal(4, 3, 50_000).cumsum()
        found += events(rng.normal(size=(len(times), 3)), times)
    assert len(found) <= 2
