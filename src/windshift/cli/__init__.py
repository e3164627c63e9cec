"""The command line: arguments and printing. Nothing heavy is imported until a command runs."""

import os
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from windshift.cli.compare import compare
from windshift.cli.compile import compile
from windshift.cli.demo import demo
from windshift.cli.generate import generate
from windshift.cli.reproduce import reproduce
from windshift.cli.status import status
from windshift.cli.terminal import explaining_errors
from windshift.cli.watch import watch


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that takes one value and is given two, as only the last would count."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", False)
            ):
                ctx.fail(f"{option.opts[0]} is given more than once, but takes one value.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Tells the owner of a model whether it is still good, "
    "and if not, since when, where and why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (watch, status, compare, demo, generate, reproduce, compile):
    app.command(cls=_Command)(explaining_errors(command))


class _WithoutPandas:
    """PyArrow imports pandas wherever it is installed, which would double the start-up time."""

    def find_spec(self, name: str, *context: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the windshift command does not use pandas", name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    try:
        app(prog_name="windshift")
    except SystemExit as ending:
        if ending.code != 3:
            raise
        # The drift now counts as reported, so a kill during Python's slow shutdown would lose it.
        sys.stdout.flush()
        os._exit(3)
