import numpy as np
import pytest

from windshift.metrics.delays import has_batch


@pytest.mark.parametrize("share", [0.01, 0.4, 1.0])
def test_labels_at_random_times_are_no_batch_and_a_days_at_once_are(share):
    rng = np.random.default_rng(0)
    times = rng.exponential(1, 100_000).cumsum()
    labelled = times[rng.random(len(times)) < share]
    due = labelled + rng.gamma(3, 100, len(labelled))
    due = due[due < times[-1]]
    assert not has_batch(times.searchsorted(due), len(times))
    assert has_batch(times.searchsorted(np.ceil(due / 2000) * 2000), len(times))
