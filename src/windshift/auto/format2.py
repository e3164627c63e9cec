"""The baselines of a state of format 2, which held some of them as tables."""

import numpy as np

from windshift.auto.baselines import SCOPES
from windshift.core.arrays import Arrays


def baselines(tables: Arrays) -> Arrays:
    found = dict(tables)
    for name in SCOPES.keys() & tables.keys():
        hits, observations = tables[name][:, 2:].T
        found[f"{name} in the reference"] = tables[name][:, :2]
        found[name] = np.column_stack([observations - hits, hits])
    if "latest labels" in tables:
        rows, found["latest labels"], found["latest predictions"] = tables["latest labels"].T
        found["latest rows"], found["labels held"] = rows, np.array([len(rows)])
    if "error units" in tables:
        found["error bins"] = np.array([len(tables["error units"])])
    return found
