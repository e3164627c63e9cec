"""The metrics by name, and the settings that refer to them."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from windshift.errors import InputError, require

OF_PREDICTIONS = ("accuracy", "balanced-accuracy", "precision", "recall", "f1")
OF_SCORES = ("roc-auc", "average-precision", "log-loss", "brier")
OF_CLASSES = OF_PREDICTIONS + OF_SCORES
OF_NUMBERS = ("mae", "rmse", "mape", "bias")
LOSSES = ("log-loss", "brier", *OF_NUMBERS)  # the others are shares, and higher is better

WINDOW = 1000
MAX_WINDOW = 2_000_000  # rows, which are held until their window is complete


def metric_name(given: str) -> str:
    name = str(given).strip().lower().replace("_", "-")
    known = OF_CLASSES + OF_NUMBERS
    require(name in known, f"there is no metric {given!r}: choose {', '.join(known)}")
    return name


def shown(metric: str, value: float) -> str:
    if metric in (*OF_PREDICTIONS, "mape") or metric.startswith("error rate"):
        return f"{value:.1%}"
    if metric in OF_SCORES:
        return f"{value:.3f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


class Requirement(NamedTuple):
    metric: str
    at_least: bool
    bound: float

    @classmethod
    @lru_cache
    def parsed(cls, text: str) -> "Requirement":
        found = re.fullmatch(r"\s*([\w-]+)\s*([<>])=?\s*([-+.\deE]+)\s*(%?)\s*", str(text))
        try:
            bound = float(found[3]) / (100 if found[4] else 1) if found else math.nan
        except ValueError:
            bound = math.nan
        if not found or not math.isfinite(bound):
            raise InputError(f"a requirement looks like 'recall>=0.8' or 'mae<=20', not {text!r}")
        metric, at_least = metric_name(found[1]), found[2] == ">"
        if metric not in LOSSES:
            require(0 <= bound <= 1, f"{metric} is from 0 to 1, so {text!r} cannot be meant")
        require(
            metric == "bias" or at_least != (metric in LOSSES),
            f"{text!r} asks for a bad model: use {'<=' if at_least else '>='}",
        )
        return cls(metric, at_least, bound)

    def __str__(self) -> str:
        return f"{self.metric}{'>=' if self.at_least else '<='}{self.bound:.10g}"
