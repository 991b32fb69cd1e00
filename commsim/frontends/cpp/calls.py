"""The table of all that C++ can call. It is read from Python's signatures, so the two cannot drift apart."""

import ctypes
import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, EnumType
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ... import cce, reg
from ...machine.pointer import Pointer
from ...machine.scalar import codec
from ...pipes import Pipe
from . import wire
from .register_calls import Registers
from .services import Services

Decoder = Callable[[Services, int, int], Any]
"""From the two halves of a word to the Python operand."""

PYTHON_ONLY = frozenset((
    "alloc", "alloc_ub", "get_rank_id", "get_rank_num", "map_virtual_addr", "pointer", "polling", "subroutine",
    "window",
))  # fmt: skip
"""The functions of `commsim.cce` that are no instructions of the hardware."""
_RESPELLED = frozenset(
    ("CreateMask", "Duplicate", "LoadAlign", "StoreAlign", "UpdateMask", "simd_vf", "vector_function")
)
"""The functions of `commsim.reg` that C++ reaches through `Registers`."""
ELEMENT = "Element"
"""As a result: a value of the type that the first operand points to."""
_RESULTS = {None: "void", int: "int64_t", bool: "bool", Any: ELEMENT}
_SPACES = {"gm": "gm", "ubuf": "ub", "cbuf": "l1", "ca": "l0a", "cb": "l0b", "cc": "l0c", "bt": "bt", "fbuf": "fb"}
_ROUTE = re.compile(r"([a-z]+)_to_([a-z]+)")
_MATRICES = {"a": "l0a", "b": "l0b", "c": "l0c"}


class Operand(NamedTuple):
    name: str
    cpp_type: str
    decode: Decoder | None
    """None for an integer."""
    default: int | None


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    namespace: str
    function: Callable[..., int | None]
    operands: tuple[Operand, ...]
    result: str
    """As a C++ type."""
    is_service: bool
    """Whether `function` is a method of `Services`."""
    decoders: tuple[tuple[int, Decoder], ...]


@cache
def calls() -> tuple[Call, ...]:
    """A call's number is its place here."""
    services = {**_functions(Registers), **_functions(Services)}
    del services["vector"], services["mask"]
    families = (
        ("commsim::engine", services),
        ("", {name: each for name, each in _functions(cce).items() if name not in PYTHON_ONLY}),
        ("commsim::reg", {name: each for name, each in _functions(reg).items() if name not in _RESPELLED}),
    )
    found = (
        _call(name, namespace, function, form, family is services)
        for namespace, family in families
        for name, function in family.items()
        for form in (inspect.isfunction(function) and typing.get_overloads(function)) or [function]
    )
    return tuple(call for call in found if call is not None)


def _functions(owner: object) -> dict[str, Callable[..., Any]]:
    members = sorted(vars(owner).items())
    return {name: each for name, each in members if name[0] != "_" and callable(each) and not isinstance(each, type)}


def _call(
    name: str, namespace: str, function: Callable[..., Any], form: Callable[..., Any], is_service: bool
) -> Call | None:
    """None if C++ has no spelling for one of its types. A kernel that calls it then does not compile."""
    signature = inspect.signature(form)
    try:
        operands = tuple(_operand(name, each) for each in list(signature.parameters.values())[is_service:])
        result = _RESULTS[signature.return_annotation]
    except KeyError:
        return None
    decoders = tuple((place, each.decode) for place, each in enumerate(operands) if each.decode)
    if result == ELEMENT:
        function = partial(_element_bits, function)
    return Call(name, namespace, function, operands, result, is_service, decoders)


def _element_bits(function: Callable[..., Any], address: Pointer, *operands: object) -> int:
    return int.from_bytes(codec(address.dtype).encode(function(address, *operands)), "little")


def _operand(call: str, parameter: inspect.Parameter) -> Operand:
    name, default = parameter.name, parameter.default
    kind = next(
        (each for each in typing.get_args(parameter.annotation) if each is not type(None)), parameter.annotation
    )
    cpp_type, decode = _crossing(call, name, kind)
    return Operand(name, cpp_type, decode, int(default) if isinstance(default, int) and not decode else None)


def _crossing(call: str, name: str, kind: type) -> tuple[str, Decoder | None]:
    """How an operand of a Python type is spelled in C++, and how it is read."""
    if kind is Pointer:
        space = _space_of(call, name)
        return "Address", lambda at, bits, code: at.addresses.operand(bits & wire.UNSIGNED, wire.ELEMENTS[code], space)
    if name == "base" and kind is int:  # of a gather: a UB address as a number
        return "Integer", _base
    if kind is Pipe:
        return "Integer", lambda _, bits, __: _PIPES.get(bits, bits)
    if isinstance(kind, EnumType) and issubclass(kind, Enum):
        members = numbered(kind)
        return kind.__name__, lambda _, bits, __: members[bits]
    return _PLAIN[kind]


def numbered(kind: type[Enum]) -> dict[int, Enum]:
    """An enumeration's members, by their values in C++."""
    return {each.value if isinstance(each, int) else place: each for place, each in enumerate(kind)}


def _base(services: Services, bits: int, _: int) -> Pointer:
    return services.addresses.operand(bits, np.dtype(np.uint8), "ub")


def _space_of(call: str, operand: str) -> str:
    """Where an operand lies, as its instruction's name says: for addresses that do not say so themselves."""
    if route := _ROUTE.search(call):
        return _SPACES[route[2 if operand == "dst" else 1]]
    return "gm" if call == "dcci" or "atomic" in call else _MATRICES.get(operand, "ub")


_PIPES = {int(pipe): pipe for pipe in Pipe}
_PLAIN: dict[type, tuple[str, Decoder | None]] = {
    int: ("Integer", None),
    bool: ("Integer", None),
    float: ("Number", lambda _, bits, code: wire.number(bits, code)),
    str: ("Address", lambda _, bits, __: ctypes.string_at(bits).decode()),
    np.dtype: ("Integer", lambda _, bits, __: wire.ELEMENTS[bits]),
    reg.RegTensor: ("Word", lambda at, bits, code: at.vector(bits, wire.ELEMENTS[code])),
    reg.MaskReg: ("Word", lambda at, bits, _: at.mask(bits)),
}
