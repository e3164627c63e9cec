"""NannyML's estimates on real logs, as JSON for `estimates.py`. Run it in NannyML's own venv.

Usage: python benchmarks/estimates_nannyml.py LOGS nannyml.json
"""

import json
import os
import sys
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import pandas as pd

WINDOW = 1000


def estimates(log: Path) -> dict[str, dict[str, list[float]]]:
    reference, production = (
        pd.read_parquet(log / f"{part}.parquet") for part in ("reference", "production")
    )
    common = {"y_pred": "prediction", "y_true": "label", "chunk_size": WINDOW}
    if "score" in reference:
        metrics = ["accuracy", "roc_auc", "f1"]
        estimator = nannyml.CBPE(
            metrics, y_pred_proba="score", problem_type="classification_binary", **common
        )
    else:
        metrics = ["mae"]
        features = [name for name in reference if name not in ("prediction", "label", "time")]
        estimator = nannyml.DLE(features, metrics=metrics, **common)
    whole = production.iloc[: len(production) // WINDOW * WINDOW].drop(columns="label")
    table = estimator.fit(reference).estimate(whole).filter(period="analysis").to_df()
    columns = {
        "estimate": "value",
        "low": "lower_confidence_boundary",
        "high": "upper_confidence_boundary",
    }
    return {
        metric.replace("_", "-"): {
            ours: table[metric][theirs].tolist() for ours, theirs in columns.items()
        }
        for metric in metrics
    }


if __name__ == "__main__":
    logs = sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir())
    Path(sys.argv[2]).write_text(json.dumps({log.name: estimates(log) for log in logs}))
