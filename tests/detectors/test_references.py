"""Known alarm positions, and slow, obvious forms of the detectors that MOA lacks."""

import math

import numpy as np
import pytest
from river import drift
from scipy import stats

from windshift import detectors as d
from windshift.core.random import generator, uniform
from windshift.detectors import Status


def lehmer_stream():
    """10% errors, then 50% after 1,500 values."""
    state = 1
    for t in range(1, 3001):
        state = 48271 * state % (2**31 - 1)
        yield int(state / (2**31 - 1) < (0.1 if t <= 1500 else 0.5))


def errors(seed, length=300):
    rng = np.random.default_rng(seed)
    rates = np.repeat([0.1, 0.8, 0.3, 0.0, 0.5, 0.15, 1.0, 0.4], length)
    return (rng.random(len(rates)) < rates).astype(int).tolist()


def restarting(judge, values):
    """The statuses given by a judge that sees every value since the last drift."""
    seen, statuses = [], []
    for x in values:
        seen.append(x)
        statuses.append(judge(seen))
        if statuses[-1] == Status.DRIFT:
            seen = []
    assert Status.DRIFT in statuses
    return statuses


EDDM_ALARMS = [416, 939, 1183, 1476, 1557, 1618, 1682, 1836, 2074, 2193, 2363, 2422, 2892, 2953]


@pytest.mark.parametrize(
    ("detector", "positions"),
    [
        (d.ADWIN(), [1568, 1600, 1632]),
        (d.CUSUM(), [1603]),
        (d.DDM(), [1540]),
        (d.ECDD(), [193, 310, 550, 679, 918, 1179, 1505]),
        (d.EDDM(), EDDM_ALARMS),
        (d.FHDDM(), [1541]),
        (d.FHDDM(window=100, delta=1e-6), [1549]),
        (d.FPDD(), [1530]),
        (d.FSDD(), [1530]),
        (d.FTDD(), [1530]),
        (d.HDDMA(), [1524]),
        (d.HDDMW(), [1532]),
        (d.PageHinkley(), [1648]),
        (d.RDDM(), [1186, 1524]),
        (d.SEED(), [1536]),
        (d.STEPD(), [1203, 1520]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_known_alarm_positions(detector, positions):
    statuses = detector.clone().scan(list(lehmer_stream()))
    assert (np.flatnonzero(statuses == Status.DRIFT) + 1).tolist() == positions


@pytest.mark.parametrize(
    ("detector", "weights"),
    [
        (d.FHDDM(), np.ones(25)),
        (d.FHDDM(window=64, delta=0.01), np.ones(64)),
        (d.MDDM(), 1 + 0.01 * np.arange(100)),
        (d.MDDM(window=33, growth=0.5), 1 + 0.5 * np.arange(33)),
        (d.MDDM(weights="geometric"), 1.01 ** np.arange(100)),
        (d.MDDM(weights="exponential", growth=0.03), np.exp(0.03 * np.arange(100))),
    ],
)
def test_weighted_windows(detector, weights):
    shares = weights / weights.sum()
    bound = math.sqrt((shares**2).sum() * math.log(1 / detector.delta) / 2)

    def judge(seen):
        if len(seen) < len(shares):
            return Status.STABLE
        accuracies = np.correlate(1.0 - np.array(seen), shares)
        return Status.DRIFT * (accuracies.max() - accuracies[-1] > bound)

    assert detector.clone().scan(errors(1)).tolist() == restarting(judge, errors(1))


def two_window_judge(detector, p_value):
    def judge(seen):
        w = detector.window
        p = p_value(seen[:-w], seen[-w:]) if len(seen) >= 2 * w else 1
        return int(p < detector.warning_alpha) + int(p < detector.drift_alpha)

    return judge


@pytest.mark.parametrize("two_sided", [False, True])
def test_stepd(two_sided):
    def p_value(older, recent):
        rate, h = np.mean(older + recent), 1 / len(older) + 1 / len(recent)
        rise = np.mean(recent) - np.mean(older)
        if rate in (0, 1):
            return 1
        z = ((abs(rise) if two_sided else rise) - h / 2) / math.sqrt(rate * (1 - rate) * h)
        return math.erfc(z / math.sqrt(2))

    detector = d.STEPD(two_sided=two_sided)
    expected = restarting(two_window_judge(detector, p_value), errors(2))
    assert detector.scan(errors(2)).tolist() == expected


def test_stepd_does_not_alarm_on_a_flawless_window():
    assert not d.STEPD(two_sided=True).scan([1] + [0] * 20_000).any()
    assert not d.STEPD().scan([1, 0] * 500 + [0] * 20_000).any()


@pytest.mark.parametrize("window", [30, 100])
@pytest.mark.parametrize("kind", [d.FTDD, d.FPDD, d.FSDD])
def test_fisher_detectors(kind, window):
    known = {}

    def of_counts(a, b):
        table = np.array([[a, window - a], [b, window - b]])
        if kind is d.FTDD or table.min() < 5:
            return 2 * stats.hypergeom.pmf(a, 2 * window, a + b, window)
        return stats.chi2_contingency(table, correction=kind is d.FPDD).pvalue

    def p_value(older, recent):
        counts = sum(recent), sum(older) * window // len(older)
        if counts not in known:
            known[counts] = of_counts(*counts)
        return known[counts]

    detector = kind(window=window)
    expected = restarting(two_window_judge(detector, p_value), errors(3))
    assert detector.scan(errors(3)).tolist() == expected


def test_classical_page_hinkley_measures_from_the_minimum():
    def judge(seen):
        sums = np.cumsum(seen - np.cumsum(seen) / np.arange(1, len(seen) + 1) - 0.1)
        return Status.DRIFT * (sums[-1] - min(0, sums.min()) > 10)

    values = np.random.default_rng(4).normal(np.repeat([5, 6, 3, 4, 30], 300))
    classical = d.PageHinkley(delta=0.1, threshold=10, alpha=1, min_instances=0, floored=True)
    assert classical.scan(values).tolist() == restarting(judge, values)


def test_two_sided_page_hinkley_alarms_where_rivers_does():
    values = np.random.default_rng(4).normal(np.repeat([5, 6, 3, 4, 30, 29], 300))
    shared = {"delta": 0.1, "threshold": 10, "alpha": 1, "min_instances": 0}
    theirs, expected = drift.PageHinkley(mode="both", **shared), []
    for x in values:
        theirs.update(x)
        expected.append(Status.DRIFT * theirs.drift_detected)
    assert d.PageHinkley(floored=True, two_sided=True, **shared).scan(values).tolist() == expected
    assert Status.DRIFT in expected[600:610]  # a fall


def test_two_sided_page_hinkley_fades_both_sums():
    def judge(seen):
        gaps = seen - np.cumsum(seen) / np.arange(1, len(seen) + 1)
        weights = 0.99 ** np.arange(len(seen))[::-1]
        return Status.DRIFT * (len(seen) >= 29 and abs(weights @ gaps) - 0.05 * weights.sum() > 20)

    values = np.random.default_rng(4).normal(np.repeat([5, 6, 3, 4, 30, 29], 300))
    statuses = d.PageHinkley(0.05, 20, alpha=0.99, two_sided=True).scan(values).tolist()
    assert statuses == restarting(judge, values) and Status.DRIFT in statuses[600:620]


@pytest.mark.parametrize("kind", [d.PageHinkley, d.CUSUM, d.KSWIN])
def test_a_large_constant_is_stable(kind):
    assert not kind().scan(np.full(20_000, -1.234567e20)).any()


@pytest.mark.parametrize("decimals", [0, 8])
@pytest.mark.parametrize(("window", "recent"), [(20, 10), (50, 12)])
def test_kswin(window, recent, decimals):
    values = np.random.default_rng(5).normal(np.repeat([0, 3, 2, -1], 100)).round(decimals)
    untied = np.arange(recent)
    p_of_gap = [stats.ks_2samp(untied, untied + gap, method="exact").pvalue for gap in range(13)]
    rng, held, expected = generator(7), [], []
    for x in values:
        held = [*held, x][-window:]
        p = 1
        if len(held) == window:
            sample, left = [], window - recent
            for rank, at in enumerate(np.argsort(held, kind="stable")):
                with np.errstate(over="ignore"):
                    draw = uniform(rng) if rank < window - 1 else 0
                if at < window - recent:
                    sample += [held[at]] * (draw * left < recent - len(sample))
                    left -= 1
            assert len(sample) == recent
            gaps = [sum(np.less_equal(sample, v)) - sum(held[-recent:] <= v) for v in held]
            p = p_of_gap[max(map(abs, gaps))]
        expected.append(Status.DRIFT * (p <= 0.005))
        held = held[-recent:] if expected[-1] else held
    assert Status.DRIFT in expected
    assert d.KSWIN(window, recent, seed=7).scan(values).tolist() == expected


def test_adwin_finds_falls_as_it_finds_rises():
    values = np.array(errors(6, length=1000), float)
    rises, falls = (d.ADWIN(two_sided=False).scan(x) for x in (values, 1 - values))
    assert rises.any()
    assert falls.any()
    assert np.array_equal(d.ADWIN().scan(values), rises + falls)


def test_adwin_forgets_what_its_levels_cannot_hold():
    detector = d.ADWIN(levels=5)
    assert not detector.scan([0, 0, 0, 1] * 5000).any()
    assert 3 * 31 <= detector._box.state.detector.scalars[0].n <= 5 * 31
    assert Status.DRIFT in detector.scan([1] * 100)


def test_seed_has_room_for_blocks_that_never_fuse_early():
    detector = d.SEED(block_size=2, delta=1e-12)
    state, most = detector._box.state.detector, 0
    for _ in range(1000):
        assert not detector.scan([0, 0, 1, 1]).any()
        most = max(most, state.scalars[0].newest)
    assert len(state.blocks) - 10 < most < len(state.blocks) - 1
    assert state.blocks[: state.scalars[0].newest, 0].sum() == 4000
