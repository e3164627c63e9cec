import json

import numpy as np
import pyarrow as pa
import pytest
from samples import mixed_stream, model_log
from sklearn.linear_model import LogisticRegression, SGDClassifier

import windshift as ws
from windshift.monitor import reference

GOOD, BAD = model_log([0.05], spell=2000), model_log([0.4], spell=2000)


def referred(method="ddm", **columns):
    monitor = ws.Monitor(method)
    monitor.set_reference(None, GOOD[0], prediction=GOOD[1], **columns)
    return monitor


@pytest.mark.parametrize("method", ["ddm", "lfr"])
def test_a_model_that_is_bad_from_its_first_row_is_found(method):
    monitor = referred(method)
    result = monitor.run(None, BAD[0], prediction=BAD[1], time=10 * np.arange(2000))
    first, status = result.events[0], monitor.status()[None]
    assert 0 <= first.onset <= first.row < 100
    assert first.onset_time == 10 * first.onset
    assert (status["status"], status["rows"], monitor.totals().labels) == ("degraded", 2000, 2000)
    assert status["reference"] == np.mean(GOOD[0] != GOOD[1])
    assert status["current"] == pytest.approx(0.4, abs=0.07)
    assert json.loads(json.dumps(status)) == status
    assert "first stretch" not in monitor.overview().verdict


def test_a_reference_in_parts_is_the_whole():
    monitor = ws.Monitor("ddm")
    for part in np.split(np.arange(2000), [1, 1500]):
        monitor.set_reference(None, GOOD[0][part], prediction=GOOD[1][part])
    events = monitor.run(None, BAD[0], prediction=BAD[1]).events
    assert events == referred().run(None, BAD[0], prediction=BAD[1]).events != []


@pytest.mark.parametrize("rows", [0, 10])
def test_a_reference_outlasts_saving_and_serves_later_keys(rows):
    def finish(monitor):
        return monitor.run(None, BAD[0], prediction=BAD[1], key=["late"] * 2000).events

    monitor = referred()
    monitor.run(None, GOOD[0][:rows], prediction=GOOD[1][:rows], key=["first"] * rows)
    loaded = ws.Monitor.load(monitor.to_bytes())
    assert loaded.has_reference
    assert finish(loaded) == finish(referred()) != []


def test_a_key_with_too_few_rows_borrows_the_pooled_reference():
    keys = np.repeat(["easy", "hard", "rare"], [2000, 1990, 10])
    y, predictions = (np.concatenate(pair) for pair in zip(GOOD, BAD, strict=True))
    monitor = ws.Monitor("ddm")
    monitor.set_reference(None, y, prediction=predictions, key=keys)
    for key in ("hard", "rare", "new"):
        monitor.run(None, BAD[0], prediction=BAD[1], key=[key] * 2000)
    found = {key: (each["status"], each["reference"]) for key, each in monitor.status().items()}
    wrong = y != predictions
    pooled = ("degraded", wrong.mean())
    assert found == {"hard": ("ok", wrong[keys == "hard"].mean()), "rare": pooled, "new": pooled}
    assert monitor.overview().verdict.startswith("Of 3 keys, 2 degraded and 1 ok. The worst is ")


def test_features_alone_will_do_for_a_log():
    rng, monitor = np.random.default_rng(0), ws.Monitor("d3")
    monitor.set_reference(rng.normal(size=(1000, 2)))
    shifted = rng.normal(4, size=(200, 2))
    events = monitor.run(shifted, GOOD[0][:200], prediction=GOOD[1][:200]).events
    assert events[0].kind == "input"
    assert 0 <= events[0].onset <= events[0].row < 100
    assert "for errors the stream's own first stretch served" in monitor.overview().verdict


def test_a_learner_learns_the_reference():
    X, y = mixed_stream()
    whole = ws.Monitor("ddm", "naive-bayes").run(X[:1400], y[:1400])
    monitor = ws.Monitor("ddm", "naive-bayes")
    monitor.set_reference(X[:1100], y[:1100])
    assert list(monitor.run(X[1100:1400], y[1100:1400]).predictions) == list(
        whole.predictions[1100:]
    )


@pytest.mark.parametrize("learns", [False, True])
def test_a_users_model_is_judged_on_the_reference(learns):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = X[:, 0] > 0
    model = SGDClassifier(random_state=0) if learns else LogisticRegression().fit(X, y)
    monitor = ws.Monitor("ddm", model)
    monitor.set_reference(X, y)
    result = monitor.run(X[:30], ~y[:30], key=["a"] * 30)
    assert np.mean(result.predictions[:5] == y[:5]) == 1
    assert result.events[0].kind == "concept"


def test_only_the_latest_rows_under_the_cap_serve(monkeypatch):
    monkeypatch.setattr(reference, "REPLAYED_BYTES", 44 * 1500)
    monitor = ws.Monitor("ddm")
    for y, predictions in (BAD, GOOD):
        monitor.set_reference(None, y, prediction=predictions)
    monitor.run(None, GOOD[0], prediction=GOOD[1])
    assert monitor.status()[None]["reference"] == np.mean((GOOD[0] != GOOD[1])[-1500:])


def test_misuse_is_named():
    with pytest.raises(ws.InputError, match="no rows"):
        ws.Monitor().set_reference(None, [], prediction=[])
    with pytest.raises(ws.InputError, match="first rows had a prediction"):
        referred().set_reference(None, [1])
    monitor = referred()
    with pytest.raises(ws.InputError, match="these rows have none"):
        monitor.run(pa.table({"a": [1.0]}), [1])
    monitor.run(None, [1], prediction=[1])
    with pytest.raises(ws.InputError, match="before the first production row"):
        monitor.set_reference(None, [1], prediction=[1])
