"""What a user asked to run, and the tasks that it comes to."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..errors import InputError
from ..runtime.injections import parse_faults
from ..runtime.job import Program
from ..runtime.settings import Settings

CPP_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
_DEFINITION = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?(=.*)?", re.ASCII)


class Request(Struct, frozen=True, kw_only=True):
    """Each field after `arguments` is the option of that name. None leaves the choice to the target."""

    COMMAND: ClassVar[str] = "run"
    target: str
    sources: tuple[str, ...] = ()
    """Of a C++ program: those after the first."""
    arguments: tuple[str, ...] = ()
    """Those after `--`."""
    ranks: int | None = None
    chip: str | None = None
    window_bytes: int | None = None
    set: tuple[str, ...] = ()
    golden: str | None = None
    case: str | None = None
    spin_turns: int | None = None
    instruction_limit: int | None = None
    accept: tuple[str, ...] = ()
    fault: tuple[str, ...] = ()
    schedule: str | None = None
    seed: int | None = None
    include: tuple[str, ...] = ()
    define: tuple[str, ...] = ()

    @property
    def defines(self) -> dict[str, str]:
        for text in self.define:
            if not _DEFINITION.fullmatch(text):
                raise InputError(f"-D {text}: write NAME or NAME=VALUE, with a C name and a value on one line")
        return {name: value if equals else "1" for name, equals, value in (each.partition("=") for each in self.define)}

    def settings(self, defaults: Settings) -> Settings:
        """The target's own settings, overridden by the options that were given."""
        limits = replace(defaults.limits, **_given(spin_turns=self.spin_turns, instructions=self.instruction_limit))
        options = _given(ranks=self.ranks, seed=self.seed, chip=self.chip, window_bytes=self.window_bytes)
        defaults = defaults if self.schedule is None else defaults.under(self.schedule)
        faults = defaults.faults + parse_faults(self.fault)
        return replace(defaults, limits=limits, faults=faults, **options).checked()

    def pinned(self, settings: Settings) -> "Request":
        """The request for just one of its runs."""
        return replace(self, schedule=None if settings.orders else settings.schedule, seed=settings.seed)

    def command(self, settings: Settings) -> str:
        """The shell command that makes one of this request's runs again."""
        options = asdict(self.pinned(settings))
        files, arguments = (options.pop("target"), *options.pop("sources")), options.pop("arguments")
        words = ["commsim", self.COMMAND, *(f"./{each}" if each.startswith("-") else each for each in files)]
        for name, value in _given(**options).items():
            for each in value if isinstance(value, tuple) else [value]:
                words += ["-n" if name == "ranks" else "--" + name.replace("_", "-"), str(each)]
        words += ["--", *arguments] if arguments else []
        return shlex.join(words)


@dataclass(frozen=True)
class Task:
    """One job. A case file has one for each row, any other target just one."""

    load: Callable[[], Program] | None
    """Called in the hub. None for a row that is skipped."""
    settings: Settings
    case: str | None = None
    detail: str = ""
    """What a row is compared with, or why it is skipped."""


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
