"""Saving a run of a function with its accepted findings, and finding the `main` of a saved run again."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from msgspec import structs

from ..diagnostics.findings import Finding
from ..errors import InputError
from ..log.saved.schema import Recipe
from ..runtime import api
from ..runtime.injections import parse_faults
from ..runtime.job import Job, Program
from ..runtime.saving import function_destination, save_again, saving
from ..runtime.settings import Settings
from .acceptance import Acceptance, accept
from .modules import users_code
from .output_summary import summarize_outputs
from .request import Request


def save_call(
    folder: Path, main: Callable[..., object], finding: Finding, accepted: tuple[str, ...], options: Mapping[str, Any]
) -> Recipe:
    """Save the run that had `finding`. `options` are those that `explore` was given."""
    shared = {name: value for name, value in options.items() if name in Request.__struct_fields__}
    request = Request(target="", schedule=finding.schedule or None, seed=finding.seed, **shared)
    settings = request.settings(Settings(faults=parse_faults(options["faults"])).under(None))
    with saving(folder) as draft:
        place = function_destination(draft, main, options["args"], finding.again)
        recipe = structs.replace(place.recipe, options={"accept": accepted})
        place = replace(place, recipe=recipe, review=partial(accept, acceptances=[*map(Acceptance.parse, accepted)]))
        job = Job(partial(Program, main, options["args"]), ())
        save_again(job, settings, place, getattr(main, "__module__", None) or "")
    return recipe


class _WouldRun(BaseException):
    """The file has come to its own call of commsim, by which time it has defined what it passes."""


@dataclass(frozen=True)
class FunctionLoader:
    """Made by the caller, and called in the hub."""

    file: Path
    function: str
    """`module:name`."""
    args: tuple[Any, ...]
    path: tuple[str, ...]

    def __call__(self) -> Program:
        module_name, _, name = self.function.partition(":")
        main: Callable[..., object] | None = vars(self._load(module_name)).get(name)
        if not callable(main):
            raise InputError(
                f"{self.file} defines no `{name}` when it is imported; define it at the top level, and not under "
                '`if __name__ == "__main__":`'
            )
        return Program(main, self.args, summarize_outputs)

    def _load(self, name: str) -> ModuleType:
        module = ModuleType("commsim_job" if name in sys.modules else name)
        module.__file__, module.__package__ = str(self.file), name.rpartition(".")[0]
        depth = min(name.count(".") + (self.file.stem == "__init__"), len(self.file.parents) - 1)
        sys.modules[module.__name__] = module
        sys.path[:] = [str(self.file.parents[depth]), *sys.path, *self.path]
        sys.argv = [str(self.file)]
        api._perform = _stop  # this hub starts no other, and must not save over the run that it replays
        with users_code(f"cannot load {self.file}"), suppress(_WouldRun):
            exec(compile(self.file.read_bytes(), self.file, "exec"), vars(module))
        return module


def _stop(*_: object, **__: object) -> NoReturn:
    raise _WouldRun
