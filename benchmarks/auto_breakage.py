"""Seasons, smooth series, relations and embeddings, without labels.

Usage: python -m benchmarks.auto_breakage [--sentences FILE.npz] [--alibi]

FILE.npz holds `vectors` and their `topics`. `--embed CSV` makes it from columns `text` and
`category`, which needs sentence-transformers; `--alibi` needs alibi-detect and torch.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.input_streams import autoregressive, seasonal

SEED, REFERENCE, AT, AFTER, EVERY = 1000, 1500, 500, 1500, 5000


def alarms(rows, reference=None, times=(None, None), **settings) -> list[int]:
    import windshift as ws  # not at the top, so that the peer can run where it is not installed

    monitor = ws.Monitor(learner="none", **settings)
    if reference is not None:
        monitor.set_reference(reference, time=times[0])
    return [event.row for event in monitor.run(rows, time=times[1]).events]


def line(name: str, runs: list[list[int]], at: int, watched_from: int = 0) -> dict:
    delays = [later[0] - at for run in runs if (later := [row for row in run if row >= at])]
    early = sum(watched_from <= row < at for run in runs for row in run)
    return {
        "Change": name,
        "Mean delay": f"{np.mean(delays):,.0f}" if delays else "-",
        "Missed": f"{len(runs) - len(delays)} of {len(runs)}",
        "False alarms": f"{early} in {len(runs) * (at - watched_from):,} rows",
    }


def series(streams: int = 40) -> Iterator[dict]:
    rngs = [np.random.default_rng([SEED, index]) for index in range(streams)]
    late = (np.arange(23_000) >= 20_000)[:, None] * np.eye(5)[0]
    for size in (3, 1):
        runs = [alarms(autoregressive(rng, late.shape, 0.9) + size * late) for rng in rngs]
        yield line(f"AR(1) at 0.9 shifts by {size} sd", runs, 20_000)
    runs = []
    for rng in rngs:
        values = rng.normal(size=late.shape)
        values[:, 0] = (0.9 - 1.8 * late[:, 0]) * values[:, 1] + 0.436 * values[:, 0]
        runs.append(alarms(values))
    yield line("A correlation of 0.9 turns to -0.9", runs, 20_000)


def seasons() -> Iterator[dict]:
    for per_day, streams, days in ((24, 40, 70), (1000, 10, 35), (100_000, 2, 25)):
        for start in (0, 14 * per_day):
            runs, at = [], per_day * days - 500
            for index in range(streams):
                rows, times = seasonal(np.random.default_rng([SEED, index]), per_day, days)
                rows.iloc[at:, index % 2] += 1
                reference = rows[:start] if start else None
                found = alarms(rows[start:], reference, (times[:start], times[start:]))
                runs.append([start + row for row in found])
            name = f"{per_day:,} rows a day, " + ("two-week reference" if start else "from week 4")
            yield line(name, runs, at, start or 21 * per_day)


def long_tails(streams: int = 20) -> Iterator[dict]:
    at, times = 60_000, 1.7e9 + 120.0 * np.arange(63_000)
    wave = np.sin(times * 2 * np.pi / 86_400)[:, None] * np.ones(3)
    for name, make in {
        "Lognormal amounts with a daily cycle double": lambda rng: rng.lognormal(wave / 2),
        "Dated values from a power law double": lambda rng: 1 + rng.pareto(0.7, wave.shape),
    }.items():
        runs = []
        for index in range(streams):
            rows = make(np.random.default_rng([SEED, index]))
            rows[at:, 0] *= 2
            runs.append(alarms(rows, times=(None, times)))
        yield line(name, runs, at, 21 * 720)


def topic_stream(sentences, share: float, index: int) -> np.ndarray:
    """Four topics are held back, and then take a share of the rows."""
    rng, topics = np.random.default_rng([SEED, index]), sentences["topics"]
    is_new = np.isin(topics, rng.choice(np.unique(topics), 4, replace=False))
    rows = rng.permutation(np.flatnonzero(~is_new))[: REFERENCE + AT + AFTER]
    new = rng.permutation(np.flatnonzero(is_new))
    places = np.flatnonzero(rng.random(AFTER) < share)[: len(new)]
    rows[REFERENCE + AT + places] = new[: len(places)]
    return sentences["vectors"][rows]


def embeddings(sentences, streams: int, alibi: bool) -> Iterator[dict]:
    runs: dict[float, list] = {0.5: [], 0.2: [], 0.1: []}
    set_up = watching = rows = 0.0
    for index in range(streams):
        reference, started = topic_stream(sentences, 0, index)[:REFERENCE], time.process_time()
        if alibi:
            from alibi_detect.cd import MMDDriftOnline

            peer = MMDDriftOnline(reference, EVERY, 50, backend="pytorch", n_bootstraps=10_000)
        else:
            alarms({"e": list(reference[:1])}, {"e": list(reference)})
        set_up += time.process_time() - started
        for share, found in runs.items():
            vectors, started = (
                topic_stream(sentences, share, index)[REFERENCE:],
                time.process_time(),
            )
            if alibi:
                peer.reset_state()
                rang = [peer.predict(vector)["data"]["is_drift"] for vector in vectors]
                found.append(np.flatnonzero(np.diff(rang, prepend=0) > 0).tolist())
            else:
                columns = ({"e": list(each)} for each in (vectors, reference))
                found.append(alarms(*columns, false_alarm_every=EVERY))
            watching, rows = watching + time.process_time() - started, rows + len(vectors)
    for share, found in runs.items():
        yield line(f"New topics take {share:.0%}", found, AT)
    yield {"Set-up": f"{set_up / streams:.2f} s", "Rows a second": f"{rows / watching:,.0f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path)
    parser.add_argument("--embed", type=Path)
    parser.add_argument("--alibi", action="store_true", help="run the peer in place of windshift")
    parser.add_argument("--streams", type=int, default=8)
    options = parser.parse_args()
    if options.embed:
        from sentence_transformers import SentenceTransformer

        table = pd.read_csv(options.embed)
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        vectors = model.encode(table.text.tolist())
        np.savez(options.sentences, vectors=vectors, topics=table.category.factorize()[0])
    if options.sentences:
        lines = embeddings(dict(np.load(options.sentences)), options.streams, options.alibi)
    else:
        lines = (each for table in (series, seasons, long_tails) for each in table())
    for each in lines:
        print("|", " | ".join(each.values()), "|", flush=True)


if __name__ == "__main__":
    main()
