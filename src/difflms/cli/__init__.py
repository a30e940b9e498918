"""The command line. A command is the function of that name in the module of that name, and imports as it runs."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from difflms import __version__
from difflms.cli.console import say
from difflms.errors import InputError

COMMANDS = [
    "run",
    "theory",
    "design",
    "fit",
    "launch",
    "node",
    "example",
    "report",
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"difflms {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Diffusion adaptation over networks. For a first result, try: difflms run noisy-links"""


def _app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"difflms.cli.{name}"), name))
    return app


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 2 for a mistake of the user's, or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:
        atexit.register(gc.freeze)  # or the interpreter searches every object for garbage, several times, as it ends
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            typer.main.get_command(_app()).main(None if argv is None else list(map(str, argv)), prog_name="difflms")
        except InputError as error:
            say(f"error: {error}")
            return 2
        except KeyboardInterrupt:
            return 130
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0
