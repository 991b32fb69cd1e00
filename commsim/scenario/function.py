"""Finding again the `main` of a run that `commsim.run` saved."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ..errors import InputError
from ..runtime import api
from ..runtime.job import Program
from .glimpse import glimpse
from .modules import users_code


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
        return Program(main, self.args, glimpse)

    def _load(self, name: str) -> ModuleType:
        module = ModuleType("commsim_job" if name in sys.modules else name)
        module.__file__, module.__package__ = str(self.file), name.rpartition(".")[0]
        depth = min(name.count(".") + (self.file.stem == "__init__"), len(self.file.parents) - 1)
        sys.modules[module.__name__] = module
        sys.path[:] = [str(self.file.parents[depth]), *sys.path, *self.path]
        sys.argv = [str(self.file)]
        api._perform = _stop  # this hub starts no other, and must not save over the run that it replays
        with users_code(f"cannot load {self.file}"):
            try:
                exec(compile(self.file.read_bytes(), self.file, "exec"), vars(module))
            except _WouldRun:
                return module
        return module


def _stop(*_: object, **__: object) -> NoReturn:
    raise _WouldRun
