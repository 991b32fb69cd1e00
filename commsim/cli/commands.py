"""Each subcommand is one module; this one joins them and sets the exit status."""

import difflib
import io
import os
import sys
import traceback
from importlib import import_module
from typing import NoReturn

import click

from ..errors import InputError, InternalError
from ..runtime.hub_process import working_folder
from . import OWN_OPTIONS
from .output import Exit, remark

_COMMANDS = {
    "check": "check",
    "run": "run",
    "explore": "explore",
    "needless": "needless",
    "replay": "replay",
    "log": "log",
    "report": "report",
    "trace": "trace",
    "list": "list_scenarios",
    "explain": "explain",
    "doctor": "doctor",
}
"""The name of each command's module, and of the function in it."""


def carry_out(arguments: list[str]) -> NoReturn:
    try:
        arguments = _with_default_command(arguments)
        application(arguments).main(arguments, prog_name="commsim", standalone_mode=False)
    except click.ClickException as error:
        error.show(text := io.StringIO())
        remark(text.getvalue().rstrip())
        sys.exit(Exit.BAD_INPUT)
    except click.Abort:
        remark("interrupted")
        sys.exit(Exit.INTERRUPTED)
    except InputError as error:
        remark(f"error: {error}")
        sys.exit(Exit.BAD_INPUT)
    except Exception as error:
        detail = str(error) if isinstance(error, InternalError) else traceback.format_exc()
        remark(f"commsim itself failed, which says nothing about the job: {detail.rstrip()}")
        sys.exit(Exit.INTERNAL)
    sys.exit(Exit.CLEAN)


def application(arguments: list[str]) -> click.Group:
    """With only the command that is asked for, if any is, since the others take time to import."""
    for name in _COMMANDS.keys() & arguments[:1] or _COMMANDS:
        command = getattr(import_module(f".{_COMMANDS[name]}", __package__), _COMMANDS[name])
        command.short_help = (command.help or "").partition("\n")[0]
        _commsim.add_command(command, name)
    return _commsim


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # which click would answer with an empty line
            raise click.Abort from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use."""
        return [name for name in _COMMANDS if name in self.commands]


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="commsim", message="commsim %(version)s", help="Show the version.")
def _commsim() -> None:
    """Run multi-rank Ascend NPU kernels on a CPU, and learn why they race or hang.

    `check` takes a folder of CANN operators. `run` is the default command: try `commsim moe-small`, or `commsim -n 4
    job.py`. A long run shows its progress on a terminal, and NO_COLOR=1 switches colour off.

    Exit status: 0 no error found; 1 an error found; 2 bad usage or input, a shortage of the machine, or no case or
    operator that could run; 3 commsim itself failed; 130 Ctrl-C; 141 the reader of the output went away.
    """
    working_folder()


def _with_default_command(arguments: list[str]) -> list[str]:
    """A misspelt command stays a command, so that it is refused as one."""
    if arguments[:1] == ["replay"]:
        from .replay import names_scenario

        return ["run", *arguments[1:]] if names_scenario(arguments[1:]) else arguments
    if not arguments or arguments[0] in (*_COMMANDS, *OWN_OPTIONS):
        return arguments
    first = arguments[0]
    is_misspelt = first.isalpha() and not os.path.exists(first) and difflib.get_close_matches(first, _COMMANDS, 1, 0.75)
    return arguments if is_misspelt else ["run", *arguments]
