"""One monitor for each key of a Spark DataFrame."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from windshift.engines import spark_columns
from windshift.engines.spark_reference import SharedReference
from windshift.engines.spark_results import SCHEMAS
from windshift.engines.spark_worker import Worker, from_pandas
from windshift.errors import require
from windshift.extras import needed
from windshift.monitor.monitor import Monitor

pyspark = needed("pyspark", "spark")
functions = needed("pyspark.sql.functions", "spark")
types = needed("pyspark.sql.types", "spark")
arrow_types = needed("pyspark.sql.pandas.types", "spark")

_OLDEST = (4, 1)  # the first whose `applyInArrow` takes an iterator


def watch(
    df: Any,
    label: str | None = None,
    *,
    key: str,
    order: str,
    prediction: str | None = None,
    score: str | None = None,
    id: str | None = None,
    time: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reference: Any = None,
    labels: Any = None,
    output: str = "events",
    max_key_bytes: int = 1 << 30,
    **settings: Any,
) -> Any:
    """The events of a batch or streaming DataFrame, as `windshift watch --key` would give them.

    `order` sorts a key's rows and is not a feature. `reference` is a DataFrame of rows from when
    the model was good, and `labels` one of late labels, with the `id`, `label` and `time` columns.
    `output` may be "status" or "metrics" instead. Other keywords are those of `Monitor`.
    """
    # A platform brings its own PySpark, whatever the extra asks for.
    require(
        tuple(map(int, pyspark.__version__.split(".")[:2])) >= _OLDEST,
        f"windshift needs PySpark {_OLDEST[0]}.{_OLDEST[1]} or later, not {pyspark.__version__}",
    )
    require(output in SCHEMAS, f"output is one of {', '.join(SCHEMAS)}, not {output!r}")
    if labels is not None:
        df, labels = _paired(df, labels, label, id, time, key)
    given = {"y": label, "prediction": prediction, "score": score, "time": time, "key": key}
    given["id"] = None if labels is None else id
    roles = {role: name for role, name in given.items() if name}
    ignore, categorical = (
        [each] if isinstance(each, str) else each for each in (ignore, categorical)
    )
    for name in [*roles.values(), order, *filter(None, [id]), *ignore, *categorical]:
        require(
            name in df.columns, f"there is no column {name!r}: there are {', '.join(df.columns)}"
        )
    if not (label or prediction or score) and settings.get("method", "auto") == "auto":
        settings.setdefault("learner", "none")
    checked = Monitor(**settings)  # here, so that a mistake is not an executor's traceback
    require(
        label or not checked.needs_labels, f"the method {checked.settings.method} needs a label"
    )
    require(
        not checked.has_python_parts, "on Spark, use built-in methods and learners, and no callback"
    )

    dropped = {order, id, *ignore} - set(roles.values())
    names = [name for name in df.columns if name not in dropped]
    # Classes that are whole numbers travel faster as they are.
    texts = [
        name
        for frame in (df, labels)
        for name in (label, prediction)
        if frame is not None and name in frame.columns
        if not isinstance(frame.schema[name].dataType, types.IntegralType)
    ]
    texts += [key, *categorical, roles.get("id")]

    def selected(frame: Any, wanted: list[str]) -> list[Any]:
        return [
            spark_columns.score(frame, name, bool(prediction), checked.settings.positive)
            if name == score
            else spark_columns.plain(frame, name, text=name in texts, exact=name == time)
            for name in wanted
        ]

    time_type = spark_columns.time_type(df.schema[time].dataType) if time else None
    worker = Worker(names, roles, time_type, settings, max_key_bytes, output)
    rows = _numbered(df, [*selected(df, names), spark_columns.plain(df, order, False, exact=True)])
    if labels is not None:
        wanted = [roles[role] for role in ("id", "y", "time", "key")]
        late = labels.select(*selected(labels, wanted)).toDF(
            *(f"c{names.index(n)}" for n in wanted)
        )
        rows = rows.withColumn("is_label", functions.lit(False)).unionByName(
            late.withColumn("is_label", functions.lit(True)), allowMissingColumns=True
        )
    shared = None
    if reference is not None:
        require(not reference.isStreaming, "the reference must be a batch DataFrame")
        wanted = [name for name in names if name in reference.columns and name != id]
        require(wanted, "the reference has none of the rows' columns")
        if by := [name for name in (order, time) if name and name in reference.columns]:
            reference = reference.orderBy(spark_columns.named(by[0]))
        table = _numbered(reference, selected(reference, wanted)).toArrow()
        require(len(table), "the reference has no rows")
        require(
            table.nbytes <= max_key_bytes,
            f"the reference has more than max_key_bytes ({max_key_bytes:,}): give a sample of it",
        )
        shared = SharedReference(worker.named(table, wanted), roles)
    return _applied(rows, f"c{names.index(key)}", worker, shared)


def _paired(
    df: Any, labels: Any, label: str | None, id: str | None, time: str | None, key: str
) -> tuple[Any, Any]:
    """The rows with a label column, and the labels with a key."""
    require(label and id and time, "labels need label, id and time")
    for name in (label, id, time):
        require(name in labels.columns, f"the labels have no column {name!r}")
    for name in (id, time, key):
        require(name in df.columns, f"there is no column {name!r}")
    require(
        df.isStreaming == labels.isStreaming, "rows and labels must both be streams, or neither"
    )
    dated = {spark_columns.time_type(each.schema[time].dataType) is None for each in (df, labels)}
    require(len(dated) == 1, f"column {time!r} must be dates, or numbers, in both rows and labels")
    if label not in df.columns:
        df = df.withColumn(label, functions.lit(None).cast(labels.schema[label].dataType))
    if key not in labels.columns:
        require(not df.isStreaming, f"a stream of labels needs the key, {key!r}")
        labels = labels.join(df.select(*map(spark_columns.named, (str(id), key))).distinct(), id)
    return df, labels


def _numbered(df: Any, columns: list[Any]) -> Any:
    """Plain names, since Spark's grouped functions trip over dots and backticks in them."""
    return df.select(*columns).toDF(*(f"c{index}" for index in range(len(columns))))


def _applied(rows: Any, key: str, worker: Worker, reference: SharedReference | None) -> Any:
    groups, arriving = rows.groupBy(key), arrow_types.to_arrow_schema(rows.schema)
    schema = arrow_types.from_arrow_schema(SCHEMAS[worker.output])

    def whole_key(
        key: tuple[pa.Scalar, ...], batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        return worker.whole_key(key[0].as_py(), batches, reference)

    def more_of_key(key: tuple[str], frames: Iterator[Any], state: Any) -> Iterator[Any]:
        import pandas

        batches = (from_pandas(frame, arriving) for frame in frames)
        saved = bytes(state.get[0]) if state.exists else None
        records, saved = worker.more_of_key(key[0], batches, saved, reference)
        state.update((saved,))
        if records:
            yield pandas.DataFrame(records, dtype=object)

    if rows.isStreaming:
        return groups.applyInPandasWithState(
            more_of_key, schema, "monitor binary", "append", "NoTimeout"
        )
    return groups.applyInArrow(whole_key, schema)
