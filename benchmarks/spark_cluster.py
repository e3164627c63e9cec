"""A standalone Spark cluster on loopback: python -m benchmarks.spark_cluster [speed | kills]

For a short run with the same rows for each key: speed --rows 2500000 --keys 500 --workers 1
Each job is a driver process of its own, started as this module with the word `driver`.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyspark
from pyarrow import parquet
from pyspark.sql import SparkSession

import windshift as ws
from benchmarks.logs import prediction_log
from benchmarks.peers import print_table

FILES = 4
ROLES = {"prediction": "said", "key": "shop"}
ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


@contextmanager
def cluster(folder: Path, workers: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """The master's address, and its workers of one core each."""
    launcher, port = Path(pyspark.__file__).parent / "bin" / "spark-class", free_port()
    master = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:

        def launch(role: str, ready: str, *words: object) -> subprocess.Popen[bytes]:
            log = Path(tempfile.mkdtemp(dir=folder), "log")
            place = ["--host", "127.0.0.1", "--webui-port", free_port()]
            command = map(str, [launcher, f"org.apache.spark.deploy.{role}", *place, *words])
            process = subprocess.Popen(list(command), stderr=stack.enter_context(log.open("wb")))
            stack.callback(lambda: (process.terminate(), process.wait()))
            wait_for(lambda: ready in log.read_text())
            return process

        os.environ["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
        launch("master.Master", "ALIVE", "--port", port)
        size = ["--cores", 1, "--memory", "3g", "--work-dir"]
        yield (
            master,
            [
                launch(
                    "worker.Worker", "Successfully registered", *size, folder / f"work{n}", master
                )
                for n in range(workers)
            ],
        )


def driver(master: str, folder: str, job: str) -> None:
    settings = {"spark.ui.enabled": "false", "spark.executor.memory": "2g"}
    settings |= {"spark.sql.shuffle.partitions": "4", "spark.ui.showConsoleProgress": "false"}
    session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    rows = session.read.parquet(f"{folder}/rows")
    stream = session.readStream.schema(rows.schema).option("maxFilesPerTrigger", 1)
    stream = stream.parquet(f"{folder}/rows")

    def ours(frame):
        return ws.spark.watch(frame, "y", order="seq", **ROLES)

    def nothing(frame):
        """Receives every row and, in a stream, keeps one number for each key."""

        def of_batch(table):
            return pa.table({"n": pa.array([], pa.int64())})

        def of_stream(key, frames, state):
            state.update((sum(map(len, frames)),))
            yield from ()

        groups = frame.groupBy("shop")
        if not frame.isStreaming:
            return groups.applyInArrow(of_batch, "n long")
        return groups.applyInPandasWithState(of_stream, "n long", "n long", "append", "NoTimeout")

    def timed(frame, sink: str) -> float:
        started = time.perf_counter()
        if frame.isStreaming:
            writer = frame.writeStream.option("checkpointLocation", f"{sink}-checkpoint")
            writer.trigger(availableNow=True).start(sink).awaitTermination()
        else:
            frame.write.parquet(sink)
        return time.perf_counter() - started

    if job == "stream":
        timed(ours(stream), f"{folder}/events")
        print(json.dumps([row.id for row in session.read.parquet(f"{folder}/events").collect()]))
        return
    # Whichever ran first would pay for starting the executors, and the machinery of a stream.
    for function in (nothing, ours):
        for frame in (rows, stream.where("shop like 'shop-1__'")):
            timed(function(frame), f"{tempfile.mkdtemp(dir=folder)}/sink")
    seconds = [
        [
            timed(function(frame), f"{tempfile.mkdtemp(dir=folder)}/sink")
            for function in (nothing, ours)
        ]
        for frame in (rows, stream)
    ]
    print(json.dumps(seconds))


def start_driver(master: str, folder: Path, job: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "benchmarks.spark_cluster", "driver", master, str(folder), job]
    with (folder / "driver.log").open("ab") as log:
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, start_new_session=True)


def answer(process: subprocess.Popen[bytes], folder: Path) -> list:
    printed, _ = process.communicate()
    assert process.returncode == 0, (folder / "driver.log").read_text()[-3000:]
    return json.loads(printed.splitlines()[-1])


def write_rows(folder: Path, rows: int, keys: int) -> list[str]:
    """Writes the log as files in order of time, and gives the ids of one local process's events."""
    table = prediction_log(rows, keys)
    (folder / "rows").mkdir()
    for index in range(FILES):
        path = folder / "rows" / f"{index}.parquet"
        parquet.write_table(table.slice(index * rows // FILES, rows // FILES), path)
        os.utime(path, (time.time() - FILES + index,) * 2)
    return [event.id for event in ws.Monitor(ignore="seq").run(table, "y", **ROLES).events]


def speed(folder: Path, rows: int, keys: int, clusters: list[int]) -> None:
    def lines() -> Iterator[list[object]]:
        for workers in clusters:
            with cluster(folder, workers) as (master, _):
                times = answer(start_driver(master, folder, "speed"), folder)
            for mode, (nothing, ours) in zip(("batch", "stream"), times, strict=True):
                speeds = f"{rows / nothing:,.0f}", f"{rows / ours:,.0f}"
                yield [mode, workers, *speeds, f"{nothing / ours:.0%}"]

    write_rows(folder, rows, keys)
    print_table(["Mode", "Workers", "Doing nothing, rows/s", "windshift, rows/s", "Ratio"], lines())


def kills(folder: Path) -> None:
    def during_batch(number: int) -> None:
        """Returns once a batch has saved some of its state, and before it has been committed."""
        checkpoint = folder / "events-checkpoint"
        wait_for(lambda: any(checkpoint.glob(f"state/0/*/{number + 1}*.delta")))
        assert not (checkpoint / "commits" / str(number)).exists(), "too late to kill mid-batch"

    expected = write_rows(folder, 2_000_000, keys=2000)
    with cluster(folder, workers=2) as (master, workers):
        first = start_driver(master, folder, "stream")
        during_batch(2)  # the one with most events
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
        second = start_driver(master, folder, "stream")
        during_batch(3)
        children = Path(f"/proc/{workers[0].pid}/task").glob("*/children")
        (executor,) = (int(pid) for each in children for pid in each.read_text().split())
        os.kill(executor, signal.SIGKILL)
        found = answer(second, folder)
    assert "Lost executor" in (folder / "driver.log").read_text()
    assert sorted(found) == sorted(expected), f"{len(found)} events, not {len(expected)}"
    print(f"After both kills the sink held each of the {len(expected)} events exactly once.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["speed", "kills"], help="both by default")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the speed test")
    parser.add_argument("--keys", type=int, default=2000, help="of the speed test")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="in each cluster")
    given = parser.parse_args()
    if given.part != "kills":
        with tempfile.TemporaryDirectory() as name:
            speed(Path(name), given.rows, given.keys, given.workers)
    if given.part != "speed":
        with tempfile.TemporaryDirectory() as name:
            kills(Path(name))


if __name__ == "__main__":
    os.environ |= ENVIRONMENT
    if sys.argv[1:2] == ["driver"]:
        driver(*sys.argv[2:])
    else:
        main()
