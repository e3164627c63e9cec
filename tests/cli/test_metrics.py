"""The table of metrics, requirements and model versions, from the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import events_in, invoke
from scipy.special import softmax


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    scores = softmax(6 * rng.normal(size=(4000, 3)), axis=1)
    y = (scores.cumsum(1) < rng.random((4000, 1))).sum(1)
    y[2000:] = np.where(rng.random(2000) < 0.3, (y[2000:] + 1) % 3, y[2000:])
    log = pd.DataFrame(scores, columns=["p_ant", "p_bee", "p_cat"])
    log["label"], log["model"] = (
        np.array(["ant", "bee", "cat"])[y],
        np.repeat(["1.9", "1.10"], 2000),
    )
    log.to_csv("log.csv", index=False)
    return log.assign(right=scores.argmax(1) == y)


def watch(*arguments, status=0):
    return invoke(
        "watch", "log.csv", "--label", "label", "--score", "p_*", *arguments, status=status
    )


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl"])
def test_the_table_is_written(log, kind):
    options = "--metric", "roc-auc", "--metric", "accuracy", "--window", "2000"
    watch("--model-version", "model", "--metrics", f"m.{kind}", *options)
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    table = readers.get(kind, lambda name: pd.read_json(name, lines=True))(f"m.{kind}")
    assert table.metric.tolist() == ["roc-auc", "accuracy"] * 2
    assert table.realized[1::2].tolist() == pytest.approx(
        [log.right[:2000].mean(), log.right[2000:].mean()]
    )


def test_a_breach_and_a_worse_version_reach_the_events_and_the_status():
    options = "--model-version", "model", "--require", "accuracy>=0.8"
    watch(*options, "--events", "events.jsonl", "--state", "state")
    told = " ".join(each["summary"] for each in events_in(Path("events.jsonl").read_text()))
    assert "accuracy>=0.8 is breached" in told and "version '1.10'" in told
    invoke("status", "state", status=3)


def test_an_unknown_format_is_refused_before_the_run():
    watch("--metrics", "m.xls", "--events", "events.jsonl", status=2)
