"""The element types of register instructions, and the checks of their operands."""

from enum import Enum

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from ...errors import Fault
from .lineage import MaskReg, RegTensor

Types = tuple[np.dtype, ...]


def _types(*types: DTypeLike) -> Types:
    return tuple(np.dtype(each) for each in types)


FLOATS = _types(np.float16, np.float32)
REALS = FLOATS + _types(bfloat16)
SIGNED = _types(np.int8, np.int16, np.int32, np.int64)
INTEGERS = SIGNED + _types(np.uint8, np.uint16, np.uint32, np.uint64)
NUMBERS = REALS + INTEGERS


def require_mask(instruction: str, mask: object) -> None:
    if isinstance(mask, tuple):
        message = f"`mask` of {instruction} must be a reg.MaskReg, but is a tuple"
        raise Fault("invalid", message, "UpdateMask gives two values: `mask, count = reg.UpdateMask(dtype, count)`")
    require(instruction, "mask", mask, MaskReg)
    if isinstance(mask, MaskReg) and not mask._is_written:
        message = f"`mask` of {instruction} is a mask register that nothing has written"
        raise Fault("uninitialized", message, "take it from reg.CreateMask or reg.UpdateMask, or fill it by a Compare")


def common_type(instruction: str, types: Types, **registers: RegTensor) -> np.dtype:
    """Check that all are vector registers of one of `types`, and of the same one."""
    for name, register in registers.items():
        require(instruction, name, register, RegTensor)
    dtype = next(iter(registers.values())).dtype
    if any(register.dtype != dtype for register in registers.values()):
        listed = ", ".join(f"`{name}` is {register.dtype.name}" for name, register in registers.items())
        raise Fault("invalid", f"the registers of {instruction} differ in type: {listed}", "convert with reg.Cast")
    if types and dtype not in types:
        allowed = ", ".join(each.name for each in types)
        raise Fault("invalid", f"{instruction} does not take {dtype.name}", f"it takes {allowed}")
    return dtype


def require(instruction: str, name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise Fault(
            "invalid",
            f"`{name}` of {instruction} must be a reg.{kind.__name__}, but is of type {type(value).__name__}",
            f"pass a member of reg.{kind.__name__}"
            if issubclass(kind, Enum)
            else "check the order of the operands: the destination comes first, and the mask last",
        )
