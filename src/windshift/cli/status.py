"""`windshift status`"""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from windshift.cli.terminal import printable, say


def status(
    state: Annotated[Path, Argument(metavar="STATE", help="What `watch --state` saved.")],
    as_json: Annotated[bool, Option("--json", help="Print a record for each key.")] = False,
) -> None:
    """Say how the model is doing now. Exits with status 3 while any key is degraded."""
    from windshift.job.skipped import SkippedRows
    from windshift.monitor.monitor import saved_status
    from windshift.overview import LEVELS

    records, bookmark = saved_status(state)
    if failure := SkippedRows(bookmark).failure:
        unknown = {"status": "unknown", "summary": failure, "since": None, "since_time": None}
        records = [each | unknown if each["status"] == "ok" else each for each in records]
    records.sort(key=lambda each: LEVELS.index(each["status"]))
    if as_json:
        print(json.dumps(records, indent=1))
    for each in [] if as_json else records:
        key = "" if each["key"] is None else f"[{each['key']}] "
        since = "" if each["since"] is None else f" since row {each['since']:,}"
        since += "" if each["since_time"] is None else f" ({each['since_time']})"
        print(printable(f"{key}{each['status']}{since}. {each['summary']}"))
    if not records:
        say("The status is unknown: no row has been read.")
    elif records[0]["status"] == "degraded":
        raise typer.Exit(3)
