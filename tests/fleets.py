"""Three shops' logs with a reference and late labels, and what one process makes of them."""

import json

import numpy as np
import pyarrow as pa

import windshift as ws

ROLES = {"y": "y", "prediction": "said", "time": "at", "key": "shop", "id": "tx"}


class Fleet:
    """Shop c has too few rows in the reference for one of its own."""

    def __init__(self, task):
        rng, n = np.random.default_rng(0), np.arange(7200)
        shop = np.where(n < 1200, np.where(n % 20, n % 2, 2), n % 3)
        if task == "regression":
            said = rng.normal(size=len(n))
            y = said + rng.normal(size=len(n)) * (1 + shop) / 4 + 2 * (n > 4500)
        else:
            said = rng.integers(2, size=len(n))
            y = said ^ (rng.random(len(n)) < np.where(n > 4500, 0.5, 0.03 + 0.05 * shop))
        columns = {"tx": n, "at": pa.array(n * 10**6, pa.timestamp("us")), "y": y, "said": said}
        columns |= {"shop": np.array(list("abc"))[shop], "size": rng.normal(size=len(n))}
        log = pa.table(columns)
        self.reference, self.rows = log[:1200].drop_columns("tx"), log[1200:].drop_columns("y")
        arrivals = pa.array(n * 10**6 + 100_500_000, pa.timestamp("us"))
        self.labels = log.select(["tx", "y", "shop"]).append_column("at", arrivals)[1200:]

    def results(self):
        monitor, labels = ws.Monitor(), self.labels
        monitor.set_reference(self.reference, **ROLES | {"id": None})
        events = monitor.labels(labels["tx"], labels["y"], labels["at"])
        events += monitor.run(self.rows, **ROLES | {"y": None}).events + monitor.settle()
        assert {event.key for event in events} == set("abc")
        return {
            "events": comparable(event.to_dict() for event in events),
            "status": comparable(monitor.status().values()),
            "metrics": comparable(monitor.metrics().to_pylist()),
        }


def _as_json(segment):
    return json.dumps(segment) if isinstance(segment, dict) else segment


def comparable(records):
    records = [r | {"segment": _as_json(r.get("segment"))} for r in records]
    return sorted(
        records,
        key=lambda r: (r["key"], r.get("row", r.get("start_row")), r.get("metric", r.get("id"))),
    )
