"""The public streams that the benchmarks read from a folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff

Stream = tuple[str, pd.DataFrame, np.ndarray]  # its name, features and class codes


def real_streams(folder: Path) -> Iterator[Stream]:
    """Text columns come as categories."""
    for name, file, label in (
        ("Electricity", "elec.csv", "class"),
        ("CICIDS2017", "cic_0.01km.csv", "Labelb"),
        ("Fraud", "fraud_oracle.csv", "FraudFound_P"),
        ("Phishing", "phishing.csv", "target"),
    ):
        table = pd.read_csv(folder / file, keep_default_na=False, na_values=[""])
        yield name, *_split(table.drop(columns="PolicyNumber", errors="ignore"), label)
    files = ("KDDTrain+_20Percent.txt", "KDDTest+.txt")
    parts = [pd.read_csv(folder / file, header=None, usecols=range(42)) for file in files]
    yield "NSL-KDD", *_split(pd.concat(parts, ignore_index=True).rename(columns=str), "41")
    shuttle = pd.DataFrame(arff.loadarff(folder / "shuttle_e_stream.arff")[0])
    yield "Shuttle", *_split(shuttle, "Label")


def _split(table: pd.DataFrame, label: str) -> tuple[pd.DataFrame, np.ndarray]:
    y = pd.factorize(table.pop(label))[0]
    text = table.select_dtypes(exclude="number").columns
    table = table.astype(dict.fromkeys(text, "category"))
    return table.replace([np.inf, -np.inf], np.nan), y


def as_numbers(table: pd.DataFrame) -> tuple[np.ndarray, list[int]]:
    """The values with codes for categories, as MOA takes them, and the columns that have codes."""
    categorical = [i for i, kind in enumerate(table.dtypes) if kind == "category"]
    columns = [
        column.cat.codes.where(column.notna()) if i in categorical else column
        for i, (_, column) in enumerate(table.items())
    ]
    return np.column_stack(columns).astype(float), categorical
