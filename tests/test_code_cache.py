"""Each case runs a tiny kernel in new processes, from a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import windshift

ENTRY = """
from windshift.core.jit import entry
from windshift.part import number

@entry
def answer():
    return number()
"""
PART = """
from windshift.core.jit import inlined

@inlined
def number():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "windshift"
    source = Path(windshift.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "whole.py").write_text(ENTRY)
    (package / "part.py").write_text(PART.format(1))
    return package


def run(package, cache):
    """The kernel's answer, and whether it came from the cache."""
    code = "from windshift.whole import answer as f; print(f(), len(f.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(package.parent)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
    return tuple(map(int, printed.split()))


def test_an_upgrade_runs_no_old_code_though_the_cache_folder_is_unwritable(package):
    unwritable = package / "whole.py" / "cache"
    assert [run(package, unwritable) for _ in range(2)] == [(1, False), (1, True)]
    (package / "part.py").write_text(PART.format(20))
    assert run(package, unwritable) == (20, False)


def test_a_damaged_file_is_compiled_again(package, tmp_path):
    run(package, tmp_path / "cache")
    for pattern, damage in [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: b""),
        ("*.nbc", lambda content: content[:1000] + b"\xff" * 64 + content[1064:]),
    ]:
        (file,) = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert run(package, tmp_path / "cache") == (1, False)
    assert run(package, tmp_path / "cache") == (1, True)
