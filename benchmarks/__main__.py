"""The speed benchmarks one after another, or those named: python -m benchmarks [NAME ...]"""

import argparse
import subprocess
import sys

SPEED = ["learners", "ensembles", "detectors", "windows", "reading", "sql", "metrics", "interfaces"]
TAKE_DATA = {"learners", "ensembles", "accuracy", "late_labels", "auto", "auto_inputs"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=SPEED, help="modules of this folder")
parser.add_argument("--data", help="the folder of public streams")
arguments = parser.parse_args()
for name in arguments.names:
    print(f"# {name}\n", flush=True)
    data = ["--data", arguments.data] if arguments.data and name in TAKE_DATA else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *data], check=True)
