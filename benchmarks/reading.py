"""The readers beside PyArrow's own, on one core: python -m benchmarks.reading [PART...]

The parts are `tables` (CSV, ARFF and Parquet), `json` (files and Kafka's messages) and `time`
(what `--time` costs). PyArrow refuses a malformed line or a column of mixed types, so for those
it reads the same rows without the fault.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from windshift.streams import files
from windshift.streams.files.jsonl import JsonRows
from windshift.streams.source import Columns, ReadOptions

SHAPES = [(1_000_000, 2, 0), (200_000, 10, 10), (20_000, 200, 0)]  # rows, numbers, categories
COLUMNS = Columns(text=("label",), exact=("id",), optional=("id",))
KAFKA_BATCH = 5000

Reader = Callable[[], Iterable[Any]]
Case = tuple[str, int, Reader, Reader]  # its name, its rows, our reader and the peer's


def table(rows: int, numbers: int, categories: int) -> pa.Table:
    random = np.random.default_rng(0)
    words = np.array(["red", "green", "blue"])
    columns = {f"x{i}": random.random(rows).round(6) for i in range(numbers)}
    columns |= {f"c{i}": random.choice(words, rows) for i in range(categories)}
    return pa.table({**columns, "label": random.choice(words, rows)})


def model_log(rows: int) -> pa.Table:
    """With text ids, ISO times and nulls."""
    random, data = np.random.default_rng(1), table(rows, 4, 3)
    times = np.datetime64("2025-01-01", "ms") + np.arange(rows) * 1234
    more = {
        "id": [f"tx-{n:016x}" for n in random.integers(2**62, size=rows)],
        "at": np.datetime_as_string(times, timezone="UTC"),
        "count": pa.array(random.poisson(20, rows), mask=random.random(rows) < 0.2),
        "score": pa.array(random.random(rows), mask=random.random(rows) < 0.05),
    }
    return pa.table(more | {name: data[name] for name in data.column_names})


def json_lines(rows: Iterable[dict[str, Any]]) -> list[bytes]:
    return [json.dumps(row).encode() + b"\n" for row in rows]


def json_logs() -> Iterator[tuple[str, list[bytes], list[bytes]]]:
    """Each case's lines, and the lines that PyArrow reads."""
    random, log = np.random.default_rng(2), model_log(100_000).to_pylist()
    words = np.array(["café", "the", '"quoted"', "parcel", "was", "late", "again", "thanks"])
    sound = {
        "narrow": table(400_000, 2, 0).to_pylist(),
        "mixed": table(60_000, 10, 10).to_pylist(),
        "wide": table(10_000, 200, 0).to_pylist(),
        "log": log,
        "short log": log[:5000],
        "log, nulls left out": ({k: v for k, v in row.items() if v is not None} for row in log),
        "nested log": ({"label": row["label"], "event": row} for row in log),
        "free text": (row | {"note": " ".join(random.choice(words, 12))} for row in log[:50_000]),
        "embeddings": (row | {"e": random.random(384).tolist()} for row in log[:4000]),
    }
    for name, rows in sound.items():
        yield name, (lines := json_lines(rows)), lines
    lines = json_lines(log)
    yield (
        "1 in 5,000 cut short",
        [n[:50] + b"\n" if i % 5000 == 999 else n for i, n in enumerate(lines)],
        lines,
    )
    words_among = (row | {"x0": "oops"} if i % 5000 == 999 else row for i, row in enumerate(log))
    yield "1 in 5,000 a word for a number", json_lines(words_among), lines
    mixed = (
        row | {"count": str(row["count"] or "n/a"), "c0": 7} if i % 3 else row
        for i, row in enumerate(log)
    )
    yield "mixed types", json_lines(mixed), lines


def ours(path: Path, columns: Columns = COLUMNS) -> Reader:
    return partial(files.read, [str(path)], columns, ReadOptions(set_aside=True))


def arrow_json(source: Any) -> list[pa.Table]:
    return [pyarrow.json.read_json(source, pyarrow.json.ReadOptions(use_threads=False))]


def as_messages(lines: list[bytes]) -> Iterator[Any]:
    typed = JsonRows(COLUMNS, ReadOptions())
    return (typed.convert(lines[i : i + KAFKA_BATCH]) for i in range(0, len(lines), KAFKA_BATCH))


def of_tables(folder: Path) -> Iterator[Case]:
    csv, arff, parquet = (folder / f"data.{suffix}" for suffix in ("csv", "arff", "parquet"))
    arrow_csv = partial(pyarrow.csv.open_csv, csv, pyarrow.csv.ReadOptions(use_threads=False))
    for rows, numbers, categories in SHAPES:
        data, shape = (
            table(rows, numbers, categories),
            f"{numbers} numbers, {categories} categories",
        )
        pyarrow.csv.write_csv(data, csv, pyarrow.csv.WriteOptions(quoting_style="none"))
        yield f"CSV, {shape}", rows, ours(csv), arrow_csv
        kinds = {n: "real" if n[0] == "x" else "{red,green,blue}" for n in data.column_names}
        header = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
        arff.write_text(f"@relation r\n{header}@data\n" + csv.read_text().partition("\n")[2])
        yield f"ARFF, {shape}", rows, ours(arff), arrow_csv
        pyarrow.parquet.write_table(data, parquet)
        batches = partial(pyarrow.parquet.ParquetFile(parquet).iter_batches, use_threads=False)
        yield f"Parquet, {shape}", rows, ours(parquet), batches


def of_json(folder: Path) -> Iterator[Case]:
    path, sound_path = folder / "data.jsonl", folder / "sound.jsonl"
    peer = partial(arrow_json, sound_path)
    for name, lines, sound in json_logs():
        path.write_bytes(b"".join(lines))
        sound_path.write_bytes(b"".join(sound))
        yield f"JSON Lines, {name}", len(lines), ours(path), peer
        if name in ("narrow", "wide", "log", "embeddings"):
            yield f"JSON messages, {name}", len(lines), partial(as_messages, lines), peer


def of_time(folder: Path) -> Iterator[Case]:
    """The peer is our own reading of the same file with no `--time`."""
    log = model_log(300_000)
    pyarrow.csv.write_csv(log, folder / "log.csv")
    (folder / "log.jsonl").write_bytes(b"".join(json_lines(log.to_pylist())))
    dated = log.set_column(1, "at", log["at"].cast(pa.timestamp("us", "UTC")))
    pyarrow.parquet.write_table(dated, folder / "log.parquet")
    for path in sorted(folder.glob("log.*")):
        timed = ours(path, replace(COLUMNS, time="at"))
        yield f"{path.name} with --time, beside without", len(log), timed, ours(path)


def seconds(batches: Reader) -> float:
    start = time.process_time()
    for _ in batches():
        pass
    return time.process_time() - start


def main(chosen: list[str]) -> None:
    parts = {"tables": of_tables, "json": of_json, "time": of_time}
    print("| Input | windshift, rows/s | Peer, rows/s | Ratio |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for part in chosen or parts:
            for name, rows, *readers in parts[part](Path(folder)):
                own, peer = rows / np.min([[*map(seconds, readers)] for _ in range(3)], axis=0)
                print(f"| {name} | {own:,.0f} | {peer:,.0f} | {own / peer:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
