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
# File modes would not stop root.
READ_ONLY = """
import errno, os, sys
def refuse(event, args):
    if event == "os.mkdir" or event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
        raise OSError(errno.EROFS, "Read-only file system")
sys.addaudithook(refuse)
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "windshift"
    source = Path(windshift.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "whole.py").write_text(ENTRY)
    (package / "part.py").write_text(PART.format(1))
    return package


def run(package, cache, before="", **variables):
    """The kernel's answer, and whether it came from the cache."""
    code = "from windshift.whole import answer as f; print(f(), len(f.stats.cache_hits))"
    variables |= {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-c", before + code]
    return tuple(map(int, subprocess.check_output(command, env=os.environ | variables).split()))


def test_an_upgrade_runs_no_old_code_though_the_cache_folder_is_unwritable(package):
    unwritable = package / "whole.py" / "cache"
    assert [run(package, unwritable) for _ in range(2)] == [(1, False), (1, True)]
    (package / "part.py").write_text(PART.format(20))
    assert run(package, unwritable) == (20, False)


def test_a_change_to_an_imported_constant_runs_no_old_code(package, tmp_path):
    (package / "part.py").write_text("\nfrom windshift.limits import MOST" + PART.format("MOST"))
    for most in (1, 20):
        (package / "limits.py").write_text(f"MOST = {most}")
        assert run(package, tmp_path / "cache") == (most, False)


def test_a_damaged_file_is_compiled_again(package, tmp_path):
    run(package, tmp_path / "cache")
    (file,) = (tmp_path / "cache").rglob("*answer*")
    content = file.read_bytes()
    for damaged in (b"", content[:1000] + b"\xff" * 64 + content[1064:]):
        file.write_bytes(damaged)
        assert run(package, tmp_path / "cache") == (1, False)
    assert run(package, tmp_path / "cache") == (1, True)


def test_a_read_only_cache_is_used_even_if_it_was_filled_elsewhere(package, tmp_path):
    assert run(package, tmp_path / "empty", before=READ_ONLY) == (1, False)
    assert not list(tmp_path.rglob("*answer*"))
    run(package, tmp_path / "built")
    image = tmp_path / "image"
    shutil.copytree(package, image / "windshift", copy_function=shutil.copy)  # with new times
    shutil.copytree(tmp_path / "built", image / "cache")
    assert run(image / "windshift", image / "cache", before=READ_ONLY) == (1, True)


def test_code_for_another_processor_is_not_run(package, tmp_path):
    run(package, tmp_path / "cache", NUMBA_CPU_NAME="generic")
    assert run(package, tmp_path / "cache") == (1, False)


def test_bounds_checks_reach_a_part_though_it_was_cached_without_them(package, tmp_path, capfd):
    part = PART.format("ONES[:1][ONES[0]]") + "import numpy; ONES = numpy.ones(2, int)"
    (package / "part.py").write_text(part)
    assert run(package, tmp_path / "cache", NUMBA_BOUNDSCHECK="0") == (1, False)
    with pytest.raises(subprocess.CalledProcessError):
        run(package, tmp_path / "cache", NUMBA_BOUNDSCHECK="1")
    assert "IndexError" in capfd.readouterr().err
