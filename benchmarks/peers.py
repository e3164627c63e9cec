"""What the benchmarks share: running MOA, timing and printing tables."""

import gc
import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np

ENSEMBLES = {
    "forest-10": "meta.AdaptiveRandomForest -s 10",
    "forest-100": "meta.AdaptiveRandomForest -s 100",
    "patches-100": "meta.StreamingRandomPatches -s 100",
}


def moa_jar() -> Path:
    """The jar in the capymoa wheel. Importing capymoa would start a JVM."""
    return Path(str(distribution("capymoa").locate_file("capymoa/jar/moa.jar")))


def run_java(source: Path, *arguments: object, options: Sequence[str] = ()) -> str:
    """Run a Java source file against MOA, and return what it printed."""
    classes = f"{moa_jar()}{os.pathsep}{_compiled(source).name}"
    command = ["java", "-XX:+UseSerialGC", *options, "-cp", classes, source.stem, *arguments]
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@cache
def _compiled(source: Path) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory()
    javac = ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
    subprocess.run([*javac, "-cp", str(moa_jar()), "-d", folder.name, str(source)], check=True)
    return folder


def write_arff(path: Path, x: np.ndarray, y: np.ndarray, categorical: Collection[int] = ()) -> None:
    """Write rows for MOA. Classes and categorical columns are codes from 0; NaN is missing."""
    table = np.column_stack([x, y]).astype(float)
    lines = ["@relation stream"]
    for i, column in enumerate(table.T):
        kind = "numeric"
        if i in categorical or i == x.shape[1]:
            kind = "{" + ",".join(map(str, range(max(int(np.nanmax(column)) + 1, 2)))) + "}"
        lines.append(f"@attribute a{i} {kind}")
    lines.append("@data")
    pattern = ",".join(["%.17g"] * table.shape[1])
    lines += [(pattern % tuple(row)).replace("nan", "?") for row in table.tolist()]
    path.write_text("\n".join(lines) + "\n")


class MoaRun(NamedTuple):
    seconds: float  # processor time of the quickest pass
    probabilities: np.ndarray  # by row and class; all 0 where MOA gave no vote

    @property
    def predictions(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)


def run_moa(
    classifier: str,
    x: np.ndarray,
    y: np.ndarray,
    categorical: Collection[int] = (),
    labelled: np.ndarray | None = None,
    seconds: float = 0.0,
    laps: int = 1,
) -> MoaRun:
    """Test, then train, a classifier named as on MOA's command line, as in `ENSEMBLES`.

    It learns only the rows that the mask `labelled` marks. The rows are parsed beforehand. To time
    it warm, give `seconds`: it warms up for that long, then repeats fresh passes for twice as long.
    A pass goes through the rows `laps` times, and the votes are those of its last lap.
    """
    with tempfile.TemporaryDirectory() as folder:
        arff, mask, votes = (Path(folder, name) for name in ("rows.arff", "mask", "votes"))
        write_arff(arff, x, y, categorical)
        np.asarray(np.ones(len(y)) if labelled is None else labelled, np.uint8).tofile(mask)
        driver = Path(__file__).with_name("TimeClassifier.java")
        # Waiting for the JIT compiler, off the clock, makes a short warm-up as good as a long one.
        options = ["-Xbatch"] if seconds else []
        printed = run_java(driver, classifier, arff, mask, votes, seconds, laps, options=options)
        scores = np.fromfile(votes, ">f8").reshape(len(y), -1)
    scores = np.nan_to_num(scores, posinf=1e300)
    totals = scores.sum(axis=1, keepdims=True)
    return MoaRun(float(printed.split()[-1]), scores / np.where(totals > 0, totals, 1))


def best_time(
    run: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least time of several calls, in seconds; by default processor time."""
    return min(timeit.repeat(run, timer=clock, number=1, repeat=repeats, setup=gc.enable))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
