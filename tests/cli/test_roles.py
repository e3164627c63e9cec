"""The reference, the status, keys, missing labels and skipped rows, from the command."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from commands import LOG_OPTIONS, events_in, invoke, log_table
from pyarrow import csv, parquet

import windshift as ws
from windshift.job import watch as watching

GOOD, BAD = log_table()[:2000], log_table()[2000:4000]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def watch(*arguments, status=0):
    return invoke("watch", *arguments, *LOG_OPTIONS, status=status)


def saved(name, content):
    if isinstance(content, str):
        Path(name).write_text(content)
    else:
        csv.write_csv(content, name)
    return name


def test_a_reference_in_two_files_is_taken_once():
    reference = [
        "--reference",
        saved("a.csv", GOOD[:900]),
        "--reference",
        saved("b.csv", GOOD[900:]),
    ]
    options = [*reference, "--id", "n", "--state", "state", "--events", "-"]
    runs = [watch(saved(f"{i}.csv", BAD[i : i + 1000]), *options) for i in (0, 1000)]
    monitor = ws.Monitor()
    monitor.set_reference(None, GOOD["y"], prediction=GOOD["said"])
    events = monitor.run(None, BAD["y"], prediction=BAD["said"]).events
    assert events_in(runs[0].stdout + runs[1].stdout) == [each.to_dict() for each in events] != []
    assert "concept   degraded" in runs[0].stderr
    assert json.loads(invoke("status", "state", "--json", status=3).stdout) == [
        monitor.status()[None]
    ]


def test_a_reference_cannot_join_a_state_that_is_under_way():
    options = [saved("good.csv", GOOD), "--id", "n", "--state", "state"]
    watch(*options)
    assert invoke("status", "state").stdout.startswith("ok")
    assert "no reference" in watch(*options, "--reference", "good.csv", status=2).stderr


def test_a_reference_may_have_only_features():
    rng = np.random.default_rng(0)
    saved("reference.csv", pa.table({"x": rng.normal(size=2000)}))
    saved("log.csv", GOOD[:500].append_column("x", pa.array(rng.normal(3, size=500))))
    ran = watch("log.csv", "--id", "n", "--reference", "reference.csv", "--events", "-")
    assert events_in(ran.stdout)[0]["features"] == ["x"]


def test_several_columns_make_one_key():
    rows = "a,b,y,said\nx,1,0,0\nx,1.0,0,0\nx,2,0,0\nx/1,,0,0\nx,1/,0,0\n"
    watch(saved("log.csv", rows), "--key", "a", "--key", "b", "--predictions", "out.csv")
    assert csv.read_csv("out.csv")["key"].to_pylist() == ["x/1", "x/1", "x/2", "x\\/1/", "x/1\\/"]


@pytest.mark.parametrize("twice", ["--id n --id m", "--param a=1 --param a=2"])
def test_no_repeated_option_is_dropped(twice):
    stderr = watch(saved("log.csv", GOOD), *twice.split(), status=2).stderr
    assert "more than once" in stderr or "two values" in stderr


@pytest.mark.parametrize(
    ("rows", "reference", "labels", "errors"),
    [
        ("NA,EU\nEU,EU\n", "", 1, 0),
        ("NA,EU\nEU,NA\nNA,NA\nNULL,EU\n", "", 3, 2),
        ("NA,EU\nEU,EU\n", "NA,EU\n", 2, 1),
        ("NA,1\n1,NA\n0,0\n", "", 2, 0),
        ("None,1\n1,None\n0,0\n", "", 2, 0),
        ("-,0\n0,0\n", "", 1, 0),
        ("None,legit\nfraud,legit\n", "", 1, 1),
        ("None,cat\ndog,dog\n", "", 1, 0),
        ("None,cat\ndog,dog\n", "None,cat\n", 2, 1),
        ("None,mild\nsevere,None\n", "", 2, 2),
        ("-,+\n+,+\n", "", 2, 1),
        ("-,1\n1,-\n", "", 2, 2),
    ],
)
def test_na_is_a_class_or_is_counted(rows, reference, labels, errors):
    given = ["--reference", saved("reference.csv", f"y,said\n{reference}")] if reference else []
    ran = watch(saved("log.csv", f"y,said\n{rows}"), *given, "--state", "state")
    totals = ws.Monitor.load("state").totals()
    assert (totals.labels, totals.errors) == (labels, errors)
    assert ("Took 1 label spelled" in ran.stderr) == (labels < totals.rows)


@pytest.mark.parametrize(
    ("words", "options", "labels"),
    [("0 1 None", [], 2), ("0 1 None", ["--missing", ""], 3), ("mild severe None", [], 3)],
)
def test_none_among_a_learners_labels_in_parquet(words, options, labels):
    for word in words.split():  # one file each, so that the state must remember the others
        parquet.write_table(pa.table({"x": [len(word)], "y": [word]}), f"{word}.parquet")
        invoke("watch", f"{word}.parquet", "--label", "y", "--state", "state", *options)
    assert ws.Monitor.load("state").totals().labels == labels


def test_a_late_label_na_is_a_class_that_the_model_predicts():
    saved("labels.csv", "n,t,y\n1,2,NA\n")
    options = ["--labels", "labels.csv", "--id", "n", "--time", "t"]
    assert "100.0% on those" in watch(saved("log.csv", "n,t,said\n1,1,NA\n"), *options).stderr


def test_skipping_most_rows_is_a_failure_until_rows_are_read_again():
    text = Path(saved("log.csv", GOOD)).read_text()
    options = ["--id", "n", "--bad-rows", "bad.csv", "--state", "state"]
    for _ in range(2):
        said = watch(saved("log.csv", text + "oops\n" * 2001), *options, status=2).stderr
        assert "2,001 of 4,001" in said and "No drift" not in said and "Status: unknown" in said
    assert invoke("status", "state").stdout.startswith("unknown")
    watch(saved("next.csv", log_table()[4000:4100]), *options)


def test_a_later_export_fills_in_labels():
    table = log_table()[:3000].append_column("t", pa.array(np.arange(3000)))
    waiting = pa.array(table["y"].to_numpy(), mask=np.arange(3000) >= 1500)
    options = ["--id", "n", "--time", "t", "--state", "state"]
    watch(saved("export.csv", table.set_column(1, "y", waiting)[:2000]), *options)
    assert "500 new labels" in watch(saved("export.csv", table[1000:2500]), *options).stderr
    watch(saved("export.csv", table[1000:]), *options)
    totals = ws.Monitor.load("state").totals()
    wrong = np.sum(table["y"].to_numpy() != table["said"].to_numpy())
    assert (totals.rows, totals.labels, totals.errors) == (3000, 3000, wrong)


def test_a_pattern_makes_columns_one_embedding():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(2000, 8)) + 2 * (np.arange(2000) >= 1500)[:, None]
    saved("log.csv", pa.table({**GOOD.to_pydict(), **{f"e_{j}": vectors[:, j] for j in range(8)}}))
    watch("log.csv", "--id", "n", "--embedding", "e_*", "--state", "state")
    assert (
        "embedding was ['e_*']"
        in watch("log.csv", "--id", "n", "--state", "state", status=2).stderr
    )


def test_late_labels_are_matched_by_every_key_and_the_id():
    saved("log.csv", "n,t,a,b,said\n1,1,x,p,c\n1,2,x,q,d\n")
    labels = [saved(f"{b}.csv", f"n,t,a,b,y\n1,5,x,{b},{y}\n") for b, y in ("qd", "pc")]
    options = ["--labels", labels[0], "--labels", labels[1], "--key", "a", "--key", "b"]
    said = watch("log.csv", "--id", "n", "--time", "t", *options).stderr
    assert "100.0% on those" in said and "2 (100.0% of rows)" in said


def test_the_memory_limit_reaches_the_sorting():
    options = [saved("log.csv", GOOD.take(np.arange(2000)[::-1])), "--time", "n"]
    assert "out of time order" in watch(*options, "--max-memory", "50000", status=2).stderr


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("runs", [[["1.csv"], ["2.csv"]], [["1.csv", "2.csv"]]])
def test_labels_that_an_export_has_gained_count_before_its_new_rows(step, runs):
    log = log_table()[:3000].append_column("at", [np.arange(3000)])
    early = log[:2000].set_column(1, "y", pa.array(log["y"].to_pylist()[:1500] + [None] * 500))
    saved("1.csv", early.take(np.arange(2000)[::step]))
    saved("2.csv", log.take(np.arange(3000)[::step]))
    for files in runs:
        said = watch(*files, "--id", "n", "--time", "at", "--state", "s", "--events", "-")
    (event,) = events_in(said.stdout)
    assert event["direction"] == "worse" and abs(event["onset"] - 2000) < 20
    assert "3,000 (100.0% of rows)" in said.stderr


def test_codes_in_a_log_match_those_of_a_typed_reference():
    table = GOOD.append_column("zip", [["01234", "90210"] * 1000]).drop_columns("n")
    parquet.write_table(table, "good.parquet")
    saved("log.csv", table)
    assert not watch("log.csv", "--reference", "good.parquet", "--events", "-").stdout


def test_a_span_on_times_that_are_not_dates_is_noted():
    saved("log.csv", GOOD.append_column("day", [20260101 + np.arange(2000) // 100]))
    assert "took them for seconds" in watch("log.csv", "--time", "day", "--window", "1d").stderr
    assert "took them for seconds" not in watch("log.csv", "--time", "day").stderr


def test_a_label_that_a_later_export_has_changed_corrects_the_first():
    log = log_table()[:3000].append_column("at", [np.arange(3000)])
    options = "--id", "n", "--time", "at", "--state", "s"
    at_first = pa.chunked_array([*log["y"][:2000].chunks, *log["said"][2000:].chunks])
    saved("log.csv", log.set_column(1, "y", at_first))
    assert "Status: ok" in watch("log.csv", *options).stderr
    changed = np.count_nonzero(at_first.to_numpy() != log["y"].to_numpy())
    for name, rows in (("log.csv", log), ("again.csv", log[100:])):
        saved(name, rows)
        said = watch(name, *options).stderr
        assert "Status: degraded" in said and f"{changed} received" in said
        rate = float(said.partition("The error rate is ")[2].partition("%")[0])
        assert rate == pytest.approx(changed / 10, abs=1)


def export(name, rows, wrong=(), day_rows=1):
    """The model is right but for the `wrong` rows."""
    n = np.array(rows)
    columns = {"n": n, "at": n // day_rows, "shop": n % 3, "said": n % 2}
    return saved(name, pa.table(columns | {"y": (n + np.isin(n, wrong)) % 2}))


def test_a_label_may_change_under_any_key_and_change_back():
    options = "--id", "n", "--time", "at", "--key", "shop", "--state", "s"
    for number, wrong in enumerate([(), range(50, 60), range(50, 53), range(50, 60)]):
        watch(export(f"{number}.csv", range(number, 100), wrong), *options)
        totals = ws.Monitor.load("s").totals()
        assert (totals.rows, totals.errors) == (100, len(wrong))


@pytest.mark.parametrize("day_rows", [1, 100])
def test_a_label_may_change_between_the_exports_of_one_run(day_rows):
    first = export("a.csv", range(200), day_rows=day_rows)
    second = export("b.csv", range(100, 300), range(100, 110), day_rows)
    assert "0 unknown, 10 corrected" in watch(first, second, "--id", "n", "--time", "at").stderr


def test_only_the_latest_rows_of_all_keys_are_held_for_corrections(monkeypatch):
    monkeypatch.setattr(watching, "CORRECTABLE_ROWS", 40)
    options = "--id", "n", "--time", "at", "--key", "shop", "--state", "s"
    watch(export("a.csv", range(100)), *options)
    said = watch(export("b.csv", range(1, 100), range(57, 67)), *options).stderr
    assert "3 unknown, 7 corrected" in said


@pytest.mark.parametrize("names", [("a.csv", "b.parquet"), ("a.parquet", "b.csv")])
def test_exports_overlap_whichever_way_they_spell_true(names):
    for name, n in zip(names, (np.arange(200), np.arange(100, 300)), strict=True):
        truths = {"y": n % 2 > 0, "said": n % 2 > 0, "member": n % 3 > 0}
        if name.endswith("csv"):
            saved(name, pa.table({"at": n, "x": n} | {k: v.astype(str) for k, v in truths.items()}))
        else:
            parquet.write_table(pa.table({"at": n, "x": n} | truths), name)
        watch(name, "--time", "at", "--key", "member", "--state", "s")
    monitor = ws.Monitor.load("s")
    assert (monitor.totals().rows, len(monitor.status())) == (300, 2)
