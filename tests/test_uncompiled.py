"""With NUMBA_DISABLE_JIT=1, the same code runs as plain Python and finds the same drifts."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa

import windshift as ws


def drifts():
    rng, rows = np.random.default_rng(0), 700
    x = rng.random(rows)
    said = x > 0.5
    y = said ^ (np.arange(rows) >= 600)
    table = pa.table({"x": x, "shop": rng.choice(["a", "b", "c"], rows)})
    late = ws.Monitor()
    late.labels(np.arange(rows), y)
    results = [
        ws.Monitor().run(table, y),
        late.run(table, prediction=said, id=np.arange(rows)),
        ws.Monitor("ddm", "hoeffding-tree").run(table, y),
    ]
    return [[[event.kind, event.row] for event in each.events] for each in results]


def test_plain_python_finds_the_same_drifts():
    command = [sys.executable, "-W", "error::RuntimeWarning", __file__]
    printed = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    expected = drifts()
    assert all(expected)
    assert json.loads(printed) == expected


if __name__ == "__main__":
    print(json.dumps(drifts()))
