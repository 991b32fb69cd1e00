"""The arguments and options that several commands take."""

import functools
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from click import Command, Context, argument, option

from ..diagnostics.fix_text import PATCH_TITLE
from ..errors import InputError
from ..log.saved.places import unfinished_run
from ..scenario.quantities import byte_count
from ..scenario.request import CPP_SUFFIXES, Request
from .output import remark

TARGET = (
    "TARGET is a job (.py), a scenario (.toml), a shipped scenario's name, pypto's test cases (.csv or .json), or a "
    "C++ program (.asc or .cpp). A program may have further SOURCES, and its own arguments after `--`."
)
RUN = "DIR is the folder of a run that --out saved."


def _mention_unfinished(_context: object, _argument: object, folder: str) -> str:
    if part := unfinished_run(Path(folder)):
        remark(
            f"note: {part} holds the log of a run that was cut short, or is still going; "
            f"see it with: commsim log {shlex.quote(str(part))}"
        )
    return folder


out = option("--out", metavar="DIR", help="Saves the run there, for log, report, trace and replay.")
saved_run = argument("folder", metavar="DIR", callback=_mention_unfinished)
as_json = option(
    "--json", "as_json", is_flag=True, help="Prints one JSON object; all other output goes to standard error."
)


def result_file(name: str, beginning: bytes, meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """An option that names a file to write. It may replace only one of its own kind, which starts with `beginning`."""

    def check(context: Context, _option: object, text: str | None) -> Path | None:
        if text is None:
            return None
        path = Path(text).absolute()
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"{name} {text}: no file can be written there; name a file in a folder that exists")
        if path.exists() and not (path.is_file() and _starts_like(path, beginning)):
            raise InputError(f"{name} {text} would overwrite a file of another kind; name a new file")
        if any(isinstance(each, Path) and each.resolve() == path.resolve() for each in context.params.values()):
            raise InputError(f"{name} {text}: another option writes that file too; give each its own")
        return path

    return option(name, metavar="FILE", callback=check, help=meaning)


def _starts_like(path: Path, beginning: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return beginning.startswith(file.read(len(beginning)))
    return False


patch = result_file("--patch", PATCH_TITLE, "Writes the edits that were tried and worked, for `git apply`.")
no_fixes = option("--no-fixes", is_flag=True, help="Tries no fix, unless --patch asks for them.")
sarif = result_file("--sarif", b'{"version":"2.1.0"', "Also writes the findings as SARIF, for a pull request.")

_REQUEST = [
    argument("target"),
    argument("sources", nargs=-1),
    option("-n", "--ranks", type=int, metavar="RANKS", help="How many ranks; 2 by default, and 1 for a C++ program."),
    option("-I", "--include", multiple=True, metavar="DIR", help="A folder of headers for a C++ program. Repeatable."),
    option("-D", "--define", multiple=True, metavar="NAME[=VALUE]", help="A macro for a C++ program. Repeatable."),
    option(
        "--schedule",
        metavar="early|late|random",
        help="The only order to try. By default early is first, and others that matter follow.",
    ),
    option("--seed", type=int, metavar="S", help="Selects the schedule, and never the data; 0 by default."),
    option("--chip", metavar="C", help="A SoC or its family, such as A3 or 950; 910B2 by default."),
    option(
        "--window-bytes",
        callback=lambda _context, _option, text: None if text is None else byte_count("--window-bytes", text),
        metavar="N",
        help="Each data window's size, such as 2GiB; 200MiB by default.",
    ),
    option("--set", multiple=True, metavar="KEY=VALUE", help="Overrides a parameter of the program. Repeatable."),
    option("--golden", metavar="DIR", help="The inputs and expected outputs of pypto's cases."),
    option("--case", metavar="NAME", help="Runs only this row of a pypto case file."),
    option(
        "--spin-turns",
        type=int,
        metavar="N",
        help="How often a poll that shows no end repeats before it is a hang; 5,000 by default, and fewer is a cap.",
    ),
    option(
        "--instruction-limit",
        type=int,
        metavar="N",
        help="The most instructions of one core in one launch; 10 million by default.",
    ),
    option(
        "--accept",
        multiple=True,
        metavar="KIND:FILE:LINE:REASON",
        help="Makes a known finding a warning, still reported. Repeatable.",
    ),
    option(
        "--fault",
        multiple=True,
        metavar="KIND:KEY=VALUE,...",
        help="Injects a fault: slow:rank=1[,core=0], exit:rank=1,launch=2, or delay, drop or double, as in "
        "drop:flag=ready,nth=2[,rank=0][,to=1]. Repeatable.",
    ),
]
"""One for each field of a `Request`, but for `arguments`."""


class RequestCommand(Command):
    """What follows `--` is the program's, unless the target is there too."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if not any(each.lower().endswith(CPP_SUFFIXES) for each in args[:end]):
            return super().parse_args(ctx, args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["arguments"] = tuple(args[end + 1 :])
        return rest


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of a `Request`, and that request as its first argument."""

    @functools.wraps(command)
    def call(**values: Any) -> None:
        command(Request(**{name: values.pop(name) for name in Request.__struct_fields__ if name in values}), **values)

    for add in reversed(_REQUEST):
        add(call)
    return call
