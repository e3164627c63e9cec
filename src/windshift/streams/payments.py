"""An invented log of card payments, with a fraud model's verdicts and late labels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.random import Generator as Random

from windshift.streams.generators import require_count

COUNTRIES = ["US", "GB", "DE", "FR", "CA", "BR"]
USUAL_AMOUNTS = np.array([52.0, 46.0, 44.0, 41.0, 48.0, 12.0])
COUNTRY_SHARES = [0.42, 0.2, 0.15, 0.11, 0.09, 0.03], [0.3, 0.14, 0.11, 0.08, 0.07, 0.3]
CHANNELS = {"web": 0.4, "app": 0.35, "in store": 0.25}
GOODS = {"groceries": 0.31, "fashion": 0.22, "electronics": 0.2, "travel": 0.16, "gift cards": 0.11}
START = np.datetime64("2026-03-02T00:00:00", "s")
SECONDS_APART = 40
HOUR = 3600
LABELLED = 0.4


@dataclass(frozen=True, eq=False)
class Payments:
    log: pa.Table  # id, time, the features, prediction and score
    labels: pa.Table  # id, label and the time at which it arrived, in that order of time
    reference: pa.Table  # as `log`, with labels: earlier payments, a third as many
    input_shift: int  # the first row after a launch in Brazil, which does the model no harm
    concept_drift: int  # the first row after thieves turn to gift cards bought in the app


def payments(rows: int = 60_000, seed: int = 0) -> Payments:
    """About four weeks of payments at the default size.

    >>> payments(1000).log.num_rows
    1000
    """
    require_count("rows", rows, 1)
    require_count("seed", seed, 0)
    rng, earlier = np.random.default_rng(seed), rows // 3
    row = np.arange(-earlier, rows)
    input_shift, concept_drift = rows * 3 // 10, rows * 2 // 3
    log, truth = _made(rng, row, input_shift, concept_drift)
    reference = log[:earlier].append_column("label", pa.array(truth[:earlier]))
    labels = _labels(rng, log[earlier:], truth[earlier:])
    return Payments(log[earlier:], labels, reference, input_shift, concept_drift)


def _made(
    rng: Random, row: np.ndarray, input_shift: int, concept_drift: int
) -> tuple[pa.Table, np.ndarray]:
    """The log, and each row's true class."""
    rows = len(row)
    before, after = (rng.choice(len(COUNTRIES), rows, p=shares) for shares in COUNTRY_SHARES)
    country = np.where(row < input_shift, before, after)
    channel, goods = _drawn(rng, CHANNELS, rows), _drawn(rng, GOODS, rows)

    # The fraud that the model knows: large sums, young accounts and repeated tries.
    stolen = rng.random(rows) < 0.02
    size, youth = rng.normal(1.7 * stolen), rng.normal(2.4 * stolen)
    tries = rng.poisson(np.where(stolen, 2.0, 0.25))
    log_odds = 1.7 * size + 2.4 * youth + 2.1 * tries - 9.0
    score = np.round(1 / (1 + np.exp(-log_odds)), 4)

    # The new fraud looks like the purchases that it displaces, so only labels can show it.
    targeted = (row >= concept_drift) & (channel == "app") & (goods == "gift cards")
    fraud = stolen | (targeted & (rng.random(rows) < 0.9))

    ids = np.char.add("tx-", (1_000_000 + row).astype(str))
    seconds = np.cumsum(rng.exponential(SECONDS_APART, rows)).astype("timedelta64[s]")
    log = {
        "id": ids,
        "time": START + (seconds - seconds[row == 0]),
        "amount": np.round(USUAL_AMOUNTS[country] * np.exp(0.7 * size), 2),
        "country": np.array(COUNTRIES)[country],
        "channel": channel,
        "goods": goods,
        "account_age_days": np.round(400 * np.exp(-0.8 * youth)).astype(np.int64),
        "failed_tries": tries,
        "prediction": np.where(score >= 0.5, "fraud", "legit"),
        "score": score,
    }
    return pa.table(log), np.where(fraud, "fraud", "legit")


def _drawn(rng: Random, shares: dict[str, float], rows: int) -> np.ndarray:
    return rng.choice(list(shares), rows, p=list(shares.values()))


def _labels(rng: Random, log: pa.Table, truth: np.ndarray) -> pa.Table:
    """A sample of the payments is checked, some hours after each was made."""
    labelled = rng.random(len(log)) < LABELLED
    wait = 60 + rng.gamma(3, HOUR, len(log))
    arrivals = log["time"].to_numpy() + wait.astype("timedelta64[s]")
    labels = {"id": log["id"], "label": truth, "time": arrivals}
    return pa.table(labels).filter(labelled).sort_by("time")
