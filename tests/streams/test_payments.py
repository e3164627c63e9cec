import numpy as np
import pytest
from scipy.stats import ks_2samp

from windshift.errors import InputError
from windshift.streams.payments import payments


@pytest.fixture(scope="module")
def made():
    return payments()


@pytest.fixture(scope="module")
def joined(made):
    log = made.log.to_pandas().merge(made.labels.to_pandas(), "left", "id", suffixes=("", "_due"))
    return log.assign(era=np.digitize(log.index, [made.input_shift, made.concept_drift]))


def test_the_seed_decides():
    assert payments(500, 1).log == payments(500, 1).log != payments(500, 2).log
    assert payments(500, 1).labels == payments(500, 1).labels


def test_labels_are_a_late_and_fair_sample(made, joined):
    assert made.labels["time"].to_pandas().is_monotonic_increasing
    assert joined.time.is_monotonic_increasing
    assert joined.id.is_unique
    assert joined.label.count() == len(made.labels) < len(joined) / 2
    hours = ((joined.time_due - joined.time).dt.total_seconds() / 3600).groupby(joined.label)
    assert hours.min().min() > 0
    assert hours.median().tolist() == pytest.approx([2.7, 2.7], abs=0.3)
    assert (joined.label.dropna() == "fraud").groupby(joined.era).mean()[0] < 0.03


def test_the_reference_is_earlier_and_wholly_labelled(made):
    reference = made.reference.to_pandas()
    assert reference.time.max() <= made.log["time"][0].as_py()
    assert not set(reference.id) & set(made.log["id"].to_pylist())
    assert (reference[reference.label == "fraud"].prediction == "fraud").mean() > 0.75


def test_only_the_concept_drift_harms_the_model(joined):
    fraud = joined[joined.label == "fraud"]
    recall = (fraud.prediction == "fraud").groupby(fraud.era).mean()
    assert recall.tolist() == pytest.approx([0.8, 0.8, 0.3], abs=0.06)


def test_only_the_input_shift_moves_the_inputs(joined):
    joined = joined.assign(**{name: joined[name].rank() for name in joined.columns[2:-3]})
    first, second, third = (era for _, era in joined.groupby("era"))
    columns = joined.columns[2:-3]

    def moved(one, other):
        return [name for name in columns if ks_2samp(one[name], other[name]).pvalue < 1e-3]

    assert moved(first, second) == ["amount", "country"]
    assert moved(second, third) == []


@pytest.mark.parametrize("arguments", [{"rows": 0}, {"rows": 1.5}, {"seed": -1}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        payments(**arguments)
