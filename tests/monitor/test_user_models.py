"""A user's model sees what the user passed, and is left as it was."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from river import compose, feature_extraction, linear_model, naive_bayes, preprocessing
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

import windshift as ws

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG, ROWS = np.random.default_rng(0), 400
FRAME = pd.DataFrame(
    {
        "unit price": RNG.normal(size=ROWS),
        "zone": RNG.integers(4, size=ROWS),
        "shop": pd.Categorical(RNG.choice(["b", "a", "c"], ROWS)),
        "tier": pd.Categorical(RNG.choice([30, 10, 20], ROWS)),
    }
)
NUMBERS = FRAME[["unit price", "zone"]]
Y = ((FRAME["unit price"] > 0) ^ (FRAME["shop"] == "a") ^ (FRAME["tier"] == 10)).to_numpy(int)
EASY = (FRAME["unit price"] > 0.5).to_numpy(int)


class Quiet:
    def update(self, error):
        return 0


class AlarmAt:
    def __init__(self, label):
        self.left = label

    def update(self, error):
        self.left -= 1
        return 2 * (self.left == 0)


class Pick(TransformerMixin, BaseEstimator):
    def __init__(self, columns):
        self.columns = columns

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[self.columns]


def lightgbm():
    return LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, min_data_per_group=5)


def one_hot():
    return make_column_transformer((OneHotEncoder(), ["zone", "shop"]), remainder="passthrough")


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(Pick(["unit price"]), LogisticRegression()),
        Pipeline([("no", "passthrough"), ("hot", one_hot()), ("fit", LogisticRegression())]),
        lightgbm(),
        make_pipeline("passthrough", lightgbm()),
    ],
)
def test_a_fitted_model_predicts_as_it_does_alone(model):
    expected = model.fit(FRAME, Y).predict_proba(FRAME).max(axis=1)
    tables = [FRAME, pa.table(FRAME), FRAME.to_dict("records"), FRAME.to_dict("list")]
    for X in tables:
        result = ws.Monitor(Quiet(), model).run(X, Y)
        np.testing.assert_allclose(result.probabilities, expected)
    for rows in (FRAME[:9].to_dict("records"), [row for _, row in FRAME[:9].iterrows()]):
        monitor = ws.Monitor(Quiet(), model)
        np.testing.assert_allclose([monitor.update(x).probability for x in rows], expected[:9])


@pytest.mark.parametrize(
    ("model", "fitted_on", "X"),
    [
        (LogisticRegression(), NUMBERS.to_numpy(), NUMBERS),
        (LogisticRegression(), NUMBERS, FRAME[FRAME.columns[::-1]]),
        (LogisticRegression(), NUMBERS.to_numpy(), NUMBERS.to_numpy().tolist()),
        (LogisticRegression(), sparse.csr_array(NUMBERS), sparse.csc_matrix(NUMBERS)),
        (lightgbm(), FRAME.drop(columns="tier"), pl.from_pandas(FRAME.drop(columns="tier"))),
        (make_pipeline(DictVectorizer(), LogisticRegression()), *[FRAME.to_dict("records")] * 2),
        (
            make_pipeline(CountVectorizer(analyzer="char"), LogisticRegression()),
            list(FRAME["shop"]),
            FRAME[["shop"]],
        ),
        (
            make_pipeline(CountVectorizer(analyzer="char"), LogisticRegression()),
            list(FRAME["shop"]),
            pl.Series(list(FRAME["shop"])),
        ),
    ],
)
def test_a_table_is_reshaped_only_for_a_model_that_needs_it(model, fitted_on, X):
    expected = model.fit(fitted_on, Y).predict_proba(fitted_on).max(axis=1)
    np.testing.assert_allclose(ws.Monitor(Quiet(), model).run(X, Y).probabilities, expected)


def test_a_model_gets_an_ignored_column_that_it_needs_and_names_one_that_is_absent():
    model = LogisticRegression().fit(NUMBERS, EASY)
    result = ws.Monitor(Quiet(), model, ignore="zone").run(NUMBERS, EASY)
    assert list(result.predictions) == list(model.predict(NUMBERS))
    with pytest.raises(ws.InputError, match="needs the columns zone"):
        ws.Monitor(Quiet(), model).run(NUMBERS.rename(columns={"zone": "area"}), EASY)
    with pytest.raises(ws.InputError, match="needs the column 'zone' to learn"):
        ws.Monitor(Quiet(), SGDClassifier().fit(NUMBERS, EASY), ignore="zone").run(NUMBERS, EASY)


class Spy(BaseEstimator):
    seen = ()

    def partial_fit(self, X, y, classes):
        self.classes_, self.seen = classes, [*self.seen, X]

    def predict(self, X):
        self.seen = [*self.seen, X]
        return np.zeros(X.shape[0], int)


@pytest.mark.parametrize(
    "X",
    [FRAME, pl.from_pandas(NUMBERS), np.ones((ROWS, 2), np.int8), sparse.csr_matrix(NUMBERS)],
)
def test_a_model_learns_from_the_kind_of_table_that_it_predicts(X):
    monitor = ws.Monitor(Quiet(), Spy())
    monitor.run(X, Y)
    seen = monitor.models[None].seen
    assert len(seen) > 20
    for each in seen:
        assert type(each) is type(X)
        assert repr(getattr(each, "dtypes", None)) == repr(getattr(X, "dtypes", None))
        assert getattr(each, "dtype", None) == getattr(X, "dtype", None)


def test_a_river_pipeline_scores_as_it_does_alone():
    model = compose.Select("zone") | preprocessing.OneHotEncoder()
    model |= linear_model.LogisticRegression()
    y, alone, expected = FRAME["zone"] % 2 == 0, model.clone(), []
    for x, label in zip(FRAME.to_dict("records"), y, strict=True):
        expected.append(max(alone.predict_proba_one(x).values()))
        alone.learn_one(x, label)
    before = pickle.dumps(model)
    np.testing.assert_allclose(ws.Monitor(Quiet(), model).run(FRAME, y).probabilities, expected)
    monitor = ws.Monitor(Quiet(), model)
    steps = map(monitor.update, FRAME.to_dict("records"), y)
    np.testing.assert_allclose([step.probability for step in steps], expected)
    assert pickle.dumps(model) == before


def test_a_text_is_learned_however_many_others_came_before_its_label(monkeypatch):
    monkeypatch.setattr("windshift.streams.vocabulary.FIRST_VALUES", 5)
    monkeypatch.setattr("windshift.streams.vocabulary.RECENT_ROWS", 5)
    monitor = ws.Monitor(
        Quiet(), feature_extraction.BagOfWords(on="t") | naive_bayes.MultinomialNB()
    )
    for row in range(100):
        monitor.update({"t": f"word{row} is here"}, id=row)
    monitor = ws.Monitor.load(monitor.to_bytes(), learner=monitor.models, method=Quiet())
    monitor.labels([50, 51], ["this", "that"])
    assert monitor.update({"t": "word51"}).prediction == "that"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        SGDClassifier(random_state=0, early_stopping=True),
        SGDClassifier(random_state=0, class_weight="balanced"),
        MLPClassifier(8, random_state=0, early_stopping=True, learning_rate_init=0.1),
        OneVsRestClassifier(SGDClassifier(random_state=0, early_stopping=True)),
    ],
)
def test_settings_that_need_all_the_rows_do_not_stop_learning(model, fitted):
    model = clone(model).fit(NUMBERS, EASY) if fitted else model
    before, monitor = pickle.dumps(model), ws.Monitor(Quiet(), model)
    assert np.mean((monitor.run(NUMBERS, EASY).predictions == EASY)[200:]) > 0.8
    assert pickle.dumps(model) == before
    assert repr(monitor.models[None]) == repr(model)


def test_a_new_column_does_not_stop_a_model_from_relearning():
    monitor = ws.Monitor(AlarmAt(200), SGDClassifier(random_state=0))
    monitor.run(NUMBERS[:100], EASY[:100])
    result = monitor.run(FRAME[100:], EASY[100:])
    assert [event.kind for event in result.events] == ["input", "concept"]
    assert np.mean((result.predictions == EASY[100:])[200:]) > 0.8


def test_a_frozen_model_is_never_taught():
    model = FrozenEstimator(SGDClassifier(random_state=0).fit(NUMBERS, EASY))
    expected = list(model.predict(NUMBERS))
    assert list(ws.Monitor(Quiet(), model).run(NUMBERS, 1 - EASY).predictions) == expected
    assert list(model.predict(NUMBERS)) == expected


def test_a_callback_after_loading_gets_the_table_that_it_would_have():
    frame, calls = FRAME.assign(e=list(RNG.random((ROWS, 3), np.float32))), []
    monitor = ws.Monitor(AlarmAt(50), on_event=print)
    monitor.run(frame, prediction=Y, id=range(ROWS))
    saved, on_event = monitor.to_bytes(), lambda event, X, y: calls.append(X)
    (event,) = ws.Monitor.load(saved, method=AlarmAt(50), on_event=on_event).labels(range(ROWS), Y)
    pd.testing.assert_frame_equal(calls[0], frame[event.onset : 50].reset_index(drop=True))
