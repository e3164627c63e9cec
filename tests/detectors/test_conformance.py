"""What every detector must do."""

import copy
import dataclasses
import doctest
import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

from windshift.core import archive
from windshift.core.arrays import flattened
from windshift.detectors import (
    D3,
    DDM,
    DETECTORS,
    DMDDM,
    EDDM,
    HLFR,
    LFR,
    NNDVI,
    STUDD,
    DetectA,
    Status,
)
from windshift.detectors.base import ERRORS, NUMBERS
from windshift.errors import InputError

RATES = np.repeat([0.1, 0.9, 0.2, 0.5, 0.05, 0.95], 700)
STREAM = (np.random.default_rng(3).random(len(RATES)) < RATES).astype(float)


@pytest.fixture(params=DETECTORS.values(), ids=DETECTORS)
def kind(request):
    return request.param


@pytest.fixture(params=[*DETECTORS.values(), DMDDM, D3, DetectA, HLFR, LFR, NNDVI, STUDD])
def any_kind(request):
    return request.param


def columns(kind, values=STREAM):
    """The arguments of `scan` in which a detector of this kind meets the values' drifts."""
    if kind is DMDDM:
        return [np.repeat(values, 3)]  # it is slow to alarm
    rows, zeros = values[:, None], np.zeros(len(values))
    return {
        D3: [rows],
        NNDVI: [rows],
        DetectA: [rows, values],
        LFR: [values, zeros],
        HLFR: [values, zeros, zeros[:, None]],
        STUDD: [zeros[:, None], values],
    }.get(kind, [values])


def part(columns, start, stop=None):
    return [column[start:stop] for column in columns]


def updates(detector, columns):
    return [detector.update(*step) for step in zip(*columns, strict=True)]


def snapshot(detector):
    return {path: repr(array.tolist()) for path, array in flattened(detector._box.state).items()}


def test_update_equals_scan_in_any_batches(any_kind):
    stream = columns(any_kind)
    whole = any_kind().scan(*stream)
    assert whole.dtype == np.int8
    assert Status.DRIFT in whole
    single, batched = any_kind(), any_kind()
    assert updates(single, stream) == whole.tolist()
    cuts = itertools.pairwise([0, 0, 1, 1, 31, 700, 733, 2000, None])
    assert np.array_equal(
        np.concatenate([batched.scan(*part(stream, *cut)) for cut in cuts]), whole
    )
    assert snapshot(single) == snapshot(batched)


@pytest.mark.parametrize("spell", [bool, int, np.bool_, np.int8, np.uint64, np.float32])
def test_numbers_of_any_type_mean_the_same(kind, spell):
    values = [spell(x) for x in STREAM[500:1000]]
    expected = kind().scan(STREAM[500:1000]).tolist()
    detector = kind()
    assert [detector.update(x) for x in values] == expected
    assert kind().scan(values).tolist() == expected
    assert isinstance(detector.update(values[0]), Status)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int64, np.float32, ">f8", object])
def test_scan_takes_arrays_of_any_type(dtype):
    assert np.array_equal(DDM().scan(STREAM.astype(dtype)), DDM().scan(STREAM))


def test_scan_takes_strided_and_read_only_arrays_and_leaves_them_alone(kind):
    strided, frozen = np.repeat(STREAM, 2)[::2], np.frombuffer(STREAM.tobytes())
    assert np.array_equal(kind().scan(strided), kind().scan(frozen))
    kind().scan(STREAM)
    assert STREAM.flags.writeable


def test_copies_made_at_any_moment_carry_on_alike(any_kind, tmp_path):
    stream = columns(any_kind)
    whole = any_kind().scan(*stream)
    moments = [0, 5, 1000]
    for status in (Status.WARNING, Status.DRIFT):
        moments += list(np.flatnonzero(whole == status)[:2] + 1)
    for moment in moments:
        detector = any_kind()
        updates(detector, part(stream, 0, moment))
        detector.save(tmp_path / "state")
        twins = [any_kind.load(tmp_path / "state"), pickle.loads(pickle.dumps(detector))]
        for twin in [*twins, copy.deepcopy(detector), detector]:
            assert twin.status == (whole[moment - 1] if moment else Status.STABLE)
            assert updates(twin, part(stream, moment, moment + 1)) == [whole[moment]]
            assert np.array_equal(twin.scan(*part(stream, moment + 1)), whole[moment + 1 :])


def test_memory_is_small_and_fixed(kind):
    detector = kind()
    size = len(pickle.dumps(detector))
    detector.scan(np.tile(STREAM, 20))
    assert len(pickle.dumps(detector)) == size < 8_000


def test_instances_share_nothing(any_kind):
    first, second = any_kind(), any_kind()
    stream, other = columns(any_kind), columns(any_kind, 1 - STREAM)
    steps = zip(zip(*stream, strict=True), zip(*other, strict=True), strict=True)
    interleaved = [(first.update(*ours), second.update(*theirs))[0] for ours, theirs in steps]
    assert interleaved == any_kind().scan(*stream).tolist()
    ours, theirs = flattened(first.start()), flattened(first.start())
    assert not any(np.shares_memory(ours[path], theirs[path]) for path in ours)


def test_one_means_error(kind):
    statuses = kind().scan([0, 0, 0, 0, 1] * 200 + [1] * 1000)
    assert Status.DRIFT not in statuses[:1000]
    assert Status.DRIFT in statuses[1000:]


def test_it_says_whether_a_fall_alarms(kind):
    statuses = kind().scan([1, 1, 1, 1, 0] * 200 + [0] * 1000)
    assert (Status.DRIFT in statuses) == getattr(kind(), "two_sided", False)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_constant_stream_is_stable(any_kind, value):
    assert not any_kind().scan(*columns(any_kind, np.full(50_000, value))).any()


def test_flags_follow_the_latest_status_and_clear(any_kind):
    detector = any_kind()
    assert not detector.drift_detected
    flags = []
    for step in zip(*columns(any_kind), strict=True):
        status = detector.update(*step)
        assert detector.warning_detected is (status is Status.WARNING)
        assert detector.drift_detected is (status is Status.DRIFT)
        flags.append(detector.drift_detected)
    assert not flags[flags.index(True) + 1]


def test_reset_and_clone_start_afresh(any_kind):
    detector, stream = any_kind(), columns(any_kind)
    updates(detector, part(stream, 0, 1))
    detector.scan(*part(stream, 0, 777))
    assert snapshot(detector.clone()) == snapshot(any_kind()) != snapshot(detector)
    detector.reset()
    assert updates(detector, stream) == any_kind().scan(*stream).tolist()


@pytest.mark.parametrize("kind", [D3, DetectA, HLFR, LFR, NNDVI, STUDD])
def test_a_bad_row_or_class_raises_and_changes_nothing(kind):
    detector, stream = kind(), columns(kind)
    detector.scan(*part(stream, 0, 720))
    before = snapshot(detector)
    for position, name in enumerate(kind.inputs):
        bad = [math.nan, math.inf, 1e300, 10**400, None, "error", 1j]
        bad = [*([v] for v in bad), [], [0, 1], 0] if name == "row" else [*bad, -2, 0.5, [0]]
        for value in bad:
            spoiled = [column[:3].tolist() for column in stream]
            spoiled[position][1] = value
            with pytest.raises(InputError):
                detector.update(*(column[1] for column in spoiled))
            with pytest.raises(InputError):
                detector.scan(*spoiled)
    with pytest.raises(InputError, match=", ".join(kind.inputs)):
        detector.scan(*stream, STREAM)
    assert snapshot(detector) == before


def test_a_bad_value_raises_and_changes_nothing(kind):
    detector = kind()
    detector.scan(STREAM[:720])
    before = snapshot(detector)
    bad = [math.nan, math.inf, -math.inf, 1e300, 10**400, None, "error", [0, 1]]
    bad += [] if kind.domain is NUMBERS else [-1, 2, 1.000001]
    bad += [0.5] if kind.domain is ERRORS else []
    for value in bad:
        with pytest.raises(ValueError, match=kind.__name__):
            detector.update(value)
        with pytest.raises(ValueError, match=kind.__name__):
            detector.scan([1, 1, 0, value, 1])
    assert snapshot(detector) == before


def test_scan_says_what_is_wrong():
    with pytest.raises(InputError, match=r"not 2\.0 at position 1"):
        DDM().scan([0, 2, 3])
    for shaped in (1, [[0, 1]]):
        with pytest.raises(InputError, match="flat sequence"):
            DDM().scan(shaped)
    for disguised in (np.ma.masked_equal([0, 1], 1), np.array([1j, 0])):
        with pytest.raises(InputError, match="DDM takes"):
            DDM().scan(disguised)


def test_bad_parameters_fail_at_construction(any_kind):
    wrong = {int: [-(2**70), 2**70, 2.5, True], float: [-1, math.inf, True], bool: [2], str: [1]}
    for field in dataclasses.fields(any_kind):
        for value in [*wrong[type(field.default)], math.nan, None, "much"]:
            with pytest.raises(InputError, match=field.name):
                any_kind(**{field.name: value})


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("ddm", {"warning_level": 4}),
        ("eddm", {"drift_ratio": 0.99}),
        ("fhddm", {"window": 8}),
        ("ftdd", {"window": 4}),
        ("hddm-a", {"drift_alpha": 0.1}),
        ("hddm-w", {"drift_alpha": 0.1}),
        ("kswin", {"recent": 51}),
        ("kswin", {"recent": 4}),
        ("rddm", {"max_concept": 7000}),
        ("seed", {"epsilon": 1e-9}),
        ("stepd", {"drift_alpha": 0.1}),
    ],
)
def test_parameters_that_do_not_go_together_fail(name, parameters):
    with pytest.raises(InputError):
        DETECTORS[name](**parameters)


def test_parameters_become_plain_and_are_saved(tmp_path):
    DDM(min_instances=np.int32(7), drift_level=4).save(tmp_path / "state")
    loaded = DDM.load(tmp_path / "state")
    assert repr(loaded) == "DDM(min_instances=7, warning_level=2.0, drift_level=4.0)"
    with pytest.raises(InputError, match="holds DDM, not EDDM"):
        EDDM.load(tmp_path / "state")


@pytest.mark.parametrize(
    ("name", "path", "field", "value"),
    [
        ("adwin", "detector.filled", ..., 6),
        ("ddm", "latest", ..., 3),
        ("fhddm", "detector.recent.scalars", "oldest", 25),
        ("ftdd", "detector.windows.older", "errors", 10**6),
        ("ftdd", "detector.windows.recent.scalars", "length", 32),
        ("kswin", "detector.ages", ..., 0),
        ("rddm", "detector.recent.scalars", "length", 8000),
        ("seed", "detector.scalars", "newest", 10**6),
    ],
)
def test_load_refuses_indices_out_of_range(name, path, field, value, tmp_path):
    detector, file = DETECTORS[name](), tmp_path / "state"
    detector.scan(STREAM[:300])
    detector.save(file)
    header, arrays, _ = archive.read(file)
    arrays[path] = arrays[path].copy()
    arrays[path][field] = value
    archive.write(file, header, arrays)
    with pytest.raises(InputError, match="out of range"):
        DETECTORS[name].load(file)


def test_the_state_also_steps_as_plain_python(kind):
    if "seed" in kind().parameters:
        pytest.skip("the random numbers rely on compiled integer overflow")
    state, values = kind().start(), STREAM[400:1000].tolist()
    assert [state.step(x) for x in values] == kind().scan(values).tolist()


def test_the_docstring_example_holds(any_kind):
    failed, attempted = doctest.testmod(sys.modules[any_kind.__module__])
    assert attempted
    assert not failed


def test_it_retrains_a_river_classifier(kind):
    pytest.importorskip("river")
    from river import drift, naive_bayes

    model = drift.DriftRetrainingClassifier(naive_bayes.GaussianNB(), kind()).clone()
    rng, right = np.random.default_rng(0), []
    for row, (x, flip) in enumerate(zip(rng.random(1200), rng.random(1200) < 0.05, strict=True)):
        y = bool((x > 0.5) ^ (row >= 600) ^ flip)
        right.append(model.predict_one({"x": x}) == y)
        model.learn_one({"x": x}, y)
    assert np.mean(right[900:]) > 0.8


SECOND_PROCESS = """
import sys
from windshift.detectors import DETECTORS, base
assert not {"scipy.stats", "pyarrow", "pandas", "river"} & set(sys.modules)
for kind in DETECTORS.values():
    kind().update(0), kind().scan([0])
for entry in (base._update, base._scan, base._first_refused):
    assert entry.stats.cache_hits and not entry.stats.cache_misses, entry.stats
"""


def test_a_second_process_imports_little_and_compiles_nothing():
    for kind in DETECTORS.values():
        kind().update(0), kind().scan([0])
    subprocess.run([sys.executable, "-c", SECOND_PROCESS], check=True)
