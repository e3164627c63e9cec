"""One spelling for each label, key and id, whether rows come singly or in batches."""

from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pytest

import windshift as ws
from windshift.streams.classes import Classes


def in_batch(monitor, **columns):
    monitor.run(None, **columns)
    return monitor


def singly(monitor, **columns):
    for values in zip(*columns.values(), strict=True):
        monitor.update(None, **dict(zip(columns, values, strict=True)))
    return monitor


@pytest.fixture(params=[in_batch, singly])
def watched(request):
    return lambda **columns: request.param(ws.Monitor("ddm"), **columns)


@pytest.mark.parametrize(
    ("label", "prediction", "same"),
    [
        ("3.2", "3.20", False),
        ("1,000", "1", False),
        ("2,500", "2.5", False),
        ("2,5", 2.5, True),
        ("1.000", 1, True),
        ("1.0e+00", "TRUE", True),
        ("Yes", 1, True),
        (False, "no", True),
        (np.float32(0.1), np.float32(0.1), True),
    ],
)
def test_which_spellings_are_one_class(watched, label, prediction, same):
    assert watched(y=[label], prediction=[prediction]).totals().errors == (not same)


def test_a_class_is_spelled_as_its_label_is(watched):
    assert sorted(watched(y=["no", "yes"], prediction=[1, 0]).classes) == ["no", "yes"]


@pytest.mark.parametrize("words", [["N", "Y"], ["cat", "dog"]])
def test_labels_and_predictions_with_no_class_in_common_are_refused(watched, words):
    with pytest.raises(ws.InputError, match="no class in common"):
        watched(y=words * 50, prediction=[0, 1] * 50)


@pytest.mark.parametrize(
    ("y", "prediction"),
    [
        ([-1, 1], [0, 1]),
        ([1, 2], [0, 1]),
        (["fraud", "legit"], ["fraud", "not_fraud"]),
        (["ok", "fraud"], ["ok", "attack"]),
        ([1, 2, 3], [0, 1, 2]),
        ([0, 1, 2, 3], [1, 2, 3, 4]),
        ([1, 2, 3], [0, 1, 1]),
        ([-1, 0, 1], [0, 1, 2]),
    ],
)
def test_two_codings_that_share_some_classes_are_refused(watched, y, prediction):
    with pytest.raises(ws.InputError, match=r"only one class in common|different numbers"):
        watched(y=y * 100, prediction=prediction * 100)


@pytest.mark.parametrize(
    ("y", "prediction", "is_noted"),
    [
        ([1, 2], [1, 1], False),
        ([0, 1, 2], [1, 1, 2], False),
        ([1, 1, 2], [0, 1, 2], False),
        (["a", "b", "c"], ["a", "b", "unsure"], True),
        (["ok", "ok", "fraud"], ["ok", "ok", "unknown"], True),
        ([0, 0, 0, 1], [0, 0, 0, -1], True),
    ],
)
def test_a_model_that_never_predicts_some_class_is_watched(watched, y, prediction, is_noted):
    monitor = watched(y=y * 100, prediction=prediction * 100)
    assert monitor.totals().errors == 100
    assert ("never predicted" in " ".join(monitor.overview().notes)) == is_noted


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("singly", [False, True])
def test_a_new_class_is_found_by_a_model_with_a_code_for_unsure(first, singly):
    rng, monitor = np.random.default_rng(0), ws.Monitor()
    y = first + rng.integers(3, size=4000)
    prediction = np.where(rng.random(4000) < 0.05, first - 1, y)
    y[3000::4] = first + 3
    if singly:
        for label, guess in zip(y.tolist(), prediction.tolist(), strict=True):
            monitor.update(None, label, prediction=guess)
    else:
        monitor.run(None, y, prediction=prediction)
    assert monitor.status()[None]["status"] == "degraded"


def test_a_model_that_predicts_two_of_ten_classes_is_watched(watched):
    monitor = watched(y=[*range(1, 11)] * 100, prediction=[0, 0, 3, 0, 0] * 200)
    assert monitor.totals().errors == 900


def test_a_batchs_labels_are_judged_with_its_predictions(watched):
    monitor = watched(y=["a"] * 200, prediction=["a", "a", "a", "b"] * 50)
    monitor.run(None, ["c"] * 50, prediction=["c"] * 50)
    assert monitor.totals().errors == 50


def test_three_classes_of_which_two_are_rare_are_watched(watched):
    y, prediction = [-1, *[1] * 199], [0, *[1] * 199]
    assert watched(y=y, prediction=prediction).totals().errors == 1


def test_late_labels_with_no_class_in_common_are_refused_and_leave_no_trace():
    monitor = in_batch(ws.Monitor("ddm"), prediction=[0, 1] * 50, id=range(100))
    with pytest.raises(ws.InputError, match="no class in common"):
        monitor.labels(range(100), ["N", "Y"] * 50)
    monitor.labels(range(100), [0, 1] * 50)
    assert monitor.classes == [0, 1] and monitor.totals().labels == 100


@pytest.mark.parametrize("prediction", [["b", "a"] * 100, ["unsure"] * 200])
def test_a_model_that_is_always_wrong_is_watched(watched, prediction):
    assert watched(y=["a", "b"] * 100, prediction=prediction).totals().errors == 200


def test_class_numbers_saved_by_the_first_release_keep_matching():
    classes = Classes()
    old = {"values": ["1.10", "yes", "2,000"], "numbers": {"1.1": 0, "yes": 1, "2": 2}}
    classes.restore(old | {"sided": False, "positive": None})
    assert [classes.number(each) for each in ("2,000", "YES", "1.10", "1.1")] == [2, 1, 0, 3]
    old = {"values": ["not yes", "yes"], "numbers": {"yes": 1}}
    classes.restore(old | {"sided": True, "positive": "yes"})
    assert [classes.number(each) for each in ("no", "yes")] == [0, 1]


TWELVES = [12, 12.0, "12", "12.0", "12.00", np.float32(12), Decimal("12.0")]


@pytest.mark.parametrize("id", TWELVES)
def test_every_spelling_of_an_id_matches(watched, id):
    for other in TWELVES:
        one, many = (watched(prediction=[1], id=[id]) for _ in range(2))
        one.label(other, 1), many.labels([other], [1])
        assert one.totals().labels == many.totals().labels == 1


def test_keys_are_spelled_as_ids_are(watched):
    keys = [*TWELVES, "12.5", "12.50", "012"]
    assert len(watched(prediction=[1] * len(keys), key=keys).status()) == 4


def test_a_uuid_is_its_text(watched):
    monitor = watched(prediction=[1], id=[UUID(int=7)], key=[UUID(int=8)])
    monitor.label(str(UUID(int=7)), 1)
    assert monitor.totals().labels == 1 and list(monitor.status()) == [str(UUID(int=8))]


@pytest.mark.parametrize(
    ("score", "message"),
    [(1.5, "from 0 to 1, not 1.5"), (-1, "not -1"), ("high", "a number"), ([0.5], "a number")],
)
def test_a_bad_score_is_refused(watched, score, message):
    with pytest.raises(ws.InputError, match=message):
        watched(score=[score])


def test_a_score_may_be_text_or_missing(watched):
    totals = watched(y=[1] * 5, score=["0.5", 0.2, None, "n/a", np.nan]).totals()
    assert (totals.scored, totals.errors) == (2, 1)


@pytest.mark.parametrize("feed", [in_batch, singly])
def test_ids_that_waited_in_a_state_of_the_first_release_still_match(feed):
    """Release 0.1 saved it with rows "12.0" and "13.0", and a label that came before row "14.0"."""
    monitor = ws.Monitor.load(Path(__file__).parent / "format1" / "float-ids.state")
    feed(monitor, prediction=["1.10", "yes"], id=["14.0", "15.0"])
    monitor.label("12.0", "1.10"), monitor.labels(["13.0", "15"], ["yes", "yes"])
    assert (monitor.totals().scored, monitor.totals().errors) == (4, 0)
