"""Recent rows beside the reference, and why a metric moved."""

import numpy as np
import pandas as pd
import pytest

import windshift as ws


def log(rows, seed, sign=1, **moves):
    """The model relies on `a` alone, and is right least often where that is near 0."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.normal(moves.get(name, 0), size=rows) for name in "fedcba"})
    X["shop"] = rng.choice(["north", "south"], rows, p=moves.get("shop", [0.7, 0.3]))
    y = 1 * (sign * X.a + rng.logistic(0, 0.5, rows) > 0)
    return X.assign(y=y, prediction=1 * (X.a > 0))


def monitor_of(rows, reference=None, **roles):
    monitor, roles = ws.Monitor(), {"y": "y", "prediction": "prediction"} | roles
    monitor.set_reference(log(4000, 0) if reference is None else reference, **roles)
    monitor.run(rows, **roles)
    return monitor


def why(rows):
    return monitor_of(rows).overview().keys[0].why


def test_the_feature_that_the_model_relies_on_is_ranked_first():
    found = why(log(1000, 1, **dict.fromkeys("abcdef", 1.5)))
    assert (next(iter(found.effects)), len(found.effects), found.harmless) == ("a", 6, False)
    assert found.effects["a"] == pytest.approx(found.mix, abs=0.01)
    assert (found.mix > 0.05, found.meaning) == (True, pytest.approx(0, abs=0.03))


def test_a_new_meaning_is_not_put_down_to_the_mix():
    found = why(log(1000, 1, sign=-1, b=1))
    assert (found.mix, found.meaning) == pytest.approx((0, -0.55), abs=0.04)
    assert not found.harmless


def test_a_shift_in_an_ignored_feature_looks_harmless_within_the_references_range():
    assert "The shift in 'b' looks harmless" in why(log(1000, 1, b=1)).sentence
    assert not why(log(1000, 1, b=100)).harmless


def test_the_table_needs_only_a_few_hundred_rows_and_no_labels():
    reference, rows = (
        each.drop(columns=["y", "prediction"])
        for each in (log(300, 0), log(200, 1, shop=[0.2, 0.8]))
    )
    first, *others = (
        monitor_of(rows, reference, y=None, prediction=None).compare_features().to_pylist()
    )
    assert (first["feature"], first["moved"], first["effect"]) == ("shop", True, None)
    assert (first["reference_rows"], first["recent_rows"]) == (300, 200)
    south = first["bins"].index("south")
    shares = [(each.shop == "south").mean() for each in (reference, rows)]
    assert [first["reference_shares"][south], first["recent_shares"][south]] == shares
    assert first["distance"] == pytest.approx(shares[1] - shares[0])
    assert [each["moved"] for each in others] == [False] * 6


def test_a_key_is_compared_with_its_own_reference():
    reference = pd.concat([log(500, 0).assign(site="x"), log(500, 1, b=3).assign(site="y")])
    rows = pd.concat([log(300, 2, b=3).assign(site=site) for site in "xy"])
    monitor = monitor_of(rows, reference, key="site")
    assert [sum(monitor.compare_features(key)["moved"].to_pylist()) for key in "xy"] == [1, 0]
    with pytest.raises(ws.InputError, match="no rows under the key 'z'"):
        monitor.compare_features("z")


def test_a_regressors_effects_are_on_its_mean_absolute_error():
    def amounts(rows):
        return rows.assign(y=rows.a + np.where(rows.b > 0, 3, 1) * rows.c, prediction=rows.a)

    monitor = monitor_of(amounts(log(1000, 1, b=1)), amounts(log(4000, 0)))
    assert "matter most: 'b' (+0." in monitor.overview().keys[0].why.sentence
    [first, *_] = monitor.compare_features().to_pylist()
    assert (first["feature"], first["metric"]) == ("b", "mae")
    assert first["effect"] == pytest.approx(2 * 0.8 * 0.34, abs=0.12)
