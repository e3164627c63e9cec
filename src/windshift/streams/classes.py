"""Labels and logged predictions as class numbers."""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal, InvalidOperation
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats, Ints
from windshift.errors import InputError, require
from windshift.streams.missing import is_missing
from windshift.streams.tables import distinct
from windshift.streams.tokens import as_text
from windshift.streams.values import number_of, plain

MAX_CLASSES = 1000
MAX_FRACTIONS = 10  # half-star ratings are classes; prices are not
_COMMON = 40  # values of a class, by when the other column should have had it too
_FOR_REGRESSION = "to watch a regressor, give its predictions and task='regression' (--task)"
_LABEL, _PREDICTION = range(2)
_ONE_ROW = np.zeros(1, int)
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_DECIMAL_COMMA = re.compile(r"^([-+]?\d+),(?!\d{3}$)(\d+)$")  # three digits may be thousands
_WHOLE = re.compile(r"-?[0-9]{1,9}")
_POSITIVE = {"1", "t", "y", "positive", "pos", "p", "fraud", "attack", "spam"}
_NEGATIVE = {"0", "-1", "f", "n", "negative", "neg"}
_NEGATIVE |= {"legit", "legitimate", "genuine", "normal", "benign", "ok", "ham"}


def canonical(value: Any) -> str | None:
    """One spelling for labels that differ only in case, in spaces round them, or as 1, 1.0, true
    and yes. Other digits count, so 1.1 and 1.10 differ, as do 1 and 1,000."""
    text = (as_text(value) or "").strip().casefold()
    text = _DECIMAL_COMMA.sub(r"\1.\2", text)
    if "." in text:
        with suppress(InvalidOperation):
            number = Decimal(text)
            if abs(number.adjusted()) < 30 and number == number.to_integral_value():
                return str(int(number))
    return _TRUTHS.get(text, text) or None


def positive_of(classes: list[Any], chosen: Any) -> tuple[int, bool]:
    """Which of two classes is the positive one, and whether their names show it.

    Where they do not, it is the later in the alphabet. The second class may be yet to come.
    """
    names = [canonical(each) or "" for each in classes]
    positive = _POSITIVE if chosen is None else {canonical(chosen)}
    for place, name in enumerate(names):
        if name in positive:
            return place, True
    if len(names) < 2 and chosen is not None:
        return len(names), True
    for place, name in enumerate(names):
        if name in _NEGATIVE:
            return 1 - place, True
    return int(len(names) < 2 or names[1] > names[0]), False


def are_codes(names: Collection[str]) -> bool:
    """Whether these are numbers, or the usual names of two sides, and not only a positive one."""
    found = {canonical(name) or "" for name in names}
    if found and found <= _POSITIVE:
        return False
    return all(number_of(name) is not None for name in found - _POSITIVE - _NEGATIVE)


class Classes:
    """Every class seen under any key. Each is spelled as its first label was."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.numbers: dict[str, int] = {}
        self.sided = False  # a bare score's two classes: 0 is the negative one and 1 the positive
        self.positive: str | None = None
        # How often each class has been a label, and a prediction.
        self._met: list[dict[int, int]] = [{}, {}]
        self._is_reading = False
        self._forget_spellings()

    def take_sides(self, positive: Any) -> None:
        """Any classes seen so far get new numbers, or are refused with nothing changed."""
        sides = Classes()
        sides.sided, sides.positive = True, canonical(positive)
        sides.values = [0, 1] if positive is None else [f"not {positive}", plain(positive)]
        for value in self.values:
            sides.number(value)
        vars(self).update(vars(sides))

    def number(self, label: Any) -> float:
        """NaN for no label."""
        if label is None:
            return math.nan
        try:
            number = self._labels[label]
        except (KeyError, TypeError):
            return self._numbers([label], _LABEL, _ONE_ROW)[0]
        self._met[_LABEL][number] += 1
        return number

    def predicted(self, prediction: Any) -> float:
        """`number` of a model's prediction."""
        try:
            number = self._predictions[prediction]
        except (KeyError, TypeError):
            return self._numbers([prediction], _PREDICTION, _ONE_ROW)[0]
        self._met[_PREDICTION][number] += 1
        return number

    def encode(self, column: pa.Array, predicted: bool = False) -> Floats:
        values, indices = distinct(column)
        found = self._numbers(values.tolist(), int(predicted), indices)
        return np.array([*found, math.nan]).take(indices)

    @contextmanager
    def unless_refused(self) -> Iterator[None]:
        """Input that is refused leaves no class behind. Its columns are judged together."""
        if self._is_reading:
            yield
            return
        before = self.values[:], dict(self.numbers), [*map(dict, self._met)]
        self._is_reading = True
        try:
            yield
            self._require_one_coding()
        except InputError:
            self.values, self.numbers, self._met = before
            self._forget_spellings()
            raise
        finally:
            self._is_reading = False

    def notes(self) -> list[str]:
        unshared = [", ".join(repr(self.values[n]) for n in each[:8]) for each in self._unshared()]
        return [
            f"The label {unshared[0]} is never predicted, and the prediction {unshared[1]} is "
            "never a label. If they mean the same, spell them alike."
        ] * all(unshared)

    def saved(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in ("values", "numbers", "sided", "positive")}
        return saved | {"counts": [sorted(met.items()) for met in self._met]}

    def restore(self, saved: dict[str, Any]) -> None:
        """Names are spelled afresh, since release 0.1 had other rules for them."""
        self.values, self.sided = saved["values"], saved["sided"]
        self.positive = saved["positive"] and canonical(self.values[1])
        used = sorted(set(saved["numbers"].values()))
        self.numbers = {canonical(self.values[number]) or "": number for number in used[::-1]}
        uncounted = [dict.fromkeys(met, 1) for met in saved.get("met", [used, used])]
        self._met = [dict(met) for met in saved.get("counts", uncounted)]
        self._forget_spellings()
        for met, seen in zip(self._met, (self._labels, self._predictions), strict=True):
            seen |= {self.values[number]: number for number in met if met[number] == _COMMON}

    def _forget_spellings(self) -> None:
        # By exact value, which saves spelling it out.
        self._labels: dict[Any, int] = {}
        self._predictions: dict[Any, int] = {}

    def _numbers(self, values: list[Any], role: int, indices: Ints) -> list[float]:
        """Of distinct values. Each row has an index into them, or -1."""
        seen = self._labels if role == _LABEL else self._predictions
        for value in values:
            if value.__hash__ is None:
                raise InputError(f"a label must be one value, not {value!r}")
        if all(value is None or is_missing(value) for value in values):
            return [math.nan] * len(values)
        with self.unless_refused():
            found = [seen[each] if each in seen else self._number(each, role) for each in values]
            met, counts = self._met[role], np.bincount(indices + 1, minlength=len(values) + 1)
            for value, number, count in zip(values, found, counts[1:].tolist(), strict=True):
                if number >= 0:
                    met[int(number)] += count
                    if met[int(number)] >= _COMMON and len(seen) < 10 * MAX_CLASSES:
                        seen[value] = int(number)
        return found

    def _number(self, value: Any, role: int) -> float:
        name = canonical(value)
        if name is None:
            return math.nan
        if name not in self.numbers:
            self.numbers[name] = self._side(name, value) if self.sided else self._add(name, value)
        number = self.numbers[name]
        if role == _LABEL and number not in self._met[role]:
            self.values[number] = plain(value)
        self._met[role].setdefault(number, 0)
        return number

    def _unshared(self) -> list[list[int]]:
        """The common labels that are never predicted, and the reverse."""
        pairs = zip(self._met, self._met[::-1], strict=True)
        return [[n for n in own if own[n] >= _COMMON and n not in other] for own, other in pairs]

    def _require_one_coding(self) -> None:
        """A model may never predict some class, and may predict one that is never true.

        Both at once may be a model that abstains, or two codings, which the names must show. The
        codes cannot be matched: beside 0/1, the 1 of 1/2 may be either class.
        """
        labels, predictions = self._met
        if min(len(labels), len(predictions)) < 2 or not all(self._unshared()):
            return
        if labels.keys().isdisjoint(predictions):
            fault = "have no class in common"
        elif self._name_one_side_twice():
            fault = "have only one class in common"
        elif self._are_offset():
            fault = "start from different numbers"
        else:
            return
        shown = [", ".join(repr(self.values[n]) for n in sorted(met)[:8]) for met in self._met]
        raise InputError(
            f"the labels ({shown[0]}) and the predictions ({shown[1]}) {fault}: spell them alike"
        )

    def _name_one_side_twice(self) -> bool:
        """Whether each has two classes, and they differ only in a name for the same side."""
        labels, predictions = ({canonical(self.values[n]) for n in met} for met in self._met)
        shared, others = labels & predictions, labels ^ predictions
        is_alike = shared <= _POSITIVE or others <= _POSITIVE or others <= _NEGATIVE
        return len(labels) == len(predictions) == 2 and is_alike

    def _are_offset(self) -> bool:
        """Whether one counts from 0 and the other from 1, or they are as -1/0/1 is to 0/1/2.

        A code for "unsure" beside a class that is never predicted looks so too, but then the
        classes' shares match best as they are.
        """
        names = [[canonical(self.values[number]) or "" for number in met] for met in self._met]
        if not all(map(_WHOLE.fullmatch, chain(*names))):
            return False
        lower, upper = sorted(map(_shares, names, self._met), key=min)
        is_shifted = {code + 1 for code in lower} == upper.keys() and min(lower) == -1
        if not (is_shifted or ((min(lower), min(upper)) == (0, 1) and max(lower) < max(upper))):
            return False
        as_given, shifted = (
            sum(min(share, upper.get(code + shift, 0)) for code, share in lower.items())
            for shift in (0, 1)
        )
        return shifted > max(as_given, 0.5)

    def _add(self, name: str, value: Any) -> int:
        if _is_fraction(name):
            require(
                sum(map(_is_fraction, self.numbers)) < MAX_FRACTIONS,
                f"the labels or predictions look continuous (one is {name}), but were taken "
                f"for classes: give probabilities as the score (--score); {_FOR_REGRESSION}",
            )
        require(
            len(self.values) < MAX_CLASSES,
            f"the labels or predictions have more than {MAX_CLASSES:,} classes, which is the "
            f"limit: they look continuous, or like ids; {_FOR_REGRESSION}",
        )
        self.values.append(plain(value))
        return len(self.values) - 1

    def _side(self, name: str, value: Any) -> int:
        require(
            self.positive is not None or name in _POSITIVE | _NEGATIVE,
            f"cannot tell whether the score is the probability of {value!r}: "
            "name the class that it is the probability of with --positive",
        )
        side = int(name in _POSITIVE if self.positive is None else name == self.positive)
        require(
            side not in self.numbers.values(),
            f"a score alone tells one positive class from one other, but the labels include both "
            f"{self.values[side]!r} and {value!r}: check --positive, or give --prediction too",
        )
        self.values[side] = plain(value)
        return side


def _shares(names: list[str], counts: dict[int, int]) -> dict[int, float]:
    """By whole number."""
    total = max(sum(counts.values()), 1)
    return {int(name): count / total for name, count in zip(names, counts.values(), strict=True)}


def _is_fraction(name: str) -> bool:
    return "." in name and name.lstrip("-").replace(".", "", 1).isdigit()
