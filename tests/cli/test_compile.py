import os
import subprocess
import sys
from pathlib import Path

from commands import invoke

from windshift.core import code_cache

# The kernels of other methods and of standalone detectors are not the default's to compile.
UNCOMPILED = """
import sys
from numba.extending import is_jitted
from windshift.cli.compile import compile
compile()
others = "windshift.detectors", "windshift.learners.kprototypes", "windshift.monitor.methods"
for module in [each for each in sys.modules if each.startswith("windshift")]:
    for kernel in filter(is_jitted, vars(sys.modules[module]).values()):
        if not kernel.signatures and not kernel.__module__.startswith(others):
            print(kernel.__module__, kernel.__name__)
"""

AFTER_THE_FIRST_ROW = """
import numpy as np, windshift as ws
from numba.extending import is_jitted
import sys

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("windshift")]
    kernels = [k for module in modules for k in vars(module).values() if is_jitted(k)]
    return {(k.__name__, signature) for k in kernels for signature in k.signatures}

X = np.random.default_rng(0).random((6000, 2))
y = (X[:, 0] > 0.5) ^ (np.arange(6000) >= 3000)
monitor = ws.Monitor()
monitor.run(X[:1], y[:1])
before = loaded()
assert monitor.run(X[1:], y[1:]).events
print(*loaded() - before)
"""


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_it_reaches_every_kernel_of_the_default_method():
    assert not printed(UNCOMPILED)


def test_a_drift_compiles_nothing():
    assert not printed(AFTER_THE_FIRST_ROW)


def test_it_fails_where_nothing_can_be_kept(monkeypatch):
    monkeypatch.setattr(code_cache, "_folders", lambda: [Path(os.devnull, "cache")])
    assert "set NUMBA_CACHE_DIR" in invoke("compile", status=2).stderr
