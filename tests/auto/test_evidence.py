"""The bets and the allowance for dependence, against plain references."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

from windshift.auto import signals
from windshift.auto.evidence import CELLS, new_bank, plain_terms
from windshift.core.box import Box
from windshift.core.jit import entry

GRID = np.linspace(-3.75, 3.75, CELLS)


@entry
def feed(box, cells, every, refit):
    """Gives the number of alarms; a bet that raises one starts again."""
    bank, alarms = box.state, 0
    for at in range(len(cells)):
        bank.add(0, cells[at])
        if (at + 1) % signals.STRIDES[bank.signals[0].kind] == 0:
            if bank.settle(0, True):
                alarms += 1
                for bet in bank.bets[0]:
                    bet.evidence = 0.0
            if refit and bank.is_due(0):
                bank.fit(0, plain_terms(every, 64.0, 1.0, 1.0))
    return alarms


def fitted(kind, cells, every=1e12):
    bank = new_bank([kind])
    if not signals.IS_RATE[kind]:
        bank.signals["scores"] = GRID
    return bank, feed(Box(bank), cells, every, True)


def normal_cells(values):
    return np.clip(2 * values + CELLS / 2, 0, CELLS - 1).astype(np.int64)


def test_evidence_is_the_best_log_likelihood_ratio_over_all_onsets():
    rng = np.random.default_rng(0)
    bank, _ = fitted(signals.ERROR, (rng.random(20_000) < 0.1).astype(np.int64))
    bank.bets["evidence"], later = 0, (rng.random(40) < 0.3).astype(np.int64)
    feed(Box(bank), later, 1e12, False)
    for bet, moved in zip(bank.bets[0], (0.19, 0.3, 0.54), strict=False):
        rate = np.expm1(bet.cost) / np.expm1(bet.slope)
        other = 1 - (1 - rate) * np.exp(-bet.cost)
        assert (rate, other) == pytest.approx((0.1, moved), abs=0.012)
        ratios = binom.logpmf(later, 1, other) - binom.logpmf(later, 1, rate)
        tails = [ratios[onset:].sum() for onset in range(len(later) + 1)]
        assert bet.evidence == pytest.approx(max(tails), rel=1e-3)
        assert bet.age == len(later) - np.argmax(tails)


@pytest.mark.parametrize("kind", [signals.LEVEL, signals.SLOW_LEVEL])
def test_a_signal_spends_about_its_share_of_the_false_alarms(kind):
    cells = normal_cells(np.random.default_rng(0).normal(size=2_000_000))
    allowed = len(cells) / 5000 * sum(signals.KINDS[kind].moves.values())
    assert 0.4 * allowed < fitted(kind, cells, 5000.0)[1] < 1.2 * allowed


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.8])
def test_the_allowance_is_that_of_an_autoregression(correlation):
    noise = np.random.default_rng(0).normal(size=25_000)
    values = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)
    allowance = fitted(signals.LEVEL, normal_cells(values))[0].signals[0].allowance
    expected = (1 + correlation) / (1 - correlation)
    assert 0.9 * expected <= allowance <= (1.6 * expected if correlation else 1)
