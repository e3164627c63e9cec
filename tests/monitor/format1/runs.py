"""The runs whose first parts are saved in this folder.

Release 0.1.0 (commit 388333e) wrote the files, with this module as a script. Never make them again
with later code: migrate them. `learner.state` is `started(1400)` of `test_saving.py`.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from samples import mixed_stream, model_log

import windshift as ws

FOLDER = Path(__file__).parent
X, Y = mixed_stream()
LOGGED = np.where(X["a"].to_numpy() > 0.5, "dog", "cat").astype(object)
SAVED_AT = 1490
METHODS = {"ddm": "naive-bayes", "d3": None, "dmddm-s": None}

# Shop 1 goes bad halfway. Each label comes 101 rows late.
ROWS = np.arange(12_000)
_LOGS = zip(model_log([0.05], spell=6000), model_log([0.05, 0.5], spell=3000), strict=True)
LABELS, PREDICTIONS = (np.column_stack(pair).ravel() for pair in _LOGS)
LOG_SAVED_AT = 9000


def feed(monitor, start, stop=None):
    logged = LOGGED[start:stop] if monitor.settings.method == "d3" else None
    return monitor.run(X[start:stop], Y[start:stop], prediction=logged)


def feed_log(monitor, start, stop=None):
    rows = ROWS[start:stop]
    return monitor.run(None, prediction=PREDICTIONS[rows], id=rows, time=rows, key=rows % 2)


def write_csv(path, rows):
    pairs = zip(LABELS[1::2][:rows], PREDICTIONS[1::2][:rows], strict=True)
    path.write_text("label,guess\n" + "".join(f"{y},{guess}\n" for y, guess in pairs))


WATCH = ["watch", "log.csv", "--label", "label", "--prediction", "guess", "--state", "watch.state"]

if __name__ == "__main__":
    for method, learner in METHODS.items():
        monitor = ws.Monitor(method, learner)
        feed(monitor, 0, SAVED_AT)
        monitor.save(FOLDER / f"{method}.state")
    monitor = ws.Monitor()
    monitor.labels(ROWS[:9500], LABELS[:9500], ROWS[:9500] + 101)
    feed_log(monitor, 0, LOG_SAVED_AT)
    monitor.save(FOLDER / "log.state")
    detector = ws.detectors.ADWIN()
    detector.scan(LABELS[:2000])
    detector.save(FOLDER / "adwin.state")
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(Path(scratch, "log.csv"), 4000)
        subprocess.run([sys.executable, "-m", "windshift", *WATCH], cwd=scratch, check=True)
        shutil.copy(Path(scratch, "watch.state"), FOLDER)
