"""Logs, and users' own models and detectors."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import invoke
from river import drift, naive_bayes
from samples import model_log
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import windshift as ws
from windshift.detectors import DDM, RDDM

STREAM = ws.generate("sine1", 4000, drifts=[2000], width=0)
FRAME = pd.DataFrame(STREAM.X, columns=["x", "y"])


def fitted():
    return LogisticRegression().fit(FRAME[:500], STREAM.y[:500])


def test_a_detector_alarms_on_a_log_where_it_does_alone():
    y, predictions = model_log([0.1, 0.5, 0.1, 0.4])
    events = ws.Monitor("rddm").run(None, y, prediction=predictions).events
    alone = np.flatnonzero(RDDM().scan(y != predictions) == 2)
    assert [event.row for event in events] == list(alone) != []


def test_adwin_reports_one_change_once():
    y, predictions = model_log([0.1, 0.5])
    assert len(ws.Monitor("adwin").run(None, y, prediction=predictions).events) == 1


def test_an_incident_opens_improves_and_closes():
    y, predictions = model_log([0.1, 0.5, 0.1])
    worse, better, closed = ws.Monitor().run(None, y, prediction=predictions).events
    assert [each.status for each in (worse, better, closed)] == ["degraded", "degraded", "ok"]
    assert worse.incident == better.incident == closed.incident
    assert (worse.direction, better.direction) == ("worse", "better")
    assert abs(worse.onset - 3000) < 30 and abs(better.onset - 6000) < 60


@pytest.mark.parametrize(
    ("spellings", "positive"), [([0, 1], None), (["No", "Yes"], None), (["b", "a"], "a")]
)
def test_a_score_alone_predicts_the_positive_class(spellings, positive):
    y, predictions = model_log([0.1])
    spelled = np.array(spellings, object)
    result = ws.Monitor(positive=positive).run(None, spelled[y], score=0.2 + 0.6 * predictions)
    assert list(result.predictions) == list(spelled[predictions])


@pytest.mark.parametrize(
    ("y", "score", "message"),
    [(["a", "b"], [0.1, 0.9], "--positive"), ([0, 1], [0.1, 42], "from 0 to 1, not 42")],
)
def test_an_unclear_score_is_refused(y, score, message):
    with pytest.raises(ws.InputError, match=message):
        ws.Monitor().run(None, y, score=score)


def test_the_overview_says_whether_relearning_would_help():
    predictions = fitted().predict(FRAME)
    monitor = ws.Monitor()
    monitor.run(FRAME[:2000], STREAM.y[:2000], prediction=predictions[:2000])
    assert monitor.overview().keys[0].advice.action == "keep"
    monitor.run(FRAME[2000:], STREAM.y[2000:], prediction=predictions[2000:])
    advice = monitor.overview().keys[0].advice
    assert advice.deployed < 0.2 and advice.relearned > 0.8 and advice.action == "retrain"


def test_a_fitted_model_is_watched_as_its_log_would_be():
    model = fitted()
    scores = model.predict_proba(FRAME).max(axis=1)
    logged = ws.Monitor().run(FRAME, STREAM.y, prediction=model.predict(FRAME), score=scores)
    assert ws.Monitor(learner=model).run(FRAME, STREAM.y).events == logged.events != []


@pytest.mark.parametrize("method", ["auto", drift.ADWIN()])
def test_the_command_gives_the_status_of_a_python_model(method, tmp_path):
    monitor = ws.Monitor(method, fitted())
    monitor.run(FRAME, STREAM.y, key=np.arange(len(FRAME)) % 2)
    monitor.save(tmp_path / "state")
    printed = invoke("status", str(tmp_path / "state"), "--json", status=3).stdout
    assert json.loads(printed) == list(monitor.status().values())


def test_a_callback_gets_the_rows_since_the_onset_and_its_refit_counts_at_once():
    model, calls = fitted(), []

    def refit(event, X, y):
        calls.append((event, X, y))
        if event.direction == "worse":
            model.set_params(C=100).fit(X, y)  # the usual penalty would swamp a dozen rows

    result = ws.Monitor(learner=model, on_event=refit).run(FRAME, STREAM.y)
    event, X, y = calls[0]
    since = slice(event.onset, event.row + 1)
    pd.testing.assert_frame_equal(X, FRAME[since].reset_index(drop=True))
    assert list(y) == list(STREAM.y[since])
    assert np.mean((result.predictions == STREAM.y)[event.row + 1 :]) > 0.6


def test_a_callback_gets_a_frame_for_rows_of_one():
    calls = []
    monitor = ws.Monitor(learner=fitted(), on_event=lambda event, X, y: calls.append(X))
    monitor.run(FRAME[:2000], STREAM.y[:2000])
    for row in range(2000, 2050):
        monitor.update(FRAME.iloc[row], STREAM.y[row])
    assert list(calls[0].columns) == ["x", "y"]


def test_numpy_settings_are_saved_and_odd_values_are_understood_or_refused():
    monitor = ws.Monitor(max_pending=np.int64(5))
    assert monitor.update(None, 1, score=pd.NA).prediction is None
    assert ws.Monitor.load(monitor.to_bytes()).settings == monitor.settings
    with pytest.raises(ws.InputError, match="key must have one value a row"):
        ws.Monitor().run(None, prediction=[0, 1], key=3)


def test_categories_go_back_to_the_user_as_they_came():
    n, calls = np.arange(len(FRAME)), []
    frame = FRAME.assign(flag=n % 2 == 0, zone=n % 3, code=(n % 5).astype(str))
    frame["kind"] = pd.Categorical(n % 7)
    model = GaussianNB()  # it would refuse to learn "true"
    monitor = ws.Monitor(
        learner=model, categorical="zone", on_event=lambda *call: calls.append(call)
    )
    monitor.run(frame, STREAM.y)
    event, X, _ = calls[0]
    since = frame[event.onset : event.row + 1].reset_index(drop=True)
    assert X.to_dict() == since.to_dict()
    assert list(map(str, X.dtypes)) == list(map(str, since.dtypes))


@pytest.mark.parametrize("make", [naive_bayes.GaussianNB, GaussianNB])
def test_a_learning_model_relearns_and_resumes(make):
    whole = ws.Monitor(learner=make()).run(FRAME, STREAM.y)
    assert [event.kind for event in whole.events] == ["concept"]
    assert np.mean((whole.predictions == STREAM.y)[3000:]) > 0.7

    monitor = ws.Monitor(learner=make())
    first = monitor.run(FRAME[:1990], STREAM.y[:1990])
    with pytest.raises(ws.InputError, match="give load a learner"):
        ws.Monitor.load(monitor.to_bytes())
    monitor = ws.Monitor.load(monitor.to_bytes(), learner=monitor.models)
    rows = zip(FRAME[1990:2100].to_dict("records"), STREAM.y[1990:2100], strict=True)
    steps = [monitor.update(x, y).prediction for x, y in rows]
    assert [*first.predictions, *steps] == list(whole.predictions[:2100])


def test_a_plain_python_detector_works_as_the_compiled_one():
    class Mine:
        def __init__(self):
            self.inner = DDM()

        def update(self, error):
            return int(self.inner.update(error))

    mine, ours = (ws.Monitor(each, "naive-bayes").run(FRAME, STREAM.y) for each in (Mine(), "ddm"))
    assert [event.row for event in mine.events] == [event.row for event in ours.events] != []
    assert list(mine.predictions) == list(ours.predictions)


def test_a_spare_learner_starts_at_the_warning_and_takes_over_at_the_drift():
    class Scripted:
        labels = 0

        def update(self, error):
            self.labels += 1  # the first row has no prediction, so this is the row's number
            return 2 if self.labels == 2300 else int(2100 <= self.labels < 2300)

    watched = ws.Monitor(Scripted(), "naive-bayes").run(FRAME, STREAM.y)
    spare = ws.Monitor(Scripted(), "naive-bayes").run(FRAME[2100:], STREAM.y[2100:])
    np.testing.assert_allclose(watched.probabilities[2301:], spare.probabilities[201:])


def test_a_pipeline_fitted_on_documents_is_given_documents():
    texts, y = ["win money", "see you soon"], ["spam", "ham"]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, y)
    assert list(ws.Monitor(learner=model).run({"text": texts}, y).predictions) == y


def test_times_that_were_blank_at_first_are_written_as_they_come():
    y, predictions = model_log([0.1, 0.5])
    monitor = ws.Monitor()
    monitor.run(None, [0], prediction=[0], time=[None])
    (event,) = monitor.run(None, y, prediction=predictions, time=np.full(len(y), 17e11)).events
    assert event.time == 17e11


def test_a_log_with_no_predictions_is_not_passed_as_healthy():
    result = ws.Monitor().run(None, [0, 1], prediction=[None, None])
    assert "errors were not watched" in result.overview().notes[0]
