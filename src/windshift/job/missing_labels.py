"""Whether a word such as NA is a class, as for North America, or means that there is no label."""

import logging
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from windshift.monitor.monitor import Monitor
from windshift.overview import counted
from windshift.streams.classes import are_codes
from windshift.streams.files.spellings import looks_like_a_value
from windshift.streams.missing import BLANK_WORDS
from windshift.streams.source import DOUBTFUL

# People name classes so. Only programs write the likes of NULL, NaN and #N/A.
_MAY_BE_CLASSES = {"NA", "N/A", "n/a", "N/a", "?"}
_BLANKS = pa.array(sorted(BLANK_WORDS))
_SAMPLE = 20  # classes, which show what the others are like
log = logging.getLogger("windshift")


class MissingLabels:
    """Keeps what it knows in the monitor's bookmark, so that it is saved with the state."""

    def __init__(self, monitor: Monitor, guesses: bool) -> None:
        self._monitor, self._guesses, bookmark = monitor, guesses, monitor.bookmark
        # Some of those predicted or in the reference. An older state did not note which were.
        self._expected: list[str] = bookmark.setdefault("expected", _sample(monitor.classes))
        self._classes: list[str] = bookmark.setdefault("class_words", [])
        self._counts: dict[str, int] = bookmark.setdefault("missing_labels", {})

    def learn(self, rows: pa.RecordBatch, name: str | None) -> None:
        """Take those words for classes that this column has, unless its others are numbers."""
        if name not in rows.schema.names or not pa.types.is_dictionary(rows[name].type):
            return
        others, words = _first_words(rows[name]), _doubtful(rows[name])
        self._expected[:] = _sample([*self._expected, *others, *_blanks(rows[name])])
        if others and _are_values(others):
            return
        for word in sorted(_MAY_BE_CLASSES.intersection(words).difference(self._classes)):
            self._classes.append(word)
            log.warning(
                "%r is taken as a class, since column %r has it; see --missing.", word, name
            )

    def resolved(self, rows: pa.RecordBatch, label: str | None, prediction: str | None) -> pa.Table:
        """The rows, with each such word a class or null. Those in `label` are counted."""
        table = pa.table(rows)
        for name in (label, prediction):
            if name in table.column_names and (words := self._in_question(column := rows[name])):
                spellings = column.dictionary.to_pylist()
                for word, code in words.items():
                    spellings[code] = word if word in self._classes else None
                    if name == label and word not in self._classes:
                        count = pc.equal(column.indices, code).true_count
                        self._counts[word] = self._counts.get(word, 0) + count
                column = pa.array(spellings, pa.string()).take(column.indices).dictionary_encode()
                table = table.set_column(table.column_names.index(name), name, column)
        return table

    def _in_question(self, column: pa.Array) -> dict[str, int]:
        """Those that the reader doubted, and the likes of None and - where they are no class."""
        if not pa.types.is_dictionary(column.type):
            return {}
        if not (self._guesses and (blanks := _blanks(column))):
            return _doubtful(column)
        others = {*self._expected, *_sample(self._monitor.classes), *_first_words(column)}
        others -= BLANK_WORDS
        if not (are_codes(others) and _are_values(others)):
            are_known = are_codes(others) or len(self._expected) > 1
            blanks = {w: at for w, at in blanks.items() if are_known and w not in self._expected}
        return _doubtful(column) | blanks

    @property
    def note(self) -> str:
        words = ", ".join(word for word, count in self._counts.items() if count)
        labels = counted(sum(self._counts.values()), "label")
        return (
            words and f"Took {labels} spelled {words} as missing; --missing '' keeps such labels."
        )


def _are_values(words: Collection[str]) -> bool:
    return all(looks_like_a_value(word) or word.lower() in ("true", "false") for word in words)


def _doubtful(column: pa.Array) -> dict[str, int]:
    """Each such word, with its code."""
    codes = pc.indices_nonzero(pc.starts_with(column.dictionary, DOUBTFUL)).to_pylist()
    return {column.dictionary[code].as_py().removeprefix(DOUBTFUL): code for code in codes}


def _blanks(column: pa.Array) -> dict[str, int]:
    codes = pc.indices_nonzero(pc.is_in(column.dictionary, _BLANKS)).to_pylist()
    return {column.dictionary[code].as_py(): code for code in codes}


def _first_words(column: pa.Array) -> list[str]:
    return [word for word in column.dictionary[:_SAMPLE].to_pylist() if word[0] != DOUBTFUL]


def _sample(classes: list[str]) -> list[str]:
    """The first, and all that look blank."""
    words = dict.fromkeys(map(str, classes))
    return [word for at, word in enumerate(words) if at < _SAMPLE or word in BLANK_WORDS]
