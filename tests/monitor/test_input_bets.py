"""The parts of the input evidence, run as plain Python against direct computations."""

import numpy as np
import pytest
from scipy.stats import norm

from windshift.core.arrays import flattened, restore
from windshift.core.layout import Capacity
from windshift.errors import InputError
from windshift.monitor.methods.auto.inputs import new_inputs
from windshift.monitor.methods.auto.inputs.bets import BET, place, ratio, settle
from windshift.monitor.methods.auto.inputs.columns import COLUMN, RECENT, bin_of, cut, rescore
from windshift.monitor.methods.auto.inputs.dependence import neighbour_memory


def placed(shares, scores, size, memory=1.0):
    bet = np.zeros(1, (np.record, BET))[0]
    place(bet, shares, scores, size, 1.0, 1.0, memory, 1e9, 0.0)
    return bet


def column_of(values):
    column = np.zeros(1, (np.record, COLUMN))[0]
    column.recent[:] = values
    cut(column, np.zeros(RECENT))
    return column


@pytest.mark.parametrize("seed", range(20))
def test_a_bet_is_fair_under_its_reference(seed):
    rng = np.random.default_rng(seed)
    shares, scores = rng.dirichlet(np.ones(8) * 3), rng.normal(size=8)
    size = rng.choice([-1, -0.25, 0.25, 1])
    bet = placed(shares, scores, size)
    assert np.sign(bet.tilt) == np.sign(size)
    assert shares @ [ratio(bet, score, 1) for score in scores] == pytest.approx(1, abs=1e-5)


def test_a_bet_on_gaussian_scores_is_the_gaussian_likelihood_ratio():
    scores = np.linspace(-7, 7, 141)
    bet = placed(norm.pdf(scores) / 10, scores, 1.0)
    assert ratio(bet, 0.8, 1) == pytest.approx(norm.pdf(0.8, 1) / norm.pdf(0.8), rel=1e-3)


def test_repeated_rows_are_worth_one_at_that_memory():
    shares, scores = np.array([0.7, 0.3]), np.array([0.0, 1.0])
    once, often = placed(shares, scores, 0.55), placed(shares, scores, 0.55, memory=20.0)
    assert ratio(often, 20, 20) == pytest.approx(ratio(once, 1, 1), rel=1e-5)


def test_evidence_is_the_sum_over_onsets_of_the_likelihood_ratio():
    ratios = np.random.default_rng(0).lognormal(size=30)
    bet = np.zeros(1, (np.record, BET))[0]
    bet.stake = 1
    for each in ratios:
        settle(bet, each)
    by_age = np.cumprod(ratios[::-1])
    assert bet.evidence == pytest.approx(by_age.sum(), rel=1e-5)
    assert bet.aged == pytest.approx(by_age @ np.arange(1, 31), rel=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_bins_agree_with_searchsorted(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(2, 400).round(seed % 3) * 10.0 ** rng.integers(-20, 20)
    column = column_of(values[:RECENT])
    assert (np.diff(column.edges) >= 0).all()
    assert [bin_of(column, v) for v in values] == np.searchsorted(column.edges, values).tolist()


@pytest.mark.parametrize("constant", [0.0, 0.1, -3e20])
def test_a_constant_has_a_bin_to_itself(constant):
    column = column_of(constant)
    rescore(column)
    gap = abs(constant) * 1e-9 + 1e-9
    scores = [column.scores[bin_of(column, constant + step)] for step in (-gap, 0, gap)]
    assert scores == pytest.approx([-2.5, 0, 2.5], abs=0.02)


def test_memory_is_one_without_evidence_and_errs_long_with_it():
    rows = 10_000
    assert neighbour_memory(rows, 2 * rows * (1 - 0.02), rows) == 1
    assert 19 < neighbour_memory(rows, 2 * rows * (1 - 0.9), rows) < 2 * 19


@pytest.mark.parametrize(("part", "field"), [("signals", "column"), ("columns", "bins")])
def test_saved_indices_are_checked(part, field):
    saved = flattened(new_inputs(Capacity(features=2), 1e6))
    saved[part][field] = 99
    with pytest.raises(InputError, match="out of range"):
        restore(new_inputs(Capacity(features=2), 1e6), saved)
