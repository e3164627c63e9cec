"""`windshift demo`"""

import tempfile
from contextlib import chdir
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
    seed: Seed = 1,
) -> None:
    """Watch a made-up payments log with a reference and late labels, and write its report."""
    from pyarrow import parquet

    from windshift.streams.payments import payments

    made = payments(seed=seed)
    say(f"A fraud model's log of {made.log.num_rows:,} made-up payments, with late labels.")
    report = report.absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        tables = {"payments": made.log, "labels": made.labels, "reference": made.reference}
        for name, table in tables.items():
            parquet.write_table(table, f"{name}.parquet")
        roles = {name: name for name in ("label", "prediction", "score", "id", "time")}
        watch(
            ["payments.parquet"],
            labels=["labels.parquet"],
            reference=["reference.parquet"],
            metric=["recall", "precision", "roc-auc"],
            window="1d",
            report=report,
            **roles,  # type: ignore[arg-type]
        )
