"""Input events from the default method, on streams with no labels."""

import numpy as np
import pytest

import windshift as ws
from benchmarks.input_streams import CHANGES, DEPENDENT, INDEPENDENT, UNBOUNDED, shift, table

AT = 3000


def events(rows, **settings):
    return ws.Monitor(learner="none", **settings).run(rows).events


def gaussian(seed=0, rows=6000, features=10):
    return table(np.random.default_rng(seed).normal(size=(rows, features)))


def changed(change, seed=0, at=AT, rows=6000):
    frame = gaussian(seed, rows)
    since = np.arange(rows) - at
    frame["x3"] = change(np.random.default_rng(seed + 100), frame["x3"].to_numpy(), since)
    return frame


@pytest.mark.parametrize("at", [500, AT])
def test_a_shift_of_one_deviation_is_found_within_40_rows(at):
    found = [events(changed(shift(1), seed, at, at + 1000)) for seed in range(30)]
    assert [[event.features[0] for event in each] for each in found] == [["x3"]] * 30
    assert 20 < np.mean([each[0].row - at for each in found]) < 40
    assert np.median([abs(each[0].onset - at) for each in found]) <= 5


@pytest.mark.parametrize("name", CHANGES)
def test_each_kind_of_change_is_one_event_that_names_its_feature(name):
    (event,) = events(changed(CHANGES[name], rows=10_000))
    assert (event.kind, event.direction, event.features) == ("input", "changed", ["x3"])
    assert event.row > AT and "'x3'" in event.summary
    (drawn,) = event.shifts
    assert len(set(drawn.bins)) == len(drawn.bins)
    assert [sum(drawn.before), sum(drawn.after)] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("name", "measure", "before", "after"),
    [
        ("Mean up 0.5 sd", "mean of 'x3'", 0, 0.5),
        ("Standard deviation halves", "standard deviation of 'x3'", 1, 0.5),
        ("Goes blank", "share of blanks in 'x3'", 0, 1),
    ],
)
def test_figures(name, measure, before, after):
    (event,) = events(changed(CHANGES[name]))
    assert event.measure == measure
    slack = abs(after - before) / 4
    assert (event.before, event.after) == pytest.approx((before, after), abs=slack)


def test_figures_keep_their_precision_far_from_zero():
    (event,) = events(changed(shift(2)) + 1e9)
    assert (event.before - 1e9, event.after - 1e9) == pytest.approx((0, 2), abs=0.6)
    assert "from 1,000,000,000 to 1,000,000,00" in event.summary


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_spend_some_of_the_false_alarms_but_not_all(name):
    rows = table(INDEPENDENT[name](np.random.default_rng(0), (300_000, 3)))
    least = 0.1 if name == "5,000 categories" else 0.2  # there it spends a sixth
    assert least * 60 <= len(events(rows, false_alarm_every=5000)) <= 60


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_are_nearly_quiet_until_they_shift(name):
    values = DEPENDENT[name](np.random.default_rng(0), (30_000, 10))
    values[25_000:, 1] += 3 * values[:, 1].std()
    *earlier, event = events(table(values))
    assert event.row > 25_000 and event.features == ["x1"]
    # Dependence that is faint, or in rare values or the spread alone, shows only after a while.
    assert len(earlier) <= 3 * any(word in name for word in ("noise", "zero", "variance"))


def test_many_features_moving_together_are_one_event():
    rows = gaussian(features=40)
    rows.iloc[AT:, :20] += 1.5
    (event,) = events(rows)
    assert len(event.features) >= 16 and set(event.features[:16]) <= set(rows.columns[:20])


@pytest.mark.parametrize(("feature", "later", "step"), [(5, 120, 1), (3, 300, -1), (3, 600, 1)])
def test_a_second_shift_is_a_second_event(feature, later, step):
    rows = changed(shift(1))
    rows.iloc[AT + later :, feature] += step
    _, second = events(rows)
    assert second.features == [f"x{feature}"] and 0 < second.row - AT - later < 100


def test_the_others_are_watched_after_a_column_goes_blank():
    rows = changed(CHANGES["Goes blank"])
    rows.iloc[AT + 1000 :, 7] += 1
    assert [event.features for event in events(rows)] == [["x3"], ["x7"]]


def test_a_few_odd_rows_are_no_event():
    rows = gaussian().assign(x0=0.0)
    rows.loc[[2000, 3000, 3500], ["x0", "x1"]] = [1e12, np.nan]
    assert events(rows) == []


def test_ids_and_clocks_raise_nothing_and_hide_nothing():
    rng = np.random.default_rng(1)
    rows = changed(shift(1), at=10_000, rows=20_000).assign(
        number=np.arange(20_000.0),
        clock=UNBOUNDED["Timestamps"](rng, (20_000, 1))[:, 0],
        id=[f"tx-{code:x}" for code in rng.integers(2**60, size=20_000)],
    )
    (event,) = events(rows)
    assert event.features == ["x3"] and 0 < event.row - 10_000 < 80


def test_a_log_with_no_features_has_its_outputs_watched():
    rng = np.random.default_rng(0)
    rows = np.arange(9000)
    prediction = np.where(rng.random(9000) < np.where(rows < 3000, 0.1, 0.3), "fraud", "fine")
    score = rng.uniform(0.6, np.where(rows < 6000, 1.0, 0.8))
    first, second = ws.Monitor().run(None, prediction=prediction, score=score).events
    assert "predictions" in first.summary and "confidence" in second.summary
    assert first.features == second.features == []
    assert (first.onset, second.onset) == pytest.approx((3000, 6000), abs=60)


@pytest.mark.filterwarnings("error")
def test_the_season_of_huge_values_is_fitted_without_overflow():
    hours = np.arange(2000) / 4
    rows = 1e25 * (gaussian(rows=2000, features=1) + np.sin(hours * np.pi / 12)[:, None])
    times = (hours * 3600).astype("datetime64[s]")
    assert ws.Monitor(learner="none").run(rows, time=times).events == []
