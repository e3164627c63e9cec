import sys

import pytest
from commands import invoke

import windshift as ws


def test_a_missing_extra_says_what_to_install(monkeypatch):
    engines = [f"windshift.engines.{name}" for name in ("spark", "spark_columns", "kafka")]
    for name in ("windshift.spark", *engines):
        monkeypatch.delitem(sys.modules, name, raising=False)
        package, _, module = name.rpartition(".")
        if package in sys.modules:
            monkeypatch.delitem(vars(sys.modules[package]), module, raising=False)
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    monkeypatch.setitem(sys.modules, "pyspark.sql.functions", None)
    assert "windshift[kafka]" in invoke("watch", "kafka://127.0.0.1:1/rows", status=2).stderr
    with pytest.raises(ws.InputError, match=r"windshift\[spark\]"):
        ws.spark.watch()
