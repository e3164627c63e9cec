"""One monitor for each key of a Spark DataFrame."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from windshift.engines import spark_columns
from windshift.engines.spark_worker import EVENTS, Worker
from windshift.errors import require
from windshift.extras import needed
from windshift.monitor.monitor import Monitor

pyspark = needed("pyspark", "spark")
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
    max_key_bytes: int = 1 << 30,
    **settings: Any,
) -> Any:
    """The events of a batch or streaming DataFrame, as `windshift watch --key` would give them.

    `order` sorts a key's rows and is not a feature. Other keywords are those of `Monitor`.
    """
    # A platform brings its own PySpark, whatever the extra asks for.
    require(
        tuple(map(int, pyspark.__version__.split(".")[:2])) >= _OLDEST,
        f"windshift needs PySpark {_OLDEST[0]}.{_OLDEST[1]} or later, not {pyspark.__version__}",
    )
    given = {"y": label, "prediction": prediction, "score": score, "time": time, "key": key}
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
    classes = [name for name in (label, prediction) if name]
    # Classes that are whole numbers travel faster as they are.
    texts = [
        name for name in classes if not isinstance(df.schema[name].dataType, types.IntegralType)
    ]
    texts += [key, *categorical]
    columns = [
        spark_columns.score(df, name, bool(prediction), checked.settings.positive)
        if name == score
        else spark_columns.plain(df, name, text=name in texts, exact=name == time)
        for name in names
    ]
    columns.append(spark_columns.plain(df, order, text=False, exact=True))
    # Plain names, since Spark's grouped functions trip over dots and backticks in them.
    plain = [f"c{index}" for index in range(len(columns))]
    groups = df.select(*columns).toDF(*plain)
    groups = groups.groupBy(plain[names.index(key)])
    time_type = spark_columns.time_type(df.schema[time].dataType) if time else None
    worker = Worker(names, roles, time_type, settings, max_key_bytes)
    schema = arrow_types.from_arrow_schema(EVENTS)

    def whole_key(
        key: tuple[pa.Scalar, ...], batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        return worker.whole_key(key[0].as_py(), batches)

    def more_of_key(key: tuple[str], frames: Iterator[Any], state: Any) -> Iterator[Any]:
        import pandas

        batches = (
            pa.record_batch({name: pa.array(column) for name, column in frame.items()})
            for frame in frames
        )
        saved = bytes(state.get[0]) if state.exists else None
        events, saved = worker.more_of_key(key[0], batches, saved)
        state.update((saved,))
        if events:
            yield pandas.DataFrame(events)

    if df.isStreaming:
        return groups.applyInPandasWithState(
            more_of_key, schema, "monitor binary", "append", "NoTimeout"
        )
    return groups.applyInArrow(whole_key, schema)
