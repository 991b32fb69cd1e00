"""How an instruction is defined.

A definition is a function that takes the issuing core and the operands, checks them, and returns the `Op`. A decorator
turns it into the function that kernels call, and notes what the C++ headers, the manual and the smoke test need.
It takes its name from the variable that holds it; see `catalog.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import cleandoc
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypedDict, TypeVar, Unpack

import numpy as np

from ..chips import Chip
from ..errors import Fault
from ..machine.core import Core, current_actor, issuing_core
from ..machine.op import IndirectOp, Op
from ..machine.pipeline import NO_INSTRUCTION, Issuing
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
    issuing: Issuing = field(init=False)


def instruction(
    pipe: int = S, **traits: Unpack[Traits]
) -> Callable[[Callable[Concatenate[Core, P], Issued]], Callable[P, None]]:
    """For an instruction of `pipe`, or one that names its own pipes."""
    return lambda body: _define(body, body.__doc__, Definition(pipe, **traits), issues=True)


def variant(
    body: Callable[Concatenate[Row, Core, P], Issued], row: Row, pipe: int, meaning: str = "", **traits: Unpack[Traits]
) -> Callable[P, None]:
    """One of several instructions that share a `body`, and differ in the `row` that it is given."""
    text = "\n\n".join(filter(None, [meaning, cleandoc(body.__doc__ or "")]))
    return _define(partial(body, row), text, Definition(pipe, **traits), issues=True)


def query(**traits: Unpack[Traits]) -> Callable[[Callable[Concatenate[Core, P], R]], Callable[P, R]]:
    """For an instruction that gives the scalar unit a value."""
    return lambda body: _define(body, body.__doc__, Definition(S, **traits), issues=False)


def convenience(body: Callable[Concatenate[Core, P], R]) -> Callable[P, R]:
    """For a call that is no instruction. It is not counted as one, and the host may make it too."""
    return _define(body, body.__doc__, Definition(S, is_hardware=False), issues=False)


def _define(body: Callable[..., Any], text: str | None, definition: Definition, issues: bool) -> Callable[..., Any]:
    caller, is_on_all_chips = issuing_core if definition.is_hardware else current_actor, definition.chips == "all"

    def call(*operands: Any, **named: Any) -> Any:
        core = caller()
        core.issuing = definition.issuing
        if not is_on_all_chips:
            require_chip(core.device.chip, definition.chips)
        result = body(core, *operands, **named)
        if issues and result is not None:
            core.issue(result)
        core.issuing = NO_INSTRUCTION
        return None if issues else result

    call.__doc__ = text
    vars(call).update(definition=definition, __wrapped__=partial(body, None))  # which gives `call` its signature
    return call


def require_chip(chip: Chip, chips: str, **facts: str) -> None:
    if (chip.family == "950") != (chips == "950"):
        raise Fault("needs-950" if chips == "950" else "not-on-950", chip=chip.name, **facts)
