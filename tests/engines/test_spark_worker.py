from pathlib import Path

import numpy as np
import pyarrow as pa

import windshift as ws
from windshift.engines.spark_worker import EVENTS, Worker

SEQ = np.arange(3000)
Y = SEQ % 2
WRONG = np.where(SEQ < 2000, SEQ % 19 == 0, SEQ % 3 > 0)
ROWS = pa.record_batch([["a"] * len(Y), Y, Y ^ WRONG, SEQ], ["c0", "c1", "c2", "c3"])
WORKER = Worker(
    ["shop", "y", "said"], {"y": "y", "prediction": "said", "key": "shop"}, None, {}, 1 << 30
)


def test_a_checkpoint_of_the_first_release_carries_on():
    saved = Path(__file__).with_name("version-1.state").read_bytes()  # of the first 2,000 rows
    (late, drift, *_), saved = WORKER.more_of_key("a", [ROWS[1995:1998], ROWS[2000:]], saved)
    assert (late["kind"], late["after"]) == ("late", 3)
    assert drift["status"] == "degraded" and 2000 < drift["row"] < 2100
    assert set(drift) == set(EVENTS.names)
    assert ws.Monitor.load(saved).totals().rows == len(Y)


def test_a_regressors_key_is_watched_across_batches():
    forecasts = SEQ % 7
    sold = forecasts + SEQ % 3 - 1 + 3 * (SEQ >= 2000)
    rows = pa.record_batch([ROWS["c0"], sold, forecasts, SEQ], ROWS.schema.names)
    worker = Worker(WORKER.names, WORKER.roles, None, {"task": "regression"}, 1 << 30)
    _, saved = worker.more_of_key("a", [rows[:2002]], None)
    (drift, *_), _ = worker.more_of_key("a", [rows[2002:]], saved)
    assert "under-predicts" in drift["summary"] and 2000 < drift["row"] < 2050
