"""Which task the rows show, and amounts on their way through the monitor."""

import numpy as np
import pytest

import windshift as ws

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 3))
FORECASTS = 50 + 15 * X[:, 0]
Y = FORECASTS + RNG.normal(0, 4, len(X))
CODES = RNG.integers(77, size=len(X))
GUESSES = RNG.integers(77, size=len(X))
STARS = RNG.integers(2, 11, size=len(X)) / 2


def singly(monitor, y, predictions):
    for label, prediction in zip(y.tolist(), predictions.tolist(), strict=True):
        monitor.update(None, label, prediction=prediction)


@pytest.mark.parametrize(
    ("y", "predictions", "task"),
    [
        (Y, FORECASTS, "regression"),
        (Y.round(), FORECASTS.round(), "regression"),
        (Y.round(1).astype(str), FORECASTS.round(1).astype(str), "regression"),
        (None, FORECASTS, "regression"),
        (None, (1000 * FORECASTS).round(), "regression"),
        (Y, np.full(len(Y), 50.0), "regression"),
        (Y / 200, FORECASTS / 200, "regression"),
        (CODES, np.where(X[:, 0] < 1, CODES, GUESSES), "classification"),
        (CODES, np.where(X[:, 0] < -0.3, CODES, GUESSES), "classification"),
        (None, CODES, "classification"),
        (STARS, np.roll(STARS, 1), "classification"),
    ],
)
def test_the_task_is_inferred(y, predictions, task):
    monitor = ws.Monitor()
    monitor.run(None, y, prediction=predictions)
    assert monitor.task == ws.Monitor.load(monitor.to_bytes()).task == task
    assert bool(monitor.classes) == (task == "classification")


@pytest.mark.parametrize(
    ("y", "predictions", "message"),
    [
        (None, FORECASTS.round(), "could be amounts or classes"),
        (CODES, GUESSES, "could be amounts or classes"),
        (CODES % 2, np.abs(FORECASTS) / 200, "give probabilities as the score"),
    ],
)
def test_what_is_in_doubt_must_be_said(y, predictions, message):
    with pytest.raises(ws.InputError, match=message):
        ws.Monitor().run(None, y, prediction=predictions)
    assert ws.Monitor(task="regression").run(None, y, prediction=predictions).is_regression


def test_row_by_row_whole_amounts_are_not_left_as_classes():
    with pytest.raises(ws.InputError, match="now look like amounts"):
        singly(ws.Monitor(), Y.round()[:100], FORECASTS.round()[:100])
    monitor = ws.Monitor()
    singly(monitor, CODES, np.where(X[:, 0] < 1, CODES, GUESSES))
    assert len(monitor.classes) == 77


def test_a_doubt_can_be_settled_on_the_way():
    monitor = ws.Monitor()
    monitor.run(None, CODES[:5], prediction=GUESSES[:5])
    with pytest.raises(ws.InputError, match="could be amounts or classes"):
        monitor.run(None, CODES, prediction=GUESSES)
    with pytest.raises(ws.InputError, match="cannot become regression"):
        monitor.reconfigure(task="regression")
    monitor.reconfigure(task="classification")
    monitor.run(None, CODES, prediction=GUESSES)
    assert monitor.totals().rows == 5 + len(CODES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ws.Monitor(task="ranking"), "task must be"),
        (lambda: ws.Monitor("ddm", task="regression"), "ddm needs classes"),
        (lambda: ws.Monitor("ddm").run(None, Y, prediction=FORECASTS), "ddm needs classes"),
        (lambda: ws.Monitor(task="regression").run(X, Y), "learners are classifiers"),
        (lambda: ws.Monitor(task="regression").run(X, score=X[:, 0] ** 0), "a score is"),
        (lambda: ws.Monitor(metric="f1").run(X, Y, prediction=Y), "f1 is for classes"),
        (lambda: ws.Monitor(task="regression").update(None, "low", prediction=1), "not 'low'"),
        (lambda: ws.Monitor().run(None, Y, prediction=Y * np.inf), "at most 1e"),
        (lambda: ws.Monitor(task="classification").run(X, Y, prediction=Y), "look continuous"),
    ],
)
def test_what_does_not_suit_the_task_is_refused(call, message):
    with pytest.raises(ws.InputError, match=message):
        call()


def test_early_corrected_and_assumed_labels_count_as_amounts():
    monitor = ws.Monitor(assume_label=0, assume_after=2)
    monitor.labels(["a", "b"], [-3, 7])  # before anything shows the task
    monitor.run(None, prediction=[1.125, 2.375, 3.625], id=["a", "b", "c"])
    monitor = ws.Monitor.load(monitor.to_bytes())
    monitor.label("a", -3.0)
    monitor.label("b", 2.5)
    monitor.run(None, [1.0] * 3, prediction=[1.0] * 3)
    overview = monitor.overview()
    assert overview.accuracy is None
    assert overview.mae == pytest.approx((4.125 + 0.125 + 3.625) / 6)
    assert [overview.late_labels[name] for name in ("duplicate", "corrected", "assumed")] == [1] * 3


def test_the_metrics_are_a_regressors():
    monitor = ws.Monitor(window=len(Y))
    monitor.run(X, Y, prediction=FORECASTS)
    realized = {row["metric"]: row["realized"] for row in monitor.metrics().to_pylist()}
    assert list(realized) == ["mae", "rmse", "mape", "bias"]
    assert realized["mae"] == pytest.approx(np.abs(FORECASTS - Y).mean())
    assert realized["bias"] == pytest.approx((FORECASTS - Y).mean())


def test_a_fitted_regressor_is_watched_and_its_callback_gets_amounts():
    from sklearn.linear_model import Ridge

    model, calls, y = Ridge().fit(X, Y), [], Y + 20 * (np.arange(len(Y)) >= 1000)
    result = ws.Monitor(learner=model, on_event=lambda *given: calls.append(given)).run(X, y)
    assert np.allclose(result.predictions, model.predict(X))
    event, rows, labels = calls[0]
    assert "under-predicts" in event.summary
    assert np.array_equal(labels, y[event.onset : event.row + 1])
    assert np.array_equal(rows, X[event.onset : event.row + 1])
    with pytest.raises(ws.InputError, match="must be fitted"):
        ws.Monitor(learner=Ridge())
    with pytest.raises(ws.InputError, match="the model's is regression"):
        ws.Monitor(learner=model, task="classification")


def learning_regressors():
    from river import linear_model, optim, preprocessing
    from sklearn.linear_model import SGDRegressor

    linear = linear_model.LinearRegression(optim.SGD(0.02), intercept_lr=0.02)
    return [preprocessing.StandardScaler() | linear, SGDRegressor(eta0=0.1, random_state=0)]


@pytest.mark.parametrize("which", range(2))
def test_a_regressor_that_learns_starts_again_after_a_drift(which):
    rows, monitor = np.tile(X, (3, 1)), ws.Monitor(learner=learning_regressors()[which])
    y = np.concatenate([Y, Y, 100 - Y])
    result = monitor.run(rows, y)
    first = next(event for event in result.events if event.kind == "concept")
    assert 3000 <= first.row < 3040
    assert np.abs(result.predictions - y)[-300:].mean() < 4
    assert monitor.status()[None]["status"] == "ok"
