"""`commsim.run` and `commsim.explore`."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import nullcontext
from functools import partial
from typing import Any

from ..errors import InputError
from ..machine.limits import Limits
from .injections import Spelling, parse_faults
from .job import Job, Program
from .launcher import pack_and_execute, spread
from .result import Result, gather
from .saving import function_destination, out_folder, save_again, saving, sibling, witnesses
from .settings import DEFAULT_WINDOW_BYTES, Settings, exploration

_DEFAULTS = Settings()


def run(
    main: Callable[..., object],
    ranks: int = 2,
    *,
    args: Iterable[Any] = (),
    schedule: str | None = None,
    seed: int = 0,
    chip: str = "910B2",
    window_bytes: int = DEFAULT_WINDOW_BYTES,
    out: str | os.PathLike[str] | None = None,
    spin_turns: int = _DEFAULTS.limits.spin_turns,
    instruction_limit: int = _DEFAULTS.limits.instructions,
    faults: Iterable[Spelling] = (),
    try_fixes: bool = True,
) -> Result:
    """Run `main(rank, *args)` in one process for each rank, and check it. Findings never raise.

    `main` runs once. With no `schedule`, its launches are then repeated in the other orders that matter; with one, that
    is the only order. `seed` selects the schedule only. A poll that shows no way to end counts as hung after
    `spin_turns` iterations in which nothing else can move, and a core after `instruction_limit` instructions in one
    launch. `out` names a folder in which the run is saved, for `SavedRun` and `commsim replay`. `faults` are injected,
    such as `"drop:flag=ready,nth=2"`. Without `try_fixes`, no fix is tried.

    What `main` returns must be picklable. Bad usage raises `InputError`, and a failure of commsim itself
    `InternalError`.
    """
    limits = Limits(spin_turns, instruction_limit)
    settings = (
        Settings(ranks, "early", seed, chip, window_bytes, limits, parse_faults(faults)).under(schedule).checked()
    )
    return _perform(main, tuple(args), [settings], out, try_fixes)


def explore(
    main: Callable[..., object],
    ranks: int = 2,
    *,
    schedules: int = 16,
    executor: Executor | None = None,
    args: Iterable[Any] = (),
    seed: int = 0,
    chip: str = "910B2",
    window_bytes: int = DEFAULT_WINDOW_BYTES,
    out: str | os.PathLike[str] | None = None,
    spin_turns: int = _DEFAULTS.limits.spin_turns,
    instruction_limit: int = _DEFAULTS.limits.instructions,
    faults: Iterable[Spelling] = (),
    try_fixes: bool = True,
) -> Result:
    """`run` under many schedules, `early` and `late` first, with the findings merged.

    `main` runs once for each schedule. The runs are made one by one in one hub, or are spread through `executor`. `out`
    gets the first run that had an error, and within it a folder for each other run that was the first to have a
    finding.

    An executor's workers use the caller's working folder, but their own environment variables.
    """
    limits = Limits(spin_turns, instruction_limit)
    base = Settings(ranks, "early", seed, chip, window_bytes, limits, parse_faults(faults)).checked()
    return _perform(main, tuple(args), exploration(base, schedules), out, try_fixes, executor)


def _perform(
    main: Callable[..., object],
    args: tuple[Any, ...],
    runs: list[Settings],
    out: object,
    try_fixes: bool,
    executor: Executor | None = None,
) -> Result:
    if not callable(main):
        raise InputError(f"`main` must be a function that takes a rank, not {main!r}")
    job, home = (
        Job(partial(Program, main, args), tuple(runs), tries_fixes=try_fixes),
        getattr(main, "__module__", None) or "",
    )
    again = partial(_call, main, args)
    with nullcontext() if out is None else saving(out_folder(out)) as draft:
        if draft is not None and len(runs) == 1 and executor is None:
            job = dataclasses.replace(job, destination=function_destination(draft, main, args, again(runs[0])))
        result = gather(pack_and_execute(job, home) if executor is None else list(spread(job, executor, home)), again)
        if draft is not None and job.destination is None:
            for number, settings in enumerate(witnesses(result.findings, runs)):
                place = sibling(draft, settings) if number else draft
                save_again(job, settings, function_destination(place, main, args, again(settings)), home)
    return result


def _call(main: Callable[..., object], args: tuple[Any, ...], settings: Settings) -> str:
    """The call that makes one run again."""
    options = [f"ranks={settings.ranks}", *(["args=args"] if args else [])]
    options += [f'schedule="{settings.schedule}"'] * (not settings.orders) + [f"seed={settings.seed}"]
    unusual = {
        "chip": (settings.chip, _DEFAULTS.chip),
        "window_bytes": (settings.window_bytes, _DEFAULTS.window_bytes),
        "spin_turns": (settings.limits.spin_turns, _DEFAULTS.limits.spin_turns),
        "instruction_limit": (settings.limits.instructions, _DEFAULTS.limits.instructions),
        "faults": ([str(fault) for fault in settings.faults], []),
    }
    options += [f"{name}={value!r}" for name, (value, default) in unusual.items() if value != default]
    return f"commsim.run({getattr(main, '__name__', 'main')}, {', '.join(options)})"
