"""A regressor's log, from the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import events_in, invoke

ROLES = "--label", "sold", "--prediction", "forecast"


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), np.arange(3000)
    forecasts = rng.uniform(20, 200, len(rows)).round(3)
    sold = (forecasts + rng.normal(0, 5, len(rows)) + 10 * (rows >= 2000)).round(3)
    return pd.DataFrame({"id": rows, "at": rows, "forecast": forecasts, "sold": sold})


def first_event():
    return next(
        event for event in events_in(Path("e.jsonl").read_text()) if event["kind"] == "concept"
    )


@pytest.mark.parametrize("digits", [0, 3])
def test_a_log_is_told_in_its_own_terms(log, digits):
    log = log[["forecast", "sold"]].round(digits)
    log.to_csv("log.csv", index=False, float_format="%.10g")
    outputs = "--events", "e.jsonl", "--predictions", "p.parquet", "--report", "r.html"
    said = invoke("watch", "log.csv", *ROLES, *outputs).stderr
    assert 2000 <= first_event()["row"] < 2035
    assert "under-predicts" in said and "MAE" in said and "accuracy" not in said
    assert pd.read_parquet("p.parquet").prediction.tolist() == log.forecast.tolist()
    assert "under-predicts" in Path("r.html").read_text(encoding="utf-8")


def test_with_the_task_amounts_are_read_as_other_numbers_are(log):
    log[["forecast", "sold"]].to_csv("log.csv", index=False, sep=";", decimal=",")
    invoke("watch", "log.csv", *ROLES, "--task", "regression", "--events", "e.jsonl")
    assert 2000 <= first_event()["row"] < 2035


@pytest.mark.parametrize(("spelling", "marks"), [("${:,.2f}", ".,"), ("{:,.0f}", ",.")])
def test_formatted_amounts_show_the_task_too(log, spelling, marks):
    table = (log[["forecast", "sold"]] * 20).map(spelling.format).assign(size="1.5")
    table = table.map(lambda cell: cell.translate(str.maketrans(".,", marks)))
    for name, rows in (("a.csv", table[:2995]), ("b.csv", table[2995:])):
        rows.to_csv(name, index=False, sep=";")
        said = invoke("watch", name, *ROLES, "--state", "s").stderr
    mae = float(said.split("  MAE")[1].split()[0])
    assert mae == pytest.approx(20 * (log.sold - log.forecast).abs().mean(), rel=0.01)


@pytest.mark.parametrize("task", [(), ("--task", "regression")])
def test_late_labels_over_two_runs(log, task):
    log[["id", "at", "sold"]].assign(at=log["at"] + 100).to_csv("labels.csv", index=False)
    options = *ROLES, "--labels", "labels.csv", "--id", "id", "--time", "at"
    options += "--state", "s", "--events", "e.jsonl"
    for name, rows, more in (("a.csv", log[:2050], ()), ("b.csv", log[2050:], task)):
        rows.drop(columns="sold").to_csv(name, index=False)
        invoke("watch", name, *options, *more)
    assert 2100 <= first_event()["row"] < 2135
    invoke("status", "s", status=3)
