"""Synthetic streams that know where they drift."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator as Random
from numpy.typing import NDArray

from windshift.errors import require

if TYPE_CHECKING:
    import pyarrow as pa

Array = NDArray[np.float64]
Truth = NDArray[np.bool_]
SCHEDULES = ("sudden", "gradual", "recurring")


@dataclass(frozen=True, eq=False)
class SyntheticStream:
    X: Array  # Booleans are 0 and 1
    y: NDArray[np.int64]  # 1 for the class "p", 0 for "n"
    drifts: tuple[int, ...]  # the first row of each transition
    width: int  # the rows that a transition takes
    features: tuple[str, ...]
    booleans: tuple[str, ...]

    @cached_property
    def table(self) -> "pa.Table":
        """The features, with Booleans as categories, and then the column `class`."""
        import pyarrow as pa

        words = pa.array(["False", "True"])
        columns = {
            name: words.take(values.astype(np.int8)) if name in self.booleans else values
            for name, values in zip(self.features, self.X.T, strict=True)
        }
        return pa.table({**columns, "class": pa.array(["n", "p"]).take(self.y)})


@dataclass(frozen=True)
class Generator:
    """A family of concepts. `draw` gets each row's concept, counted from 0, and returns X and y."""

    draw: Callable[[Random, Array], tuple[Array, Truth]]
    features: tuple[str, ...] = ("x", "y")
    booleans: tuple[str, ...] = ()
    slides: bool = False  # a transition passes through the concepts in between, and does not mix
    noise: float = 0.1
    drifts: tuple[int, ...] | None = None  # else one every 20,000 rows


def _balanced(
    rng: Random, concept: Array, rule: Callable[[Array, Array], Truth], booleans: int = 0
) -> tuple[Array, Truth]:
    """Toss a coin for each row's class, then redraw its features until they give that class."""
    y = rng.random(len(concept)) < 0.5
    X = np.empty((len(concept), booleans + 2))
    pending = np.arange(len(concept))
    while len(pending):
        drawn = rng.random((len(pending), booleans + 2))
        drawn[:, :booleans] = drawn[:, :booleans] < 0.5
        X[pending] = drawn
        pending = pending[rule(drawn, concept[pending]) != y[pending]]
    return X, y


def _reversing(
    rule: Callable[[Array], Truth], rng: Random, concept: Array, booleans: int = 0
) -> tuple[Array, Truth]:
    X, y = _balanced(rng, concept, lambda X, _: rule(X), booleans)
    return X, y ^ (concept % 2 == 1)


def _under_sine(X: Array) -> Truth:
    return X[:, 1] <= np.sin(X[:, 0])


def _under_wave(X: Array) -> Truth:
    return X[:, -1] <= 0.5 + 0.3 * np.sin(3 * np.pi * X[:, -2])


def _two_of_three(X: Array) -> Truth:
    return X[:, 0] + X[:, 1] + _under_wave(X) >= 2


def _in_circle(X: Array, concept: Array) -> Truth:
    step = concept % 4
    return np.hypot(X[:, 0] - 0.2 * (step + 1), X[:, 1] - 0.5) <= 0.15 + 0.05 * step


def _sea(rng: Random, concept: Array) -> tuple[Array, Truth]:
    X = 10 * rng.random((len(concept), 3))
    return X, X[:, 0] + X[:, 1] <= np.array([8, 9, 7, 9.5])[concept.astype(int) % 4]


def _hyperplane(rng: Random, concept: Array) -> tuple[Array, Truth]:
    """A plane through the middle of the unit cube, which each drift turns by 45 degrees."""
    X = rng.random((len(concept), 10))
    axes = np.linalg.qr(rng.normal(size=(10, 2)))[0]
    along, across = ((X - 0.5) @ axes).T
    angle = concept * np.pi / 4
    return X, along * np.cos(angle) + across * np.sin(angle) >= 0


def _clusters(rng: Random, concept: Array) -> tuple[Array, Truth]:
    """One cluster stays at (0, 0). The other slides from (2, 5) to (2, 2), and next time back."""
    y = rng.random(len(concept)) < 0.5
    X = rng.normal(0, 0.5, (len(concept), 2))
    X[y, 0] += 2
    X[y, 1] += 5 - 3 * _back_and_forth(concept[y])
    return X, y


def _back_and_forth(concept: Array) -> Array:
    return 1 - np.abs(concept % 2 - 1)


GENERATORS = {
    # Gama et al. 2004; the three that reverse are as in Pesaranghader and Viktor 2016.
    "sine1": Generator(partial(_reversing, _under_sine)),
    "sine2": Generator(partial(_reversing, _under_wave)),
    "mixed": Generator(
        partial(_reversing, _two_of_three, booleans=2), ("v", "w", "x", "y"), booleans=("v", "w")
    ),
    "circles": Generator(partial(_balanced, rule=_in_circle)),
    "sea": Generator(_sea, ("x1", "x2", "x3")),  # Street and Kim 2001
    "hyperplane": Generator(_hyperplane, tuple(f"x{i}" for i in range(1, 11)), slides=True),
    "clusters": Generator(_clusters, slides=True, noise=0.0, drifts=(4000,)),
}


def generate(
    name: str,
    rows: int = 100_000,
    *,
    seed: int = 0,
    drifts: Iterable[int] | None = None,
    width: int | None = None,
    noise: float | None = None,
    schedule: str = "sudden",
) -> SyntheticStream:
    """Draw a stream from one of `GENERATORS`.

    `drifts` are the rows where a transition starts: by default every 20,000th, and `()` for none.
    A transition takes `width` rows: by default 50, or under the `gradual` schedule a quarter of
    the shortest concept. The `recurring` schedule alternates between the first two concepts.
    `noise` is the exact share of labels that are flipped.

    >>> stream = generate("mixed", 50_000)
    >>> stream.drifts, stream.table.column_names
    ((20000, 40000), ['v', 'w', 'x', 'y', 'class'])
    """
    require(name in GENERATORS, f"unknown generator {name!r}; choose from {', '.join(GENERATORS)}")
    require(
        schedule in SCHEDULES, f"unknown schedule {schedule!r}; choose from {', '.join(SCHEDULES)}"
    )
    generator = GENERATORS[name]
    require_count("rows", rows, 1)
    require_count("seed", seed, 0)
    noise = generator.noise if noise is None else noise
    require(isinstance(noise, Real) and 0 <= noise <= 1, f"noise must be from 0 to 1, not {noise}")
    if drifts is None:
        drifts = [row for row in generator.drifts or range(20_000, rows, 20_000) if row < rows]
    starts, width = _transitions(tuple(drifts), width, rows, schedule)

    # With a source each, the same seed gives the same noise whatever the drifts.
    mixing, drawing, flipping = np.random.default_rng(seed).spawn(3)
    concept = np.zeros(rows)
    for number, start in enumerate(starts):
        progress = np.arange(min(width, rows - start)) / width
        if not generator.slides:
            progress = mixing.random(len(progress)) < 1 / (1 + np.exp(2 - 4 * progress))
        concept[start:] = number + 1
        concept[start : start + width] = number + progress
    X, y = generator.draw(drawing, _back_and_forth(concept) if schedule == "recurring" else concept)
    y[flipping.choice(rows, round(noise * rows), replace=False)] ^= True
    return SyntheticStream(
        X.round(5), y.astype(np.int64), starts, width, generator.features, generator.booleans
    )


def _transitions(
    starts: tuple[int, ...], width: int | None, rows: int, schedule: str
) -> tuple[tuple[int, ...], int]:
    for start in starts:
        require_count("a drift position", start, 1)
        require(start < rows, f"the drift at row {start} is beyond the stream's {rows} rows")
    spans = np.diff([0, *starts, rows])
    require(spans.min() > 0, "drift positions must be in increasing order")
    room = int(spans[1:-1].min(initial=np.iinfo(np.int64).max))
    if width is None:
        width = int(spans.min()) // 4 if schedule == "gradual" else min(50, room)
    require_count("width", width, 0)
    require(width <= room, f"width {width} is more than the {room} rows between two drifts")
    return tuple(map(int, starts)), int(width)


def require_count(name: str, value: int, least: int) -> None:
    valid = isinstance(value, Integral) and value >= least
    require(valid, f"{name} must be a whole number of at least {least}, not {value!r}")
