"""Addresses of servers, whose secrets may come from the environment and are never shown."""

import os
import re
from urllib.parse import quote, unquote

from windshift.errors import require

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# Up to the last @, since people leave a password's own / ? # and @ unescaped.
_LOGIN = re.compile(r"://?(?P<user>[^:/?]*)(?::(?!\d+/[^@]*\?\w+=)(?P<password>.*))?@", re.S)
_SECRET_SETTING = re.compile(r"[?&][^=&]*(?:pass|pwd|secret|token|key|sig)[^=&]*=([^&]+)", re.I)


def from_environment(name: str) -> str:
    require(os.environ.get(name), f"the environment variable {name} is not set")
    return os.environ[name].rstrip("\r\n")


def expanded(address: str) -> str:
    """With each ${NAME} filled in. The name of a file is left as it is."""
    if "://" not in address and not VARIABLE.match(address):
        return address

    def value(variable: re.Match[str]) -> str:
        before, after = address[: variable.start()], address[variable.end() :]
        is_part = before.endswith("=") or (re.search("://[^@]*:$", before) and after[:1] == "@")
        text = from_environment(variable[1])
        return quote(text, safe="") if is_part else text

    return VARIABLE.sub(value, address)


def with_escaped_login(address: str) -> str:
    """So that no part of a password can be taken for the host."""

    def escaped(login: re.Match[str]) -> str:
        parts = [quote(unquote(part), safe="") for part in login.groups() if part is not None]
        return f"://{':'.join(parts)}@"

    return _LOGIN.sub(escaped, address, count=1)


def shown(address: str) -> str:
    """Without its login and its settings."""
    return _LOGIN.sub("://", address, count=1).partition("?")[0] if "://" in address else address


def without_secrets(text: str, address: str) -> str:
    """`address` may have been taken for a file's name, and so have lost a slash."""
    if ":/" not in address:
        return text
    login = _LOGIN.search(address)
    secrets = [*_SECRET_SETTING.findall(address), login and login["password"]]
    text = text.replace(address, shown(address))
    for secret in filter(None, secrets):
        as_path = os.path.normpath(secret)
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe=""), as_path):
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
    return text


def is_database(address: str) -> bool:
    """SQLAlchemy's spellings too, such as postgresql+psycopg://."""
    return bool(re.match(r"(postgres|postgresql|sqlite)(\+\w+)?://", address))


def is_object_store(address: str) -> bool:
    """Hadoop's spelling too."""
    return address.startswith(("s3://", "s3a://"))


def is_hidden(below: str) -> bool:
    """Whether a folder's reader passes over this path in it."""
    parts = below.split("/")
    return any(part[:1] == "." or (part[:1] == "_" and "=" not in part) for part in parts)


def sqlite_path(address: str) -> str | None:
    """After three slashes a path is relative, unless only the absolute one exists."""
    if not (is_database(address) and address.startswith("sqlite")):
        return None
    whole = address.partition("://")[2]
    path = whole.removeprefix("/") or "."
    return whole if os.path.isfile(whole) and not os.path.exists(path) else path
