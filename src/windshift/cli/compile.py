"""`windshift compile`"""

from typing import Annotated

from typer import Option

from windshift.cli import options
from windshift.cli.terminal import say
from windshift.errors import require


def compile(
    method: Annotated[str, Option(metavar="NAME", help="As for `watch`.")] = "auto",
    learner: options.Learner = None,
) -> None:
    """Compile all that a method needs ahead of its first run, as when building an image."""
    from windshift.core.code_cache import writable_folder
    from windshift.monitor.monitor import Monitor
    from windshift.streams.files.jsonl import JsonRows
    from windshift.streams.payments import payments
    from windshift.streams.source import Columns, ReadOptions

    folder = writable_folder()
    require(folder is not None, "no cache folder can be written; set NUMBA_CACHE_DIR to one")
    made = payments(20_000)
    for deployed in (True, False):
        # Between them, these calls reach every kernel: labels come before their rows, and after.
        roles = {"id": "id", "time": "time", "key": "channel"}
        roles |= {"prediction": "prediction", "score": "score"} if deployed else {}
        log = made.log if deployed else made.log.drop_columns(["prediction", "score"])
        monitor = Monitor(method, None if deployed else learner, challenger=deployed)
        monitor.run(log[:1000], **roles)
        monitor.labels(*made.labels.select(["id", "label", "time"]).columns)
        monitor.run(log[1000:], **roles)
        row = log[-1:].to_pylist()[0] | {"id": "1.0", "goods": "some new goods"}
        monitor.update(row, **{role: row.pop(name) for role, name in roles.items()})
        monitor.overview()
        monitor.metrics()
    if method == "auto":
        amounts = made.log["amount"].to_numpy()
        regression = Monitor(task="regression")
        regression.run(made.log.select(["goods"]), amounts, prediction=amounts.round())
        regression.overview()
    JsonRows(Columns(), ReadOptions()).convert([b'{"x": 1}'])
    say(f"The compiled code is in {folder}")
