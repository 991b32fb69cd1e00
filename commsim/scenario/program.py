"""From a module and its parameters to the program that ranks run.

The simplest program is a job whose `main` takes its parameters as keywords, as in `def main(rank, rows=8)`. For checked
parameters, work that is done once, and a summary, a module defines these:

- `Params`: a `msgspec.Struct`, into which `[params]` is converted.
- `prepare(params, setup)`, optional: it runs once, with the import, and returns the plan. It raises
  `commsim.InputError` for bad input.
- `main(rank, plan)`: it runs on every rank. Without `prepare`, the plan is the parameters.
- `summarize(plan, outputs)`, optional: it returns a dict for the terminal and for `summary` in JSON, if every rank
  returned.
"""

import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from ..errors import InputError, Refused, suggest
from ..runtime.job import Program, Setup
from .file import Scenario
from .modules import import_program, users_code
from .output_summary import summarize_outputs
from .reading import to_record


@dataclass(frozen=True)
class Loader:
    """Made by the caller, and called in the hub."""

    program: str
    params: Mapping[str, Any]
    setup: Setup
    origin: str
    """What a refusal names as the source of the parameters."""

    def __call__(self) -> Program:
        try:
            return self._bind(import_program(self.program, self.setup.folder))
        except Refused:
            raise
        except InputError as error:
            raise InputError(str(error) if self.origin in str(error) else f"{self.origin}: {error}") from None

    def _bind(self, module: ModuleType) -> Program:
        main = _find_main(module)
        params_type = getattr(module, "Params", None)
        if not (isinstance(params_type, type) and issubclass(params_type, msgspec.Struct) and _takes(main, 2)):
            return Program(_with_keywords(main, self.params), summarize=summarize_outputs)
        with users_code("the program cannot be prepared"):
            plan = to_record(self.params, params_type, "parameter", self._hint(params_type))
            if hasattr(module, "prepare"):
                plan = module.prepare(plan, self.setup)
        summarize = partial(_summarize, module.summarize, plan) if hasattr(module, "summarize") else summarize_outputs
        return Program(main, (plan,), summarize)

    def _hint(self, params_type: type[msgspec.Struct]) -> str:
        """TOML puts every key after `[params]` into that table, which is easy to overlook."""
        strays = [key for key in self.params if key in {*Scenario.__struct_fields__} - {*params_type.__struct_fields__}]
        return f"the run's `{strays[0]}` is an option of its own, or goes above [params]" if strays else ""


def _find_main(module: ModuleType) -> Callable[..., object]:
    main: Callable[..., object] | None = getattr(module, "main", None)
    name = module.__name__ if hasattr(module, "__path__") else Path(getattr(module, "__file__", module.__name__)).name
    if not callable(main):
        raise InputError(f"{name} has no function `main`; define `def main(rank):`, which every rank runs")
    if inspect.iscoroutinefunction(main) or inspect.isgeneratorfunction(main):
        raise InputError(f"`main` in {name} must be a plain function, with no `async` or `yield`")
    if not _takes(main, 1):
        raise InputError(f"`main` in {name} does not take a rank; define it as `def main(rank):`")
    return main


def _takes(main: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(main).bind_partial(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True


def _with_keywords(main: Callable[..., object], params: Mapping[str, Any]) -> Callable[..., object]:
    """A program with no `Params` takes its parameters as keyword arguments."""
    signature = inspect.signature(main)
    try:
        signature.bind(None, **params)
    except TypeError as error:
        names = list(signature.parameters)[1:]
        unknown = [key for key in params if key not in names]
        if unknown and inspect.getfullargspec(main).varkw is None:
            cure = suggest(unknown[0], names) if names else f"`main{signature}` takes none"
            raise InputError(f"unknown parameter `{unknown[0]}`; {cure}") from None
        raise InputError(f"cannot call `main{signature}`: {error}; give it a default, or use --set") from None
    return partial(main, **params)


def _summarize(summarize: Callable[..., Mapping[str, Any]], plan: object, outputs: list[bytes]) -> Mapping[str, Any]:
    with users_code("the program's `summarize` failed"):
        figures = summarize(plan, [pickle.loads(output) for output in outputs])
    try:
        plain: dict[str, Any] = msgspec.to_builtins(dict(figures), str_keys=True, enc_hook=lambda array: array.tolist())
    except (AttributeError, TypeError, ValueError):
        raise InputError("the program's `summarize` must return a dict of numbers, text, lists and arrays") from None
    return plain


@dataclass(frozen=True)
class WithSummary:
    """A loader whose program has a summary that is already known."""

    load: Callable[[], Program]
    summary: Mapping[str, Any]

    def __call__(self) -> Program:
        return replace(self.load(), summarize=lambda _: self.summary)
