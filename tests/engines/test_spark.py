import os
import shutil
import sys

import numpy as np
import pyarrow as pa
import pytest
from fleets import Fleet, comparable
from pyarrow import parquet
from samples import model_log

import windshift as ws

sql = pytest.importorskip("pyspark.sql")
pytestmark = [pytest.mark.spark, pytest.mark.skipif(not shutil.which("java"), reason="needs Java")]

RNG = np.random.default_rng(0)
Y, SAID = model_log([0.05, 0.5], spell=3000)
SEQ = np.arange(len(Y))
TABLE = pa.table(
    {
        "seq": SEQ,
        "shop": np.array(["a", "b", None], object)[SEQ % 3],
        "at": pa.array(SEQ * 1_500_000, pa.timestamp("us")),
        "y": pa.array(Y, mask=RNG.random(len(Y)) < 0.1),
        "said": SAID,
        "amount.usd": pa.array(RNG.normal(size=len(Y)) + 3 * (SEQ > 4500), mask=SEQ % 50 == 0),
        "card": np.array(["visa", "amex"])[RNG.integers(2, size=len(Y))],
    }
)
ROLES = {"prediction": "said", "key": "shop", "time": "at"}


@pytest.fixture(scope="module")
def session():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.execution.arrow.maxRecordsPerBatch": 300,
        "spark.sql.session.timeZone": "Asia/Tokyo",
    }
    session = sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def local_events():
    events = ws.Monitor(ignore="seq").run(TABLE, "y", **ROLES).events
    assert {event.kind for event in events} == {"concept", "input"}
    return by_id(event.to_dict() for event in events)


def by_id(events):
    return {event["id"]: event for event in events}


def shuffled(table):
    return table.take(RNG.permutation(len(table)))


def test_a_batch_gives_the_events_of_one_process(session, tmp_path):
    expected = local_events()
    parquet.write_table(shuffled(TABLE), tmp_path / "rows.parquet")
    rows = session.read.parquet(str(tmp_path)).repartition(3)
    events = ws.spark.watch(rows, label="y", order="seq", **ROLES).collect()
    assert by_id(event.asDict() for event in events) == expected


def test_a_regressors_floats_are_amounts(session):
    forecasts = RNG.uniform(20, 200, 900)
    sold = forecasts + RNG.normal(0, 5, 900) + 15 * (SEQ[:900] >= 700)
    table = pa.table({"seq": SEQ[:900], "shop": ["a"] * 900, "said": forecasts, "y": sold})
    roles = {"key": "shop", "order": "seq", "prediction": "said"}
    events = ws.spark.watch(session.createDataFrame(table), "y", **roles).collect()
    assert "under-predicts" in events[0].summary and 700 <= events[0].row < 735


def test_a_restarted_stream_gives_them_too_and_reports_late_rows(session, tmp_path):
    expected, folder = local_events(), tmp_path / "rows"
    folder.mkdir()
    parts = [TABLE[:3020], pa.concat_tables([TABLE[3020:], TABLE[:1]])]
    for index, part in enumerate(parts):
        parquet.write_table(shuffled(part), folder / f"{index}.parquet")
        rows = session.readStream.schema(session.read.parquet(str(folder)).schema).parquet(
            str(folder)
        )
        writer = ws.spark.watch(rows, label="y", order="seq", **ROLES).writeStream
        writer = writer.trigger(availableNow=True).option(
            "checkpointLocation", str(tmp_path / "kept")
        )
        writer.start(str(tmp_path / "events")).awaitTermination()
    events = [event.asDict() for event in session.read.parquet(str(tmp_path / "events")).collect()]
    assert [(each["key"], each["after"]) for each in events if each["kind"] == "late"] == [("a", 1)]
    assert len(events) == len(expected) + 1
    assert by_id(each for each in events if each["kind"] != "late") == expected


@pytest.mark.parametrize("roles", [{"prediction": "said"}, {}, {"positive": 0}])
def test_spark_ml_output_with_nan_labels_gives_the_events_of_its_scores(session, roles):
    from pyspark.ml.functions import array_to_vector

    chance = np.where(SAID, 0.5, 0) + np.random.default_rng(1).uniform(0.1, 0.4, len(Y))
    y = np.where((SEQ > 1000) & (SEQ % 2 == 0), np.nan, Y)
    table = pa.table({"seq": SEQ, "shop": ["a"] * len(Y), "y": y, "said": SAID * 1.0, "p": chance})
    roles = {"key": "shop", "score": "p", **roles}
    table = table if "prediction" in roles else table.drop_columns("said")
    rows = session.createDataFrame(table)
    rows = rows.withColumn("p", array_to_vector(sql.functions.array(1 - rows.p, rows.p)))
    events = ws.spark.watch(rows, label="y", order="seq", **roles).collect()

    if "positive" in roles:
        table = table.drop_columns("p").append_column("p", [1 - chance])
    monitor = ws.Monitor(ignore="seq", positive=roles.pop("positive", None))
    expected = by_id(event.to_dict() for event in monitor.run(table, "y", **roles).events)
    assert by_id(event.asDict() for event in events) == expected != {}


@pytest.mark.parametrize("streaming", [False, True])
def test_arrays_and_vectors_are_embeddings(session, tmp_path, streaming):
    from pyspark.ml.functions import array_to_vector

    points = np.random.default_rng(2).normal(size=(len(Y), 8)) + 2 * (SEQ > 4000)[:, None]
    vectors = pa.array(list(points), mask=SEQ % 50 == 7)
    table = pa.table({"seq": SEQ, "shop": ["a"] * len(Y), "array": vectors, "vector": vectors})
    parquet.write_table(table, tmp_path / "rows.parquet")
    rows = session.read.parquet(str(tmp_path))
    rows = session.readStream.schema(rows.schema).parquet(str(tmp_path)) if streaming else rows
    vector = sql.functions.when(rows.vector.isNotNull(), array_to_vector(rows.vector))
    events = ws.spark.watch(rows.withColumn("vector", vector), key="shop", order="seq")
    if streaming:
        writer = events.writeStream.format("memory").queryName("events")
        writer.trigger(availableNow=True).start().awaitTermination()
        events = session.table("events")
    local = ws.Monitor(learner="none", ignore="seq").run(table, key="shop").events
    assert any(4000 < event.row < 4500 for event in local)
    assert by_id(each.asDict() for each in events.collect()) == by_id(e.to_dict() for e in local)


def test_a_longer_probability_vector_gives_the_highest(session):
    from windshift.engines.spark_columns import score

    rows = session.createDataFrame([([0.2, 0.1, 0.7],), (None,)], "p array<double>")
    assert [row[0] for row in rows.select(score(rows, "p", True, None)).collect()] == [0.7, None]
    with pytest.raises(Exception, match="give prediction too"):
        rows.select(score(rows, "p", False, None)).collect()


def test_mistakes_are_named(session, monkeypatch):
    rows = session.createDataFrame(TABLE)
    with monkeypatch.context() as patch, pytest.raises(ws.InputError, match=r"4\.1 or later"):
        patch.setattr("pyspark.__version__", "3.5.1")
        ws.spark.watch(rows, label="y", order="seq", **ROLES)
    with pytest.raises(ws.InputError, match="no column 'nope'"):
        ws.spark.watch(rows, label="nope", order="seq", **ROLES)
    with pytest.raises(ws.InputError, match="no method 'nope'"):
        ws.spark.watch(rows, label="y", order="seq", method="nope", **ROLES)
    with pytest.raises(Exception, match="more than max_key_bytes"):
        ws.spark.watch(rows, label="y", order="seq", max_key_bytes=1000, **ROLES).collect()


@pytest.mark.parametrize(
    ("task", "output", "streaming"),
    [
        ("classification", "events", True),
        ("classification", "metrics", False),
        ("regression", "events", False),
        ("regression", "status", True),
    ],
)
def test_a_reference_and_late_labels_give_the_results_of_one_process(
    session, tmp_path, task, output, streaming
):
    fleet = Fleet(task)

    def frame(name, table, streaming=streaming):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        parquet.write_table(shuffled(table), folder / f"{len(table)}.parquet")
        rows = session.read.parquet(str(folder))
        return session.readStream.schema(rows.schema).parquet(str(folder)) if streaming else rows

    results = ws.spark.watch(
        frame("rows", fleet.rows),
        label="y",
        order="tx",
        id="tx",
        reference=frame("good", fleet.reference, streaming=False),
        labels=frame(
            "labels", fleet.labels[:-30] if streaming else fleet.labels.drop_columns("shop")
        ),
        output=output,
        **ROLES,
    )
    if streaming:
        query = results.writeStream.format("memory").queryName(output).start()
        query.processAllAvailable()
        frame("labels", fleet.labels[-30:])
        query.processAllAvailable()
        query.stop()
        results = session.table(output)
    found = [row.asDict() for row in results.collect()]
    assert comparable(found[-3:] if output == "status" else found) == fleet.results()[output]
