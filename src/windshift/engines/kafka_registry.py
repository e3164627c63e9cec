"""Messages in Confluent's framing: a zero byte, a schema's id, and then Avro or JSON."""

import json
from typing import Any

from windshift import addresses
from windshift.engines.kafka_settings import Properties, registry_settings, without_secrets
from windshift.errors import InputError, require
from windshift.extras import needed
from windshift.streams.files.arrow_types import id_text

_UNKNOWN_SCHEMA = 40403  # the registry's code
_TIMEOUT_SECONDS = 10


class Registry:
    """Turns a topic's framed messages into plain JSON."""

    def __init__(self, address: str | None, properties: Properties, topic: str) -> None:
        settings: dict[str, Any] = registry_settings(properties)
        self._address = address or settings.get("url", "")
        self._properties, self._topic = properties, topic
        self._readers: dict[int, Any] = {}
        self.has_known_schemas = False
        if not self._address:
            return
        require(
            self._address.startswith(("http://", "https://")),
            "a Schema Registry's address starts with http:// or https://",
        )
        library = needed("confluent_kafka.schema_registry", "kafka")
        serialization = needed("confluent_kafka.serialization", "kafka")
        self._context = serialization.SerializationContext(topic, serialization.MessageField.VALUE)
        settings |= {"url": addresses.with_escaped_login(self._address)}
        try:
            self._client = library.SchemaRegistryClient(
                settings | {"timeout": _TIMEOUT_SECONDS, "max.retries": 2}
            )
        except (ValueError, TypeError, OSError) as error:
            raise self._failure(error) from None

    def as_json(self, values: list[bytes]) -> tuple[list[bytes], dict[int, str]]:
        """Each message as JSON, and the fault in each that cannot be, by index.

        Trouble with the registry raises, since skipping would lose messages that are sound.
        """
        ids = {i: int.from_bytes(value[1:5]) for i, value in enumerate(values) if _is_framed(value)}
        require(
            self._address or not ids,
            f"the messages of {self._topic} are framed for a Schema Registry: give its address "
            "with --schema-registry",
        )
        for number in set(ids.values()).difference(self._readers):
            if reader := self._reader(number):
                self._readers[number], self.has_known_schemas = reader, True
        plain, faults = list(values), {}
        for index, number in ids.items():
            plain[index] = b""
            if number not in self._readers:
                faults[index] = f"the Schema Registry has no schema {number}"
                require(self.has_known_schemas, f"{faults[index]}: is it that of {self._topic}?")
                continue
            try:
                row = self._readers[number](values[index], self._context)
                plain[index] = json.dumps(row, default=_text).encode()
            except Exception as error:  # damaged Avro raises errors of many kinds
                faults[index] = f"the message does not fit schema {number}: {error!r:.200}"
        return plain, faults

    def _reader(self, number: int) -> Any:
        """None for an unknown schema. It fetches all that it needs now, and not for a message."""
        try:
            schema = self._client.get_schema(number)
        except Exception as error:  # the client's HTTP library differs between its versions
            if getattr(error, "error_code", None) == _UNKNOWN_SCHEMA:
                return None
            raise self._failure(error) from None
        naming = {"subject.name.strategy": lambda context, name: None}  # or it is fetched again
        kind = schema.schema_type or "AVRO"
        require(kind in ("AVRO", "JSON"), f"schema {number} is {kind}; only Avro and JSON are read")
        module = "avro" if kind == "AVRO" else "json_schema"
        readers = needed(f"confluent_kafka.schema_registry.{module}", "kafka")
        try:
            if kind == "AVRO":
                return readers.AvroDeserializer(self._client, schema, conf=naming)
            # Validating is slow, and may fetch any address that the schema names.
            return readers.JSONDeserializer(
                schema, None, self._client, naming | {"validate": False}
            )
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> InputError:
        cause = addresses.without_secrets(" ".join(str(error).split()), self._address)
        cause = without_secrets(cause, self._properties)[:300]
        name = addresses.shown(self._address)
        return InputError(f"cannot use the Schema Registry at {name}: {cause}")


def _is_framed(value: bytes) -> bool:
    """Ids count up from 1, so their first byte is zero too."""
    return value.startswith(b"\0\0") and len(value) > 5 and any(value[2:5])


def _text(value: object) -> str | None:
    """Of Avro's times, decimals, UUIDs and bytes."""
    return id_text(value) if isinstance(value, bytes) else str(value)
