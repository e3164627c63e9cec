"""Turns the names on a command line into a job's sources and outputs."""

from pathlib import Path

from windshift.errors import require
from windshift.job.outputs import CsvFile, EventFile, Output, ParquetFile
from windshift.job.sources import Files, Source
from windshift.streams.source import ReadOptions


class Endpoints:
    def __init__(self, names: list[str | None], kafka_config: Path | None, catch_up: bool) -> None:
        self.catch_up = catch_up
        if any(map(_is_topic, names)):
            from windshift.engines import kafka

            self.kafka, self.properties = kafka, kafka.read_properties(kafka_config)
        else:
            require(not (kafka_config or catch_up), "--kafka-config and --catch-up need a topic")

    def source(self, names: list[str], options: ReadOptions) -> Source:
        if not any(map(_is_topic, names)):
            return Files(names, options)
        require(len(names) == 1, "a topic must be the only source")
        return self.kafka.Topic(names[0], self.properties, options, self.catch_up)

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
