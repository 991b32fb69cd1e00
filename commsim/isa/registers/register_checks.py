"""The element types of register instructions, and the checks of their operands."""

from enum import Enum

import numpy as np

from ...errors import Fault
from ...machine.vector_registers import MaskReg, RegTensor
from ..vector.element_types import dtypes

Types = tuple[np.dtype, ...]

FLOATS = dtypes("f16 f32")
WORDS = dtypes("s32 u32")
SIGNED = dtypes("s8 s16 s32 s64")
INTEGERS = SIGNED + dtypes("u8 u16 u32 u64")
NUMBERS = FLOATS + dtypes("bf16") + INTEGERS


def require_mask(mask: object) -> None:
    if isinstance(mask, tuple):
        raise Fault("mask-is-a-tuple")
    require("mask", mask, MaskReg)
    if isinstance(mask, MaskReg) and not mask._is_written:
        raise Fault("mask-unwritten")


def common_type(types: Types, **registers: RegTensor) -> np.dtype:
    """Check that all are vector registers of one of `types`, and of the same one."""
    for name, register in registers.items():
        require(name, register, RegTensor)
    dtype = next(iter(registers.values())).dtype
    if any(register.dtype != dtype for register in registers.values()):
        listed = ", ".join(f"`{name}` is {register.dtype.name}" for name, register in registers.items())
        raise Fault("register-types-differ", listed=listed)
    if types and dtype not in types:
        allowed = ", ".join(each.name for each in types)
        raise Fault("type-not-taken", dtype=dtype.name, allowed=allowed)
    return dtype


def require(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        code = "wrong-register-operand.enum" if issubclass(kind, Enum) else "wrong-register-operand"
        raise Fault(code, name=name, kind=kind.__name__, type=type(value).__name__)
