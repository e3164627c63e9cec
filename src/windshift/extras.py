"""Imports a library that only an optional extra installs."""

from importlib import import_module
from typing import Any

from windshift.errors import InputError


class MissingExtra(InputError, ImportError):
    pass


def needed(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{module} is not installed: install windshift[{extra}], "
            f"for example with pip install '.[{extra}]' in its folder"
        ) from error
