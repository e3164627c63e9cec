import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from commands import LOG_OPTIONS, events_in, invoke, log_table
from pyarrow import csv, parquet

from windshift import Monitor
from windshift.job import checkpoint
from windshift.job.watch import Job
from windshift.streams.files import progress

LOG = [*LOG_OPTIONS, "--id", "n"]


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csv.write_csv(log_table(), "log.csv")
    invoke("watch", "log.csv", *LOG, "--events", "whole.jsonl", "--predictions", "whole.csv")


def carry_on(*sources, predictions="out.csv", status=0):
    outputs = ["--events", "out.jsonl", "--predictions", predictions, "--state", "state"]
    return invoke("watch", *sources, *LOG, *outputs, status=status)


def assert_as_if_uninterrupted():
    assert Path("out.jsonl").read_text() == Path("whole.jsonl").read_text() != ""
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()


@pytest.mark.parametrize("predictions", ["out.csv", "out.parquet"])
def test_a_crash_between_checkpoints_repeats_and_loses_nothing(monkeypatch, predictions):
    def crash_at_every_third_chunk(job):
        chunks.append(job.rows)
        if len(chunks) % 3 == 0:
            raise Crash
        if len(chunks) % 3 == 1:
            job._save()

    chunks = []
    monkeypatch.setattr(progress, "CHUNK_ROWS", 1500)
    with monkeypatch.context() as patch:
        patch.setattr(Job, "_save_if_due", crash_at_every_third_chunk)
        for _ in range(3):
            with pytest.raises(Crash):
                carry_on("log.csv", predictions=predictions)
    carry_on("log.csv", predictions=predictions)
    if predictions == "out.csv":
        assert_as_if_uninterrupted()
    else:
        assert parquet.read_table(predictions)["row"].to_pylist() == list(range(8000))


def test_tomorrows_file_and_a_grown_file_carry_on():
    table = log_table()
    csv.write_csv(table[:2010], "monday.csv")
    carry_on("monday.csv")
    csv.write_csv(table[2010:3000], "tuesday.csv")
    carry_on("monday.csv", "tuesday.csv")
    csv.write_csv(table[2010:], "tuesday.csv")
    carry_on("tuesday.csv")
    assert "0 rows and 0 events" in carry_on("tuesday.csv").stderr
    assert_as_if_uninterrupted()


def test_a_run_goes_on_once_its_bad_row_is_mended():
    lines = Path("log.csv").read_text().splitlines(keepends=True)
    Path("mend.csv").write_text("".join([*lines[:5000], "oops\n", *lines[5001:]]))
    carry_on("mend.csv", status=2)
    shutil.copy("log.csv", "mend.csv")
    assert "3,001 rows" in carry_on("mend.csv").stderr
    assert_as_if_uninterrupted()


def test_lines_added_to_an_output_between_runs_are_kept():
    carry_on("log.csv")
    with open("out.jsonl", "a") as file:
        file.write("mine\n")
    carry_on("log.csv")
    assert Path("out.jsonl").read_text().endswith("mine\n")


def test_a_state_that_does_not_fit_is_refused_and_kept():
    carry_on("log.csv")
    assert "seed was 0 and is now 1" in carry_on("log.csv", "--seed", 1, status=2).stderr
    with checkpoint.locked(Path("state")):
        assert "another process" in carry_on("log.csv", status=2).stderr
    carry_on("log.csv")
    assert_as_if_uninterrupted()
    Path("state").write_bytes(damaged := Path("state").read_bytes()[:-1])
    assert "damaged" in carry_on("log.csv", status=2).stderr
    assert Path("state").read_bytes() == damaged


def test_a_drift_fails_a_run_once_though_its_report_cannot_be_written():
    Path("report.html").mkdir()
    carry_on("log.csv", "--fail-on-drift", "--report", "report.html", status=2)
    carry_on("log.csv", "--fail-on-drift", status=3)
    carry_on("log.csv", "--fail-on-drift")


def test_a_drift_fails_the_run_after_a_crash_just_past_the_last_save(monkeypatch):
    def save_and_crash(monitor, path):
        save(monitor, path)
        raise Crash

    save = Monitor.save
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Monitor, "save", save_and_crash)
        patch.setattr(Job, "_save_if_due", lambda job: None)
        carry_on("log.csv", "--fail-on-drift")
    assert "0 rows" in carry_on("log.csv", "--fail-on-drift", status=3).stderr


def test_columns_and_some_settings_may_change_between_runs():
    def events_of(day, *options):
        table = log_table()[100 * day : 100 * day + 100]
        features = {"x": [1] * 100} | ({"channel": ["web"] * 100} if day else {})
        csv.write_csv(pa.table(table.to_pydict() | features), f"{day}.csv")
        arguments = [f"{day}.csv", *LOG, "--state", "state", "--events", f"{day}.jsonl", *options]
        invoke("watch", *arguments)
        return [(e["kind"], e["features"]) for e in events_in(Path(f"{day}.jsonl").read_text())]

    assert events_of(0) == []
    assert events_of(1) == [("input", ["channel"])]
    assert events_of(2, "--ignore", "x", "--false-alarm-every", 1e6, "--max-memory", "1GB") == []
    assert Monitor.load("state").settings.false_alarm_every == 1e6
