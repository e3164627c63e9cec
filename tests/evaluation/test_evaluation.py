import json
import math

import numpy as np
import pytest
from commands import invoke
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv
from sklearn.metrics import cohen_kappa_score

import windshift as ws
from windshift.evaluation import paper, paper_tables
from windshift.evaluation.scoring import kappa

STREAM = ws.generate("sine1", 6000, drifts=[3000], width=0)


def compared(methods=("ddm",), **options):
    result = ws.compare(STREAM.table, "class", methods, learner="naive-bayes", **options)
    return {standing.method: standing for standing in result.standings}


@settings(derandomize=True)
@given(st.lists(st.integers(0, 300)), st.sets(st.integers(0, 300)), st.integers(0, 80))
def test_each_alarm_is_one_first_hit_or_one_false_alarm(alarms, drifts, tolerance):
    delays = []
    for drift in sorted(drifts):
        end = min([drift + tolerance + 1, *(later for later in drifts if later > drift)])
        delays += sorted(alarm - drift for alarm in alarms if drift <= alarm < end)[:1]
    found = ws.score(alarms, drifts, tolerance)
    assert found.delays == tuple(delays)
    assert (found.hits + found.false_alarms, found.hits + found.misses) == (
        len(alarms),
        len(drifts),
    )


def test_a_miss_counts_as_the_tolerance():
    assert ws.score([110], [100, 900], 250).mean_delay == 130
    assert math.isnan(ws.score([110], []).mean_delay)


def test_kappa_is_cohens():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    predictions = np.where(rng.random(300) < 0.6, labels, rng.integers(-1, 3, size=300))
    assert kappa(labels, predictions) == pytest.approx(cohen_kappa_score(labels, predictions))


def test_methods_are_ranked_beside_the_baselines():
    standings = compared(drifts=[3000])
    assert list(standings) == [
        "ddm",
        "relearn every 1,000 rows",
        "never adapt",
        "repeat the last label",
    ]
    alone = ws.Monitor("ddm", "naive-bayes").run(STREAM.X, STREAM.y)
    assert standings["ddm"].alarms == [event.row for event in alone.events]
    assert standings["ddm"].accuracy == np.mean(alone.predictions == STREAM.y)
    assert standings["repeat the last label"].accuracy == (np.diff(STREAM.y) == 0).sum() / 6000
    assert (standings["ddm"].hits, standings["never adapt"].misses) == (1, 1)


def test_drifts_may_be_an_array():
    assert compared(drifts=np.array([5000, 3000]))["ddm"].hits == 1


def test_the_timer_relearns_from_the_rows_of_its_last_period():
    standing = compared([], relearn_every=700)["relearn every 700 rows"]
    right = 0
    for due in range(0, 6000, 700):  # the row that is due is still predicted by the old model
        start, first = max(due - 700, 0), due + 1 if due else 0
        x, y = STREAM.X[start : due + 701], STREAM.y[start : due + 701]
        fresh = ws.Monitor("ddm", "naive-bayes", params={"min_instances": 10**6}).run(x, y)
        right += np.sum((fresh.predictions == y)[first - start :])
    assert (standing.accuracy, standing.events) == (right / 6000, 0)
    with pytest.raises(ws.InputError, match="whole number of rows"):
        compared(relearn_every=0)


def test_shuffling_removes_the_drift_and_a_swap_plants_one():
    calm = ws.generate("sine1", 6000, drifts=[])
    options = {"learner": "naive-bayes", "shuffle": True, "drifts": [2000]}
    best = ws.compare(calm.X, calm.y, ["ddm"], swap=(0, 1), **options).standings[0]
    assert (best.method, best.hits) == ("ddm", 1)
    control = compared(shuffle=True)["ddm"]
    assert (control.hits, control.false_alarms) == (0, control.events)
    assert control.accuracy < 0.6


def test_a_planted_shift_is_found_by_the_default_method():
    calm = ws.generate("sine1", 6000, drifts=[])
    best = ws.compare(calm.table, "class", ["auto"], shift="x", shift_size=2).standings[0]
    assert (best.method, best.hits) == ("auto", 1)


def test_the_command_prints_a_table_json_or_csv(tmp_path):
    csv.write_csv(STREAM.table, tmp_path / "rows.csv")
    command = ["compare", tmp_path / "rows.csv", "--label", "class", "--learner", "naive-bayes"]
    command += ["--method", "ddm,ddm:min_instances=500", "--drifts", 3000]
    records = json.loads(invoke(*command, "--json", "--plot", tmp_path / "plots.html").stdout)
    assert [record["hits"] for record in records] == [1, 1, 0, 0, 0]
    assert invoke(*command, "--csv").stdout.startswith(",".join(records[0]))
    assert "relearn every 50 rows" in invoke(*command, "--relearn-every", 50).stdout
    assert "Delay and false alarms" in (tmp_path / "plots.html").read_text(encoding="utf-8")
    assert "no class 'z'" in invoke(*command, "--swap", "p,z", status=2).stderr


def test_the_running_reading_alarms_with_or_without_drift_like_the_timer(tmp_path):
    flag, running, timer = paper.READINGS[1], paper.READINGS[3], paper.ADDED[0]
    ws.Monitor("dmddm-s", params={"counts": "running"}).run(STREAM.X, STREAM.y)  # compiles once
    results = paper.reproduce(2, 5000, setups=[flag, running, timer])
    for run in results[running, "sine1"] + results[timer, "sine1"]:
        assert run["hits"] == run["calm_hits"] == 4 and run["calm_alarms"] > 25
    assert [run["calm_alarms"] for run in results[flag, "sine1"]] == [0, 0]

    # Every table and plot, with these runs standing in for the other set-ups.
    for setup in paper.SETUPS:
        for stream in paper.STREAMS:
            results.setdefault((setup, stream), results[running, stream])
    sine1 = {row[0]: row for row in paper_tables.tables(results)[0].rows}
    assert sine1["STEPD, tree"][1].endswith("(27.1)") and sine1[timer.title][-1] == "–"
    assert json.dumps(paper_tables.records(results), allow_nan=False)
    paper_tables.write_plots(tmp_path / "plots.html", results, 5000)
    assert "Accuracy along Mixed" in (tmp_path / "plots.html").read_text(encoding="utf-8")
