"""`windshift demo`"""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from windshift.cli.options import Seed
from windshift.cli.terminal import say
from windshift.cli.watch import watch


def demo(
    report: Annotated[Path, Option(help="Where to write the report.")] = Path(
        "windshift-demo.html"
    ),
    seed: Seed = 0,
) -> None:
    """Watch a made-up payments log with late labels, and write its report."""
    from pyarrow import parquet

    from windshift.streams.payments import payments

    made = payments(seed=seed)
    say(f"A fraud model's log of {made.log.num_rows:,} made-up payments, with late labels.")
    with tempfile.TemporaryDirectory() as folder:
        log, labels = f"{folder}/payments.parquet", f"{folder}/labels.parquet"
        parquet.write_table(made.log, log)
        parquet.write_table(made.labels, labels)
        roles = {name: name for name in ("label", "prediction", "score", "id", "time")}
        watch([log], labels=[labels], report=report, **roles)  # type: ignore[arg-type]
