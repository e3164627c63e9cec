import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import model_log
from sklearn.linear_model import LogisticRegression

import windshift as ws


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_threads_lose_no_row_or_label(frequent_switches):
    monitor = ws.Monitor("ddm")

    def serve(thread):
        for row in range(1000):
            id = f"{thread}-{row}"
            step = monitor.update({"x": row}, id=id, prediction=thread, key=row % 7)
            assert step.prediction == thread
            monitor.label(id, thread)
            if row % 250 == 0:
                monitor.run({"x": [1, 2]}, [0, 0], prediction=[0, 0], key=[0, 1])
                ws.Monitor.load(monitor.to_bytes()).status()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(serve, range(6)))
    totals = monitor.totals()
    assert (totals.rows, totals.labels, totals.errors) == (6048, 6048, 0)


def test_a_callback_may_feed_the_monitor_without_spoiling_the_step():
    y, predictions = model_log([0.05, 0.6], spell=300)
    monitor = ws.Monitor("ddm", on_event=lambda *_: monitor.update(None, 7, prediction=7))
    steps = [monitor.update(None, a, prediction=b) for a, b in zip(y, predictions, strict=True)]
    assert [step.prediction for step in steps] == list(predictions)
    assert monitor.totals().rows == 600 + monitor.totals().concept_events > 600


def test_ids_stay_with_their_rows_when_a_callback_feeds_mid_batch():
    X = np.random.default_rng(0).normal(size=(900, 2))
    model = LogisticRegression().fit(X, X[:, 0] > 0)
    y = model.predict(X) ^ (np.arange(900) % 20 == 0) ^ (np.arange(900) // 300 == 1)
    monitor = ws.Monitor("ddm", model, on_event=lambda *_: monitor.run(X[:3]))
    given = np.where(np.arange(900) < 600, y, np.nan)
    assert monitor.run(X, given, id=np.arange(900)).events
    monitor.labels(np.arange(600, 900), y[600:])
    assert monitor.totals().errors == np.sum(model.predict(X) != y)
