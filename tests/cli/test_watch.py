import os
import subprocess
import sys
from html import unescape

import numpy as np
import pyarrow as pa
import pytest
from commands import LOG_OPTIONS, events_in, invoke, log_table, spawn
from pyarrow import csv, parquet
from samples import mixed_stream

import windshift as ws

LOG = [*LOG_OPTIONS, "--id", "n"]


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csv.write_csv(log_table(), "log.csv")


@pytest.mark.parametrize("write", [csv.write_csv, parquet.write_table])
def test_the_command_agrees_with_the_library(write):
    X, y = mixed_stream()
    write(X.append_column("y", pa.array(y)), "rows")
    arguments = ["--keep-labels", 0.5, "--seed", 4, "--predictions", "out.parquet"]
    ran = invoke("watch", "rows", "--label", "y", "--events", "-", *arguments)
    result = ws.Monitor(keep_labels=0.5, seed=4).run(X, y)
    assert events_in(ran.stdout) == [event.to_dict() for event in result.events] != []
    written = parquet.read_table("out.parquet").to_pydict()
    assert written["prediction"] == list(result.predictions)
    assert written["label_used"] == list(result.label_used)
    assert result.overview().verdict in ran.stderr


def test_only_a_change_for_the_worse_fails_the_run():
    csv.write_csv(log_table()[:4000], "fall.csv")
    csv.write_csv(log_table()[4000:6000], "recovery.csv")
    options = *LOG, "--fail-on-drift", "--state", "state", "--events", "-"
    invoke("watch", "fall.csv", *options, status=3)
    events = events_in(invoke("watch", "recovery.csv", *options).stdout)
    assert [(each["direction"], each["status"]) for each in events] == [
        ("better", "degraded"),
        ("better", "ok"),
    ]


def test_without_labels_the_summary_says_what_cannot_be_seen():
    ran = invoke("watch", "log.csv", "--prediction", "said", "--ignore", "y", "--id", "n")
    assert "could not be seen" in ran.stderr


@pytest.mark.parametrize("in_order", [True, False])
def test_late_labels_count_from_their_time(in_order):
    table = log_table().append_column("t", log_table()["n"])
    csv.write_csv(table.drop_columns("y"), "rows.csv")
    labels = pa.table(
        {"n": table["n"], "y": table["y"], "t": np.arange(8000) + 500, "x": table["n"]}
    )
    csv.write_csv(labels if in_order else labels.sort_by("y"), "labels.csv")
    options = (
        *LOG,
        "--method",
        "ddm",
        "--events",
        "-",
    )  # auto's limits go by the labels for each row
    prompt = events_in(invoke("watch", "log.csv", *options).stdout)
    ran = invoke("watch", "rows.csv", *options, "--time", "t", "--labels", "labels.csv")
    late = events_in(ran.stdout)
    assert [each["time"] for each in late] == [each["row"] + 500 for each in prompt] != []
    assert "8,000 received, 0 expired, 0 duplicate, 0 unknown" in ran.stderr


def test_users_text_stays_text():
    keys = np.array(["=cmd()", "\x1b[31m[red]"])[np.arange(8000) % 2]
    spelled = np.array(["-1", "@sum"])
    table = log_table()
    columns = {name: spelled[table[name].to_numpy()] for name in ("y", "said")}
    csv.write_csv(pa.table({"k": keys, **columns}), "odd.csv")
    ran = invoke("watch", "odd.csv", *LOG_OPTIONS, "--key", "k", "--predictions", "out.csv")
    assert "\x1b" not in ran.stderr and r"\x1b[31m[red]" in ran.stderr
    written = csv.read_csv("out.csv").to_pydict()
    assert (written["key"][0], set(written["prediction"])) == ("'=cmd()", {"-1", "'@sum"})


def test_a_malformed_row_stops_the_run_or_is_set_aside(tmp_path):
    (tmp_path / "bad.csv").write_text((tmp_path / "log.csv").read_text() + "=1,2\n8000,1,1\n")
    stopped = invoke("watch", "bad.csv", *LOG, "--events", "-", status=2)
    assert "bad.csv, line 8002" in stopped.stderr
    went_on = invoke("watch", "bad.csv", *LOG, "--events", "-", "--bad-rows", "aside.csv")
    assert stopped.stdout == went_on.stdout != ""
    assert csv.read_csv("aside.csv").select(["line", "text"]).to_pylist() == [
        {"line": 8002, "text": "'=1,2"}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere.csv --label y", "nowhere.csv"),
        ("empty.csv --label y", "no rows"),
        ("log.csv --label nope", "it has n, y, said"),
        ("log.csv --label n", "look continuous"),
        ("log.csv --label y --keep-labels 2", "--keep-labels"),
        ("log.csv --label y --method dmddm-s --param alpha=2", "alpha"),
        ("log.csv --label y --method ddm --false-alarm-every 500000", "would ignore"),
        ("log.csv --label y --method ddm --label-budget 0.1", "--label-budget"),
        ("log.csv --label y --prediction said --learner knn", "ignored"),
        ("log.csv --method ddm", "needs --label"),
        ("log.csv --label y --key y", "two different roles"),
        ("log.csv --label y --labels empty.csv", "--id"),
        ("log.csv --label y --score n", "not a probability"),
        ("log.csv --label y --predictions ./log.csv", "also an input"),
        ("log.csv --label y --report link", "also an input"),
        ("log.csv --label y --state kept.jsonl", "also another output"),
        ("log.csv --label y --report no/where.html", "no folder"),
    ],
)
def test_a_mistake_gets_one_line_and_overwrites_nothing(tmp_path, arguments, message):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "kept.jsonl").write_text("precious")
    os.link("log.csv", "link")
    ran = invoke("watch", *arguments.split(), "--events", "kept.jsonl", status=2)
    (line,) = [line for line in ran.stderr.splitlines() if not line.startswith("Compiling")]
    assert message in line
    assert (tmp_path / "kept.jsonl").read_text() == "precious" or "--score" in arguments


def test_an_event_appears_while_the_pipe_is_still_open(tmp_path):
    expected = invoke("watch", "log.csv", *LOG, "--events", "-").stdout.splitlines()[0]
    lines = (tmp_path / "log.csv").read_bytes().splitlines(keepends=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with spawn("watch", "-", *LOG, "--events", "-", **pipes) as process:
        process.stdin.write(b"".join(lines[: events_in(expected)[0]["row"] + 2]))
        process.stdin.flush()
        assert process.stdout.readline().decode().strip() == expected
        process.terminate()
        assert process.wait(60) == 143
        said = process.stderr.read()
    assert b"Stopped early" in said and b"Compiling" not in said  # it came from the disk cache


def test_generate_writes_what_the_library_draws(tmp_path):
    ran = invoke("generate", "sine2", "--rows", 500, "--drifts", "100,300", "--width", 0)
    drawn = ws.generate("sine2", 500, drifts=[100, 300], width=0).table
    assert csv.read_csv(pa.BufferReader(ran.stdout.encode())).to_pylist() == drawn.to_pylist()


def test_the_demo_finds_its_two_changes(tmp_path):
    said = invoke("demo").stderr
    assert "Status: degraded" in said and "The share of 'BR'" in said
    page = unescape((tmp_path / "windshift-demo.html").read_text(encoding="utf-8"))
    for text in ("reference.parquet", "recall, estimated", "'goods' is 'gift cards'</b>"):
        assert text in page
    assert page.count("of the added errors") == 1


def test_help_loads_no_heavy_library():
    check = "import sys, windshift.cli; assert not {'numba', 'numpy', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
    assert "--false-alarm-every" in invoke("watch", "--help").stdout


@pytest.mark.parametrize("none_yet", ["", "n,y,t\n"])
def test_a_daily_job_on_bare_scores_may_start_before_any_label(tmp_path, none_yet):
    days = [("1,0.9,1", none_yet), ("2,0.1,2\n3,0.1,4", "n,y,t\n1.0,yes,3\n2,pending,3\n")]
    options = "--label y --score p --id n --time t --missing pending --state state"
    for day, (rows, labels) in enumerate(days):
        (tmp_path / f"rows{day}").write_text(f"n,p,t\n{rows}\n")
        (tmp_path / f"labels{day}").write_text(labels)
        invoke("watch", f"rows{day}", "--labels", f"labels{day}", *options.split())
    totals = ws.Monitor.load("state").totals()
    assert (totals.rows, totals.labels, totals.errors) == (3, 1, 0)


def test_the_summary_shows_a_stray_class(tmp_path):
    (tmp_path / "odd.csv").write_text("y,said\nfraud,Fraud\npending,legit\n")
    assert "fraud, pending, legit\n" in invoke("watch", "odd.csv", *LOG_OPTIONS).stderr


@pytest.mark.parametrize("bad", [0, 1])
def test_compare_sets_bad_rows_aside_too(tmp_path, bad):
    (tmp_path / "odd.csv").write_text("x,y\n" + "1,a\n2,b\n" * 20 + "1,a,extra\n" * bad)
    options = "--label y --method ddm --learner naive-bayes --bad-rows bad.csv"
    assert "40 rows" in invoke("compare", "odd.csv", *options.split()).stderr
    assert (tmp_path / "bad.csv").read_text().count("extra") == bad
