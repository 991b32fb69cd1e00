"""The arguments and options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from ..scenario.request import Request
from ..scenario.values import byte_count


def _window_bytes(text: str) -> int:
    return byte_count("window_bytes", text)


Target = Annotated[
    str,
    Argument(
        metavar="TARGET",
        help="A job (.py), a scenario (.toml), a shipped scenario's name, or pypto's test cases (.csv or .json).",
    ),
]
Ranks = Annotated[int | None, Option("-n", "--ranks", metavar="RANKS", help="How many ranks; 2 by default.")]
Schedule = Annotated[
    str | None, Option(metavar="early|late|random", help="When stores reach the cores that wait; early by default.")
]
Seed = Annotated[int | None, Option(metavar="S", help="Selects the schedule, and never the data; 0 by default.")]
Chip = Annotated[str | None, Option(metavar="C", help="A SoC or its family, such as A3 or 950; 910B2 by default.")]
WindowBytes = Annotated[
    int | None,
    Option(metavar="N", parser=_window_bytes, help="Each data window's size, such as 2GiB; 200MiB by default."),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Overrides a parameter of the program. Repeatable.")
]
Golden = Annotated[str | None, Option(metavar="DIR", help="The inputs and expected outputs of pypto's cases.")]
Case = Annotated[str | None, Option(metavar="NAME", help="Runs only this row of a pypto case file.")]
SpinTurns = Annotated[
    int | None, Option(metavar="N", help="How often a poll repeats, once nothing else can move, before it is a hang.")
]
InstructionLimit = Annotated[int | None, Option(metavar="N", help="The most instructions of one core in one launch.")]
Accept = Annotated[
    list[str] | None,
    Option(metavar="KIND:FILE:LINE:REASON", help="Makes a known finding a warning, still reported. Repeatable."),
]
Fault = Annotated[
    list[str] | None,
    Option(
        metavar="KIND:KEY=VALUE,...",
        help="Injects a fault: slow:rank=1[,core=0], exit:rank=1,launch=2, or delay, drop or double, as in "
        "drop:flag=ready,nth=2[,rank=0][,to=1]. Repeatable.",
    ),
]
Out = Annotated[str | None, Option(metavar="DIR", help="Saves the run there, for log, report, trace and replay.")]
Run = Annotated[str, Argument(metavar="DIR", help="The folder of a run that --out saved.")]
Json = Annotated[bool, Option("--json", help="Prints one JSON object; all other output goes to standard error.")]


def _request(
    target: Target,
    ranks: Ranks = None,
    schedule: Schedule = None,
    seed: Seed = None,
    chip: Chip = None,
    window_bytes: WindowBytes = None,
    assignments: Set = None,
    golden: Golden = None,
    case: Case = None,
    spin_turns: SpinTurns = None,
    instruction_limit: InstructionLimit = None,
    accept: Accept = None,
    fault: Fault = None,
) -> Request:
    return Request(
        target=target,
        ranks=ranks,
        schedule=schedule,
        seed=seed,
        chip=chip,
        window_bytes=window_bytes,
        set=tuple(assignments or ()),
        golden=golden,
        case=case,
        spin_turns=spin_turns,
        instruction_limit=instruction_limit,
        accept=tuple(accept or ()),
        fault=tuple(fault or ()),
    )


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the options of a `Request` in place of the command's first parameter, which gets that request."""
    shared = inspect.signature(_request).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def call(**values: Any) -> None:
        command(_request(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*shared.values(), *own]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(call)["__signature__"] = inspect.Signature(parameters)
    return call
