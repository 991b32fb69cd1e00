"""`commsim.run` and `commsim.explore`."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..core.limits import Limits
from ..errors import InputError
from .job import Job, Program
from .launcher import execute, pack, spread
from .result import Result, gather
from .settings import DEFAULT_WINDOW_BYTES, Settings, exploration

_DEFAULTS = Settings()


def run(
    main: Callable[..., object],
    ranks: int = 2,
    *,
    args: Iterable[Any] = (),
    schedule: str = "early",
    seed: int = 0,
    chip: str = "910B2",
    window_bytes: int = DEFAULT_WINDOW_BYTES,
    out: str | os.PathLike[str] | None = None,
    spin_turns: int = _DEFAULTS.limits.spin_turns,
    instruction_limit: int = _DEFAULTS.limits.instructions,
) -> Result:
    """Run `main(rank, *args)` in one process for each rank, and check it. Findings never raise.

    `seed` selects the schedule only. `main` may be run again, silently, to settle a finding. A poll counts as
    hung after `spin_turns` turns in which nothing else can move, and a core after `instruction_limit`
    instructions in one launch.
    """
    settings = Settings(ranks, schedule, seed, chip, window_bytes, Limits(spin_turns, instruction_limit)).checked()
    return _perform(main, tuple(args), [settings])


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
    spin_turns: int = _DEFAULTS.limits.spin_turns,
    instruction_limit: int = _DEFAULTS.limits.instructions,
) -> Result:
    """`run` under many schedules, `early` and `late` first, with the findings merged.

    The runs take turns in this process's hub, or are spread through `executor`.
    """
    base = Settings(ranks, "early", seed, chip, window_bytes, Limits(spin_turns, instruction_limit)).checked()
    runs = [replace(base, schedule=name, seed=number) for name, number in exploration(schedules, base.seed)]
    return _perform(main, tuple(args), runs, executor)


def _perform(
    main: Callable[..., object], args: tuple[Any, ...], runs: list[Settings], executor: Executor | None = None
) -> Result:
    if not callable(main):
        raise InputError(f"`main` must be a function that takes a rank, not {main!r}")
    job, home = Job(partial(Program, main, args), tuple(runs)), getattr(main, "__module__", None)
    outcomes = execute(pack(job, home)) if executor is None else list(spread(job, executor, home))
    return gather(outcomes, partial(_call, main, args))


def _call(main: Callable[..., object], args: tuple[Any, ...], settings: Settings) -> str:
    """The call that makes one run again."""
    options = [f"ranks={settings.ranks}", *(["args=args"] if args else [])]
    options += [f'schedule="{settings.schedule}"', f"seed={settings.seed}"]
    unusual = {
        "chip": (settings.chip, _DEFAULTS.chip),
        "window_bytes": (settings.window_bytes, _DEFAULTS.window_bytes),
        "spin_turns": (settings.limits.spin_turns, _DEFAULTS.limits.spin_turns),
        "instruction_limit": (settings.limits.instructions, _DEFAULTS.limits.instructions),
    }
    options += [f"{name}={value!r}" for name, (value, default) in unusual.items() if value != default]
    return f"commsim.run({getattr(main, '__name__', 'main')}, {', '.join(options)})"
