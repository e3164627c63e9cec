"""Logs of a model whose scores are the true probabilities, unless a test spoils them."""

import numpy as np
from scipy.special import expit

import windshift as ws


def binary(rows, seed=0, centre=0.0, spread=2.5):
    rng = np.random.default_rng(seed)
    score = expit(rng.normal(centre, spread, rows))
    return {"y": 1.0 * (rng.random(rows) < score), "prediction": 1 * (score >= 0.5), "score": score}


def joined(*logs):
    return {name: np.concatenate([log[name] for log in logs]) for name in logs[0]}


def part(log, which):
    return {name: column[which] for name, column in log.items()}


def flipped(log, share, seed=0):
    flips = np.random.default_rng(seed + 99).random(len(log["y"])) < share
    return log | {"y": np.where(flips, 1 - log["y"], log["y"])}


def unlabelled(log):
    return log | {"y": None}


def referenced(centre=0.0, **settings):
    monitor = ws.Monitor(**settings)
    monitor.set_reference(None, **binary(5000, seed=100, centre=centre))
    return monitor


def figures(monitor, metric="accuracy"):
    table = monitor.metrics().to_pandas()
    return table[table.metric == metric].reset_index()


def accuracies(log):
    return (log["y"] == log["prediction"]).reshape(-1, 1000).mean(1)
