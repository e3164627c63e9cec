"""Times a peer's whole job on one log, for `whole_job.py`, which runs this in the peer's own venv.

Usage: python benchmarks/whole_job_peers.py nannyml|evidently LOG WINDOW
"""

import os
import sys
import time
import warnings
from pathlib import Path

os.environ |= {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}

import pandas as pd

ROLES = ("label", "prediction", "score", "time")


def nannyml(reference: pd.DataFrame, rows: pd.DataFrame, window: int) -> None:
    import nannyml as nml

    features = [name for name in rows if name not in ROLES]
    outputs = {
        "metrics": ["accuracy", "roc_auc", "f1"],
        "y_true": "label",
        "y_pred": "prediction",
        "y_pred_proba": "score",
        "problem_type": "classification_binary",
    }
    nml.CBPE(**outputs, chunk_size=window).fit(reference).estimate(rows.drop(columns="label"))
    for calculator in (
        nml.PerformanceCalculator(**outputs, chunk_size=window),
        nml.UnivariateDriftCalculator(features, chunk_size=window),
        nml.DataReconstructionDriftCalculator(features, chunk_size=window),
    ):
        calculator.fit(reference).calculate(rows)


def evidently(reference: pd.DataFrame, rows: pd.DataFrame, window: int) -> None:
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationPreset, DataDriftPreset

    features = [name for name in rows if name not in ROLES]
    numbers = list(rows[features].select_dtypes("number"))
    definition = DataDefinition(
        numerical_columns=numbers,
        categorical_columns=[name for name in features if name not in numbers],
        classification=[
            BinaryClassification(
                target="label", prediction_labels="prediction", prediction_probas="score"
            )
        ],
    )
    usual = Dataset.from_pandas(reference, definition)
    for start in range(0, len(rows), window):
        current = Dataset.from_pandas(rows[start : start + window], definition)
        Report([DataDriftPreset(columns=features), ClassificationPreset()]).run(current, usual)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = {"nannyml": nannyml, "evidently": evidently}[sys.argv[1]]
    log, window = Path(sys.argv[2]), int(sys.argv[3])
    reference, rows = (
        pd.read_parquet(log / f"{part}.parquet") for part in ("reference", "production")
    )
    # These peers need pandas 2, and do not take its newer type for text.
    text = dict.fromkeys(rows.select_dtypes("string"), object)
    reference, rows = reference.astype(text), rows.astype(text)
    job(reference, rows[:window], window)  # warms it up
    started = time.process_time()
    job(reference, rows, window)
    print(time.process_time() - started)
