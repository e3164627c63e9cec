"""What every source of rows provides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from string import punctuation
from typing import TYPE_CHECKING, Any

from windshift.errors import InputError, require

if TYPE_CHECKING:
    import pyarrow as pa

FORMATS = ("csv", "tsv", "jsonl", "parquet", "arff")
MAX_COLUMNS = 50_000
MAX_LINE_BYTES = 16 << 20
MAX_MEMORY = 4 * 10**9
DOUBTFUL = "\0"  # starts a word such as NA, which may be a class or mean that there is none


@dataclass(frozen=True)
class Columns:
    """What is known of the columns before they are read. One that the source lacks is an error."""

    text: tuple[str, ...] = ()  # label, prediction, id, key, --categorical: never read as floats
    numeric: tuple[str, ...] = ()  # a regression's label and prediction, and the score
    amounts: tuple[str, ...] = ()  # those of them that need not be from 0 to 1
    time: str | None = None  # read as a timestamp, or as numbers
    ignore: tuple[str, ...] = ()  # left out unparsed
    exact: tuple[str, ...] = ()  # id and key: text in which only an empty cell is missing, not NA
    optional: tuple[str, ...] = ()  # those of the above that the source may lack
    categorical: tuple[str, ...] = ()  # those that are features, which later files may lack
    classes: tuple[str, ...] = ()  # those in which NA and the like are DOUBTFUL instead of null
    codes: tuple[str, ...] = ()  # features that are text, if they come and have no type yet
    identity: tuple[str, ...] = ()  # those that, with the time, show a row to be one read before
    label: str | None = None  # what such a row may have gained since
    only: bool = False  # leave out every column that is not named above
    may_be_empty: bool = False  # having no rows is no error

    @property
    def needed(self) -> tuple[str, ...]:
        return (*self.text, *self.exact, *self.numeric, *([self.time] if self.time else []))

    @property
    def required(self) -> list[str]:
        return [name for name in self.needed if name not in self.optional]

    def skips(self, name: str) -> bool:
        return name in self.ignore or (self.only and name not in self.needed)


@dataclass(frozen=True)
class ReadOptions:
    """What a file may be unable to say of itself. None is worked out from the file."""

    format: str | None = None  # one of FORMATS
    encoding: str | None = None
    delimiter: str | None = None  # one character, or "tab"
    decimal: str | None = None  # "." or ","
    header: bool = True  # without one, the columns are named 1, 2, 3, ...
    names: str | Sequence[str] | None = None  # for no header: a list, "a,b,c", or a file of names
    date_order: str | None = None  # "dmy" or "mdy"
    missing: Sequence[str] | None = None  # in place of NA, NULL, ? and the like
    set_aside: bool = False  # malformed rows go in Chunk.bad instead of stopping the run
    max_memory: int = MAX_MEMORY  # bytes, for rows that wait to be sorted

    def __post_init__(self) -> None:
        require(self.format in (None, *FORMATS), f"--format is one of {', '.join(FORMATS)}")
        require(self.decimal in (None, ".", ","), "--decimal is '.' or ','")
        require(self.date_order in (None, "dmy", "mdy"), "--date-order is dmy or mdy")
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        require(
            self.delimiter is None or self.delimiter in set(punctuation + " \t") - {'"'},
            "--delimiter is one punctuation mark, a space, or 'tab'",
        )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding: {self.encoding!r} is not a known encoding") from None


@dataclass(frozen=True)
class BadRow:
    source: str
    line: int
    reason: str
    text: str


@dataclass(frozen=True)
class Chunk:
    """The next rows of a source.

    A column is float64, a string (perhaps dictionary-encoded), a timestamp or a list of float64,
    or has Arrow's null type until its first value. Missing is null. Columns may come and go.
    """

    rows: "pa.RecordBatch"
    position: dict[str, Any]  # JSON; reading from it gives exactly the rows after these
    done: float | None = None  # the share of the source read, where its size is known
    bad: list[BadRow] = field(default_factory=list)  # set aside among these rows
    repeats: int = 0  # rows passed over since the last chunk, as another file had them
    labelled_since: list["pa.RecordBatch"] = field(default_factory=list)  # earlier rows, relabelled
    may_recur: bool = False  # whether another file of this run may hold some of these rows too
