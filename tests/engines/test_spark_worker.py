from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from fleets import ROLES, Fleet, comparable

import windshift as ws
from windshift.engines.spark_reference import SharedReference
from windshift.engines.spark_results import EVENTS
from windshift.engines.spark_worker import Worker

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


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("output", ["events", "status", "metrics"])
def test_a_reference_and_late_labels_give_the_results_of_one_process(task, output):
    fleet = Fleet(task)
    rows = fleet.rows.append_column("order", fleet.rows["tx"])
    both = pa.concat_tables([rows, fleet.labels], promote_options="default")
    names = [*fleet.rows.column_names, "y"]
    both = both.select([*names, "order"]).append_column("is_label", both["order"].is_null())
    worker = Worker(names, ROLES, None, {}, 1 << 30, output)
    reference, batch, stream = SharedReference(fleet.reference, ROLES), [], {}
    for key in "abc":
        own, saved = both.filter(pc.field("shop") == key).sort_by("at"), None
        for part in worker.whole_key(key, own[::-1].to_batches(), reference):
            batch += part.to_pylist()
        for part in (own[:1500], own[1500:-10], own[-10:]):
            records, saved = worker.more_of_key(key, part.to_batches(), saved, reference)
            stream |= {(key, r.get("id"), r.get("start_row"), r.get("metric")): r for r in records}
    expected = fleet.results()[output]
    assert comparable(batch) == expected
    assert comparable(stream.values()) == expected
