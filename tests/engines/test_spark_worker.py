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
