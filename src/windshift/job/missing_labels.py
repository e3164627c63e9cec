"""Whether a word such as NA is a class, as for North America, or means that there is no label."""

import logging
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from windshift.overview import counted
from windshift.streams.files.spellings import looks_like_a_value
from windshift.streams.source import DOUBTFUL

# People name classes so. Only programs write the likes of NULL, NaN and #N/A.
_MAY_BE_CLASSES = {"NA", "N/A", "n/a", "N/a", "?"}
log = logging.getLogger("windshift")


class MissingLabels:
    """Keeps what it knows in `bookmark`, so that it is saved with the state."""

    def __init__(self, bookmark: dict[str, Any]) -> None:
        self._classes: list[str] = bookmark.setdefault("class_words", [])
        self._counts: dict[str, int] = bookmark.setdefault("missing_labels", {})

    def learn(self, rows: pa.RecordBatch, name: str | None) -> None:
        """Take those words for classes that this column has, unless its others are numbers."""
        if name not in rows.schema.names or not (words := _doubtful(rows[name])):
            return
        others = [word for word in rows[name].dictionary[:20].to_pylist() if word[0] != DOUBTFUL]
        if others and all(looks_like_a_value(w) or w.lower() in ("true", "false") for w in others):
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
            if name in table.column_names and (words := _doubtful(column := rows[name])):
                spellings = column.dictionary.to_pylist()
                for word, code in words.items():
                    spellings[code] = word if word in self._classes else None
                    if name == label and word not in self._classes:
                        count = pc.equal(column.indices, code).true_count
                        self._counts[word] = self._counts.get(word, 0) + count
                column = pa.array(spellings, pa.string()).take(column.indices).dictionary_encode()
                table = table.set_column(table.column_names.index(name), name, column)
        return table

    @property
    def note(self) -> str:
        words = ", ".join(word for word, count in self._counts.items() if count)
        labels = counted(sum(self._counts.values()), "label")
        return (
            words and f"Took {labels} spelled {words} as missing; --missing '' keeps such labels."
        )


def _doubtful(column: pa.Array) -> dict[str, int]:
    """Each such word, with its code."""
    if not pa.types.is_dictionary(column.type):
        return {}
    codes = pc.indices_nonzero(pc.starts_with(column.dictionary, DOUBTFUL)).to_pylist()
    return {column.dictionary[code].as_py().removeprefix(DOUBTFUL): code for code in codes}
