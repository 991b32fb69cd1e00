"""All that `commsim.cce` and `commsim.reg` export, gathered from the modules that define it.

A module exports its instructions, the names in its `EXPORTS`, and the integers that match a pattern in its
`CONSTANTS`. That pattern's key is the constants' type in C++.
"""

import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ..machine.pipeline import Issuing
from . import addressing, atomics, control, dma, looped_copies, mutexes, small_types, subroutine, sync, uncached
from .cube import between_cores, fixpipe, img2col, l0_loads, l1_copies, matrix_loads, mmad, quantize
from .definition import Definition
from .vector import (
    arithmetic,
    calls_of_950,
    comparisons,
    conversions,
    gathers,
    narrowing,
    reductions,
    sorting,
    state,
    transposes,
)

SECTIONS = {
    "Cores, memory and addresses": addressing,
    "Flags and barriers": sync,
    "Mutexes": mutexes,
    "Copies": dma,
    "The 950's copies in loops": looped_copies,
    "Atomics": atomics,
    "Scalar accesses that bypass the cache": uncached,
    "The control register": control,
    "Types of 8 and 4 bits": small_types,
    "Vector settings": state,
    "Vector arithmetic": arithmetic,
    "Conversions": conversions,
    "Arithmetic that narrows": narrowing,
    "Reductions": reductions,
    "Comparison and selection": comparisons,
    "Gathers": gathers,
    "Transposes": transposes,
    "Sorting": sorting,
    "The 950's calls on tensors": calls_of_950,
    "Cube: copies": l1_copies,
    "Cube: loads into L0": l0_loads,
    "Cube: loads of rectangles, scales and constants": matrix_loads,
    "Cube: loads of feature maps": img2col,
    "Cube: copies to and from vector cores": between_cores,
    "Cube: multiplication": mmad,
    "Cube: Fixpipe": fixpipe,
    "Cube: quantisation": quantize,
    "Subroutines": subroutine,
}
"""The modules of `commsim.cce`, under their titles in the manual."""


def definition_of(value: object) -> Definition | None:
    found = getattr(value, "definition", None)
    return found if isinstance(found, Definition) else None


def constants(module: ModuleType) -> dict[str, dict[str, int]]:
    """By their type in C++."""
    return {
        kind: {name: value for name, value in vars(module).items() if re.fullmatch(pattern, name)}
        for kind, pattern in getattr(module, "CONSTANTS", {}).items()
    }


def exports(modules: Iterable[ModuleType], home: str) -> dict[str, Any]:
    """Gives each instruction its name, as a member of the module `home`."""
    found: dict[str, Any] = {}
    for module in modules:
        found |= {name: getattr(module, name) for name in getattr(module, "EXPORTS", ())}
        found |= {name: value for group in constants(module).values() for name, value in group.items()}
        for name, value in vars(module).items():
            if (definition := definition_of(value)) and name not in found:
                found[name], value.issuing = value, Issuing(name, definition.pipe)
                value.__module__, value.__name__, value.__qualname__ = home, name, name
    return found
