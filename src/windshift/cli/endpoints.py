"""Turns the names on a command line into a job's sources and outputs."""

from pathlib import Path
from typing import TYPE_CHECKING

from windshift.addresses import is_database
from windshift.engines.kafka_settings import read_properties
from windshift.errors import require
from windshift.job.outputs import CsvFile, EventFile, Output, ParquetFile
from windshift.job.sources import Files, NamedSource, Source
from windshift.streams.source import ReadOptions

if TYPE_CHECKING:
    from windshift.engines.sql import Query


class Endpoints:
    def __init__(
        self,
        names: list[str | None],
        kafka_config: Path | None,
        catch_up: bool,
        lag: str | None,
        registry: str | None,
    ) -> None:
        self.catch_up, self.lag, self.registry = catch_up, lag or "1h", registry
        require(not lag or any(is_database(name or "") for name in names), "--lag needs a database")
        if any(map(_is_topic, names)):
            from windshift.engines import kafka

            self.kafka, self.properties = kafka, read_properties(kafka_config)
        else:
            require(not (kafka_config or catch_up), "--kafka-config and --catch-up need a topic")
            require(not registry, "--schema-registry needs a topic")

    def source(self, names: list[str], options: ReadOptions, query: str | None) -> Source:
        if query:
            (table := self._query(names[0], query, options)).check()
            return table
        if not any(map(_is_topic, names)):
            return Files(names, options)
        require(len(names) == 1, "a topic must be the only source")
        return self.kafka.Topic(names[0], self.properties, options, self.catch_up, self.registry)

    def reference(self, names: list[str], options: ReadOptions, query: str | None) -> NamedSource:
        return self._query(names[0], query, options) if query else Files(names, options)

    def _query(self, address: str, query: str, options: ReadOptions) -> "Query":
        from windshift.engines.sql import Query

        return Query(address, query, options, self.lag)

    def events(self, name: str) -> Output:
        return self.kafka.EventTopic(name, self.properties) if _is_topic(name) else EventFile(name)

    def predictions(self, name: str, in_parts: bool) -> Output:
        if name.lower().endswith(".parquet"):
            return ParquetFile(name, in_parts)
        require(
            name == "-" or name.lower().endswith(".csv"), f"{name} must end in .csv or .parquet"
        )
        return CsvFile(name)


def _is_topic(name: str | None) -> bool:
    return name is not None and name.startswith("kafka://")
