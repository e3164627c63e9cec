"""`windshift compare`"""

import csv
import json
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from windshift.cli import options
from windshift.cli.paths import check_paths
from windshift.cli.terminal import printable, progress_bar, say
from windshift.errors import require

_MOST_BYTES = 4 << 30  # unlike `watch`, it holds all the rows
_SHOWN = {"accuracy": "{:.2%}", "kappa": "{:.3f}", "delay": "{:,.1f}", "seconds": "{:.2f}"}


def compare(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Files in order, or -.")],
    label: Annotated[str, Option(metavar="COL", help="The true class.")],
    method: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--methods",
            metavar="NAME[:PARAM=VALUE],...",
            help="Repeatable; or all. [default: auto,ddm,hddm-w,adwin]",
        ),
    ] = None,
    learner: options.Learner = None,
    drifts: Annotated[
        str | None, Option(metavar="ROW,ROW", help="Where drifts are, or are to be planted.")
    ] = None,
    tolerance: Annotated[int, Option(help="Rows after a drift in which an alarm is a hit.")] = 250,
    swap: Annotated[
        str | None, Option(metavar="A,B", help="Plant a drift: two classes trade places.")
    ] = None,
    shift: Annotated[
        str | None, Option(metavar="COL", help="Plant a drift: move a feature.")
    ] = None,
    shift_size: Annotated[float, Option(help="By how many standard deviations.")] = 1.0,
    shuffle: Annotated[
        bool, Option("--shuffle", help="Shuffle the rows first, which removes their own drift.")
    ] = False,
    relearn_every: Annotated[
        int, Option(metavar="ROWS", help="The period of the baseline that relearns on a timer.")
    ] = 1000,
    keep_labels: options.KeepLabels = 1.0,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV in place of the table.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE.html", help="Write plots.")] = None,
    bad_rows: options.BadRows = None,
    seed: options.Seed = 0,
    format: options.Format = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    no_header: options.NoHeader = False,
    names: options.ColumnNames = None,
    date_order: options.DateOrder = None,
    missing: options.Missing = None,
) -> None:
    """Rank methods on your own rows."""
    from windshift.evaluation import comparison
    from windshift.job.roles import ColumnRoles
    from windshift.monitor.methods import METHOD_NAMES
    from windshift.streams.source import ReadOptions

    check_paths([*sources, names], [plot, bad_rows])
    require(not (as_json and as_csv), "choose one of --json and --csv")
    methods = [name.strip() for each in method or [] for name in each.split(",")]
    methods = METHOD_NAMES if methods == ["all"] else methods or list(comparison.DEFAULT_METHODS)
    reading = ReadOptions(
        format,
        encoding,
        delimiter,
        decimal,
        not no_header,
        names,
        date_order,
        missing,
        bool(bad_rows),
    )
    columns = ColumnRoles(label, ignore=ignore or [], categorical=categorical or []).of_rows()
    columns = replace(columns, classes=())  # with no model to predict NA, it is no class
    table, done = _read_whole(sources, columns, reading, bad_rows), []
    with progress_bar() as show:

        def on_done(name: str) -> None:
            done.append(name)
            show(len(done) / (len(methods) + 2))

        result = comparison.compare(
            table,
            label,
            methods,
            drifts=options.row_numbers(drifts),
            tolerance=tolerance,
            swap=swap.split(",") if swap else None,
            shift=shift,
            shift_size=shift_size,
            shuffle=shuffle,
            relearn_every=relearn_every,
            learner=learner,
            keep_labels=keep_labels,
            seed=seed,
            on_done=on_done,
        )
    records = result.records()
    if as_json:
        print(json.dumps(records, indent=1))
    elif as_csv:
        writer = csv.DictWriter(sys.stdout, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
    else:
        _print_table(records)
    if result.drifts is None:
        say(f"{result.rows:,} rows. Ranked by accuracy.")
    else:
        places = ", ".join(map(str, result.drifts)) or "no row"
        say(f"{result.rows:,} rows, with drift at {places}. A miss counts as delay {tolerance}.")
        say("Ranked by misses plus false alarms, then delay, then accuracy.")
    if plot:
        result.plot(plot)


def _read_whole(sources: list[str], columns: Any, reading: Any, bad_rows: str | None) -> Any:
    import pyarrow as pa

    from windshift.job.outputs import CsvFile
    from windshift.streams import files

    tables, size = [], 0
    bad: list[dict[str, Any]] = []
    for chunk in files.read(sources, columns, reading):
        bad += map(vars, chunk.bad)
        plain = [
            column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            for column in chunk.rows.columns
        ]
        tables.append(pa.table(plain, chunk.rows.schema.names))
        size += tables[-1].nbytes
        require(
            size <= _MOST_BYTES, "compare holds at most 4 GB of rows: give it part of the stream"
        )
    if bad_rows:
        output = CsvFile(bad_rows)
        output.open(append=False, mark=None)
        with closing(output):
            output.write(pa.Table.from_pylist(bad))
        say(f"Rows set aside in {bad_rows}: {len(bad):,}.")
        require(len(bad) <= sum(map(len, tables)), "most of the rows are malformed")
    return pa.concat_tables(tables, promote_options="permissive")


def _print_table(records: list[dict[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    headings = [
        Column(name.replace("_", " "), justify="left" if name == "method" else "right")
        for name in records[0]
    ]
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for record in records:
        cells = (
            "" if value is None else _SHOWN.get(name, "{}").format(value)
            for name, value in record.items()
        )
        table.add_row(*map(printable, cells))
    Console(markup=False, width=None if sys.stdout.isatty() else 200).print(table)
