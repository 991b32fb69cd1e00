"""How an instruction is defined.

A definition is a function that takes the issuing core and the operands, checks them, and returns the `Op`. A decorator
turns it into the function that kernels call, and notes what the C++ headers, the manual and the smoke test need.
A hot instruction has its body in `engine/isa`, and here only its signature and its text.
An instruction takes its name from the variable that holds it; see `catalog.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import cleandoc, signature
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, Self, TypedDict, TypeVar, Unpack

import numpy as np

from .._engine import Body, Instruction as CompiledInstruction
from ..chips import Chip
from ..errors import Fault
from ..machine.core import Core
from ..machine.op import IndirectOp, Op
from ..pipes import Timeline

P = ParamSpec("P")
R = TypeVar("R")
Row = TypeVar("Row")
Issued = Op | IndirectOp | None
"""None if the instruction has nothing to do, or has done it at once."""
S, V, M, MTE1, MTE2, MTE3, FIX = (int(Timeline[name]) for name in ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"))


class AscendC(NamedTuple):
    """The Ascend C call that issues an instruction. Its overloads are those of a family in `ascendc/vector.h`."""

    family: str
    arguments: tuple[str, ...]


class Traits(TypedDict, total=False):
    spaces: Mapping[str, str]
    chips: Literal["all", "950", "before 950"]
    types: Mapping[str, tuple[np.dtype, ...]]
    ascend_c: AscendC | None


@dataclass(slots=True)
class Definition:
    pipe: int
    is_hardware: bool = True
    """False for a convenience of commsim's, which only Python has."""
    spaces: Mapping[str, str] = field(default_factory=dict)
    """The memory of each pointer operand that is not in UB."""
    chips: Literal["all", "950", "before 950"] = "all"
    types: Mapping[str, tuple[np.dtype, ...]] = field(default_factory=dict)
    """The element types of those pointer operands that do not take all."""
    ascend_c: AscendC | None = None


class Instruction(CompiledInstruction):
    """What kernels call. It passes for a function."""

    definition: Definition
    __name__: str
    __qualname__: str

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """Having this makes it a routine for `inspect`, so that `help` shows its operands."""
        return self

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<instruction {self.__name__}>"


def instruction(
    pipe: int = S, **traits: Unpack[Traits]
) -> Callable[[Callable[Concatenate[Core, P], Issued]], Callable[P, None]]:
    """For an instruction of `pipe`, or one that names its own pipes."""
    return lambda body: _define(body, body.__doc__, Definition(pipe, **traits), issues=True)


def variant(
    body: Callable[Concatenate[Row, Core, P], Issued], row: Row, pipe: int, meaning: str = "", **traits: Unpack[Traits]
) -> Callable[P, None]:
    """One of several instructions that share a `body`, and differ in the `row` that it is given."""
    return _define(partial(body, row), _text(meaning, body), Definition(pipe, **traits), issues=True)


def compiled(
    body: Body, pipe: int = S, meaning: str = "", **traits: Unpack[Traits]
) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """For an instruction whose `body` is in the engine. It decorates a function with only a signature and a text."""

    def define(declared: Callable[P, None]) -> Callable[P, None]:
        def bind(*operands: Any, **named: Any) -> tuple[Any, ...]:
            declared.__qualname__ = made.__name__  # several instructions may share it
            declared(*operands, **named)  # for Python's own message
            return signature(declared).bind(*operands, **named).args

        definition = Definition(pipe, **traits)
        made = Instruction(body, bind, _chip_check(definition), is_hardware=True, issues=False)
        return _described(made, declared, _text(meaning, declared), definition)

    return define


def query(**traits: Unpack[Traits]) -> Callable[[Callable[Concatenate[Core, P], R]], Callable[P, R]]:
    """For an instruction that gives the scalar unit a value."""
    return lambda body: _define(body, body.__doc__, Definition(S, **traits), issues=False)


def convenience(body: Callable[Concatenate[Core, P], R]) -> Callable[P, R]:
    """For a call that is no instruction. It is not counted as one, and the host may make it too."""
    return _define(body, body.__doc__, Definition(S, is_hardware=False), issues=False)


def _define(body: Callable[..., Any], text: str | None, definition: Definition, issues: bool) -> Callable[..., Any]:
    made = Instruction(body, None, _chip_check(definition), definition.is_hardware, issues)
    return _described(made, partial(body, None), text, definition)


def _described(made: Instruction, like: Callable[..., Any], text: str | None, definition: Definition) -> Instruction:
    vars(made).update(__doc__=text, definition=definition, __wrapped__=like)  # the last gives it its signature
    return made


def _text(meaning: str, function: Callable[..., Any]) -> str:
    return "\n\n".join(filter(None, [meaning, cleandoc(function.__doc__ or "")]))


def _chip_check(definition: Definition) -> Callable[[Core], None] | None:
    return None if definition.chips == "all" else lambda core: require_chip(core.device.chip, definition.chips)


def require_chip(chip: Chip, chips: str, **facts: str) -> None:
    if (chip.family == "950") != (chips == "950"):
        raise Fault("needs-950" if chips == "950" else "not-on-950", chip=chip.name, **facts)
