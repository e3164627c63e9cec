"""The file of `--kafka-config`. It holds secrets, so no message repeats a value."""

import logging
import re
from pathlib import Path

from windshift.addresses import VARIABLE, from_environment
from windshift.errors import InputError, require

Properties = dict[str, str]

_GROUP = "windshift"
_LINE = re.compile(
    r"""
    (?P<name> [\w.-]+ ) [ \t]* [=:] [ \t]* (?P<value>
        (?: \s* -----BEGIN (?s:.*?) -----END .* )+  # certificates or a key
        | (?: .* \\\n )* .*  # a final backslash continues the line
    )
    | [#!;] .* | \[ .* \] [ \t]* $  # a comment, or a section's header
    | (?P<other> \S .* )
    """,
    re.VERBOSE | re.MULTILINE,
)
# These say where an application connects, who it is and how it commits.
_NOT_TAKEN = re.compile(
    r"bootstrap\.servers|metadata\.broker\.list|enable\.(auto\.commit|partition\.eof)"
    r"|transactional\.id|group\.(instance\.id|protocol|remote\.assignor)"
)
_OF_REGISTRY = ("schema.registry.", "basic.auth.")
_WORD = re.compile(r"\w(?:[\w.]*\w)?")


def read_properties(path: Path | None) -> Properties:
    """librdkafka's settings, from every section of the file."""
    properties = _parsed(path) if path else {}
    require(
        "sasl.jaas.config" not in properties,
        "sasl.jaas.config is for Java clients: put its user name and password in sasl.username "
        "and sasl.password, and keep security.protocol and sasl.mechanism",
    )
    if unused := list(filter(_NOT_TAKEN.fullmatch, properties)):
        logging.getLogger("windshift").warning(
            "Not taken from %s, since windshift decides them: %s.", path, ", ".join(unused)
        )
    return {name: value for name, value in properties.items() if name not in unused}


def broker_settings(properties: Properties) -> Properties:
    return {name: value for name, value in properties.items() if not name.startswith(_OF_REGISTRY)}


def registry_settings(properties: Properties) -> Properties:
    """Those that the Schema Registry's client takes, from the names that Java's has for them."""
    names = (name for name in properties if name.startswith(_OF_REGISTRY))
    settings = {name.removeprefix("schema.registry."): properties[name] for name in names}
    settings.pop("basic.auth.credentials.source", None)
    return settings


def own_group(properties: Properties) -> str:
    """A group that no application uses, though the settings may have been copied from one."""
    given = properties.get("group.id") or _GROUP
    return _GROUP if given == _GROUP else f"{given}.{_GROUP}"


def without_secrets(reason: str, properties: Properties) -> str:
    """Word by word, since librdkafka may quote only part of a value."""
    secrets = set(_WORD.findall(" ".join(properties.values())))
    return _WORD.sub(lambda word: "***" if word[0] in secrets else word[0], reason)


def _parsed(path: Path) -> Properties:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} must have one name=value on each line, in UTF-8") from None
    properties: Properties = {}
    for line in _LINE.finditer(text):
        if line["other"]:
            number = text.count("\n", 0, line.start()) + 1
            raise InputError(f"{path}, line {number}: expected name=value")
        if line["name"]:
            name, lines = line["name"].lower(), line["value"].strip().split("\n")
            value = "\n".join(map(str.strip, lines)).replace("\\\n", "")
            if variable := VARIABLE.fullmatch(value):
                value = from_environment(variable[1])
            same = properties.setdefault(name, value) == value
            require(same, f"{path} gives {name} two different values: keep one")
    return properties
