"""The commands of docs/recipes.md, as they are written there."""

import json
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from commands import spawn, wait_for
from pyarrow import csv
from samples import model_log

import windshift as ws

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
(SCHEMA,) = re.findall(r"^```sql\n(.*?)^```", PAGE, re.S | re.M)
NIGHTLY, SERVICE, GATE = re.findall(r"^```bash\n(.*?)^```", PAGE, re.S | re.M)
START = datetime(2025, 3, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, hook):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALERT_URL", hook.url)


def status_of(script):
    command = f'windshift() {{ {shlex.quote(sys.executable)} -m windshift "$@"; }}\n{script}'
    return subprocess.run(["bash", "-ec", command]).returncode


def payments(error_rates):
    """2,000 a day."""
    y, said = model_log(error_rates, 2000)
    words = np.array(["legit", "fraud"])
    return pa.table(
        {
            "tx": np.arange(len(y)),
            "at": [START + timedelta(days=n / 2000) for n in range(len(y))],
            "amount": np.random.default_rng(1).random(len(y), np.float32),
            "decision": words[said],
            "outcome": words[y],
        }
    )


def test_a_nightly_job_uses_labels_filled_in_on_rows_already_read(database, hook, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database.url)
    database.run(*SCHEMA.split(";")[:-1])
    log = payments([0.05, 0.5, 0.5])
    database.add("truth", log)
    database.run("create index truth_tx on truth (tx)")
    for day in range(3):
        database.run(
            "insert into payments (tx, at, amount, decision) "
            f"select tx, at, amount, decision from truth where tx / 2000 = {day}",
            f"update payments set labelled_at = '{START + timedelta(days=day, hours=12)}', "
            "outcome = (select outcome from truth where truth.tx = payments.tx) "
            f"where tx / 2000 = {day - 1}",
        )
        assert status_of(NIGHTLY) == 0
        totals = ws.Monitor.load("fraud.state").totals()
        assert (totals.rows, totals.labels) == (2000 * (day + 1), 2000 * day)
        assert len(hook.texts) == (day == 2)
    assert hook.texts[0].startswith("Incident opened at 2025-03-03")


@pytest.mark.kafka
def test_a_service_on_kafka_alerts_while_it_runs(hook, monkeypatch):
    from brokers import MockCluster

    log = payments([0.05, 0.5])
    log = log.set_column(1, "at", log["at"].cast(pa.string()))
    with MockCluster() as cluster:
        monkeypatch.setenv("BROKERS", cluster.address)
        for row in log.to_pylist():
            outcome = {"tx": row["tx"], "outcome": row.pop("outcome")}
            cluster.producer.produce("payments", json.dumps(row), partition=0)
            cluster.producer.produce("outcomes", json.dumps(outcome), partition=0)
        assert cluster.producer.flush(30) == 0
        with spawn(*shlex.split(SERVICE.replace("\\\n", ""))[1:]) as service:
            try:
                wait_for(lambda: hook.texts or service.poll() is not None)
            finally:
                service.terminate()
        assert service.returncode == 143
    assert [text.split()[:2] for text in hook.texts] == [["Incident", "opened"]]


@pytest.mark.parametrize(
    ("error_rates", "status"), [((0.05, 0.04), 0), ((0.02, 0.15), 3), ((0.3, 0.3), 3)]
)
def test_a_gate_stops_a_candidate_that_is_worse_or_under_the_bound(error_rates, status):
    for name, rate in zip(("current", "candidate"), error_rates, strict=True):
        csv.write_csv(payments([rate]).drop_columns(["tx", "at"]), f"{name}.csv")
    assert status_of(GATE) == status
