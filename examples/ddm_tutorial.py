"""Watch a nearest-neighbour classifier while one of its two classes slides toward the other.

Run as `python examples/ddm_tutorial.py [PLOT.html]`. It follows the experiment in the HEADS and
HIDA tutorial "Concept Drift".

Two Gaussian clusters start so far apart that the classifier never errs. From row 4,000 one takes
50 rows to slide from (2, 5) to (2, 2), where their edges overlap. Errors begin, and the detector
notices.
"""

import math
import sys

import numpy as np
import plotly.graph_objects as go

from windshift.core.layout import Capacity, numeric_layout
from windshift.learners import KNN
from windshift.learners.base import teach
from windshift.streams.generators import SyntheticStream, generate

ROWS, WINDOW = 10_000, 100


def error_rates(stream: SyntheticStream) -> np.ndarray:
    """The share of wrong predictions so far, at each row after the first full window.

    Each row takes the class of the nearest of the 100 before it, and is then learned.
    """
    capacity = Capacity(features=2)
    model = KNN(k=1, window=WINDOW, scaled=False).start(capacity, seed=0)
    predictions, _ = teach(model, numeric_layout(capacity), stream.X, stream.y)
    wrong = (predictions != stream.y)[WINDOW:]
    return wrong.cumsum() / np.arange(1, len(wrong) + 1)


def first_alarm(rates: np.ndarray) -> int | None:
    """The row at which the tutorial's two-sigma form of DDM first alarms.

    It remembers the rate p and its deviation s from when p + s was lowest, and alarms when p + s
    passes that p by two of that s. `windshift.detectors.DDM` only warns there, and alarms at three;
    it also takes s over all rows so far, where this takes it over the window.
    """
    best_rate, best_deviation = 0.5, 0.05
    for row, rate in enumerate(rates, start=WINDOW):
        deviation = math.sqrt(rate * (1 - rate) / WINDOW)
        if rate + deviation < best_rate + best_deviation:
            best_rate, best_deviation = rate, deviation
        elif rate + deviation > best_rate + 2 * best_deviation:
            return row
    return None


def plot(rates: np.ndarray, drift: int, alarm: int | None) -> go.Figure:
    figure = go.Figure(go.Scatter(x0=WINDOW, y=rates, mode="lines", name="error rate"))
    figure.add_vline(drift, annotation_text="drift", annotation_position="top left")
    if alarm is not None:
        figure.add_vline(alarm, line_color="crimson", annotation_text="alarm")
    return figure.update_layout(
        title="1-NN on two clusters, one of which slides",
        xaxis_title="Row",
        yaxis={"title": "Error rate so far", "tickformat": ".2%"},
        template="plotly_white",
    )


def main(path: str = "ddm_tutorial.html") -> None:
    stream = generate("clusters", ROWS)
    rates, (drift,) = error_rates(stream), stream.drifts
    alarm = first_alarm(rates)
    plot(rates, drift, alarm).write_html(path)
    print(f"The drift starts at row {drift}, and the alarm is at row {alarm}. See {path}.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
