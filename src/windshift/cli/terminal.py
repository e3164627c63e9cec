"""Messages on standard error, in which users' text stays text."""

import functools
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import typer

from windshift.addresses import expanded, without_secrets
from windshift.errors import InputError

# Messages name settings as Python does.
_SETTINGS = re.compile(
    r"(?<![\w'/-])(false_alarm_every|label_budget|keep_labels|max_pending|max_memory|assume_label|assume_after)\b"
)


def printable(text: str) -> str:
    """Control characters spelled out, so that none can drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def explaining_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input ends a command with one line and status 2."""

    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        try:
            return command(**options)
        except InputError as error:
            message = _SETTINGS.sub(lambda name: f"--{name[0].replace('_', '-')}", str(error))
        except BrokenPipeError:
            raise  # Typer ends quietly, as after `| head`
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        for value in options.values():
            for text in value if isinstance(value, list) else [value]:
                with suppress(InputError):  # a variable that is not set
                    message = without_secrets(message, expanded(str(text)))
        say(f"windshift: {message}")
        raise typer.Exit(2)

    return guarded


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """Gives `show(share, text)`, where a share of None is unknown. Only a terminal sees it."""
    if not sys.stderr.isatty():
        yield lambda share, text="": None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = BarColumn(), TaskProgressColumn(), "{task.description}", TimeRemainingColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda share, text="": progress.update(
            task, description=text, completed=share, total=None if share is None else 1
        )


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


logging.getLogger("windshift").addHandler(_Warnings())
