"""The `commsim` command. Each subcommand is one module; this one joins them and sets the exit status."""

import difflib
import os
import sys
import traceback
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from ..errors import InputError, InternalError
from .output import Exit, remark

__all__ = ["main"]

_COMMANDS = {
    "run": "run",
    "explore": "explore",
    "replay": "replay",
    "log": "log",
    "report": "report",
    "trace": "trace",
    "list": "list_scenarios",
    "explain": "explain",
}
"""The name of each command's module, and of the function in it."""
_OWN_OPTIONS = ("-h", "--help", "--version")


def main() -> NoReturn:
    try:
        arguments = _with_default_command(sys.argv[1:])
        _application(arguments)(arguments, prog_name="commsim")
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except InputError as error:
        remark(f"error: {error}")
        sys.exit(Exit.BAD_INPUT)
    except Exception as error:
        detail = str(error) if isinstance(error, InternalError) else traceback.format_exc()
        remark(f"commsim itself failed, which says nothing about the job: {detail.rstrip()}")
        sys.exit(Exit.INTERNAL)
    sys.exit(Exit.CLEAN)


def _application(arguments: list[str]) -> typer.Typer:
    """With only the command that is asked for, if any is, since the others take time to import."""
    application = typer.Typer(
        callback=_commsim,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in _COMMANDS.keys() & arguments[:1] or _COMMANDS:
        command = getattr(import_module(f".{_COMMANDS[name]}", __name__), _COMMANDS[name])
        application.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    return application


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        typer.echo(f"commsim {version('commsim')}")
        raise typer.Exit


def _commsim(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Run multi-rank Ascend NPU kernels on a CPU, and learn why they race or hang.

    `run` is the default command: try `commsim moe-small`, or `commsim -n 4 job.py`.

    Exit status: 0 no error found, 1 an error found, 2 bad usage or input, 3 commsim itself failed.
    """


def _with_default_command(arguments: list[str]) -> list[str]:
    """A misspelt command stays a command, so that it is refused as one."""
    if arguments[:1] == ["replay"]:
        from .replay import names_scenario

        return ["run", *arguments[1:]] if names_scenario(arguments[1:]) else arguments
    if not arguments or arguments[0] in (*_COMMANDS, *_OWN_OPTIONS):
        return arguments
    first = arguments[0]
    is_misspelt = first.isalpha() and not os.path.exists(first) and difflib.get_close_matches(first, _COMMANDS, 1, 0.75)
    return arguments if is_misspelt else ["run", *arguments]
