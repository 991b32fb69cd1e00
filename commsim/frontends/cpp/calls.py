"""The table of all that C++ can call. It is read from Python's signatures, so the two cannot drift apart."""

import ctypes
import inspect
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, EnumType
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ... import cce, reg
from ..._engine import Calls, Decoding
from ...isa.catalog import definition_of
from ...isa.definition import Definition, Issued
from ...machine.pointer import Pointer
from ...machine.scalar import codec
from ...pipes import Pipe
from . import wire
from .hccl_calls import HcclCalls
from .register_calls import Registers
from .services import Services
from .thread_calls import ThreadCalls


class Decoder(NamedTuple):
    """How an operand is read from the two halves of its word."""

    kind: Decoding
    space: str = ""
    """Of an address."""
    function: Callable[[Services, int, int], Any] | None = None


def _by(function: Callable[[Services, int, int], Any]) -> Decoder:
    return Decoder(Decoding.BY_PYTHON, function=function)


_INTEGER = Decoder(Decoding.INTEGER)
_RESPELLED = frozenset(("CreateMask", "Duplicate", "LoadAlign", "StoreAlign", "UpdateMask"))
"""The instructions of `commsim.reg` that C++ reaches through `Registers`."""
ELEMENT = "Element"
"""As a result: a value of the type that the first operand points to."""
_RESULTS = {None: "void", int: "int64_t", bool: "bool", Any: ELEMENT}


class Operand(NamedTuple):
    name: str
    cpp_type: str
    decoder: Decoder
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


@cache
def calls() -> tuple[Call, ...]:
    """A call's number is its place here."""
    services = {**_methods(Registers), **_methods(HcclCalls), **_methods(ThreadCalls), **_methods(Services)}
    del services["vector"], services["mask"], services["state"]
    found = [call for name, method in services.items() for call in _calls(name, "commsim::engine", method, None)]
    for namespace, module in (("", cce), ("commsim::reg", reg)):
        for name, function in sorted(vars(module).items()):
            if (definition := definition_of(function)) and definition.is_hardware and name not in _RESPELLED:
                found += _calls(name, namespace, function, definition)
    return tuple(found)


@cache
def call_table() -> Calls:
    table = Calls(wire.ELEMENTS, [Pipe(each) if each in [*Pipe] else each for each in range(max(Pipe) + 1)])
    for call in calls():
        table.add(call.function, call.is_service, [each.decoder for each in call.operands])
    return table


def _methods(owner: type) -> dict[str, Callable[..., Any]]:
    return {name: each for name, each in sorted(vars(owner).items()) if name[0] != "_" and callable(each)}


def _calls(name: str, namespace: str, function: Callable[..., Any], definition: Definition | None) -> Iterator[Call]:
    """A service has no definition. A last operand that may be None gives a second overload, without it."""
    signature, spaces = inspect.signature(function), {} if definition is None else definition.spaces
    parameters = list(signature.parameters.values())[definition is None :]
    result = _RESULTS[None if signature.return_annotation == Issued else signature.return_annotation]
    function = partial(_element_bits, function) if result == ELEMENT else function
    has_two = bool(parameters) and parameters[-1].default is None
    for form in [parameters, parameters[:-1]][: 1 + has_two]:
        operands = tuple(_operand(each, spaces.get(each.name, "ub"), not has_two) for each in form)
        yield Call(name, namespace, function, operands, result, definition is None)


def _element_bits(function: Callable[..., Any], address: Pointer, *operands: object) -> int:
    return int.from_bytes(codec(address.dtype).encode(function(address, *operands)), "little")


def _operand(parameter: inspect.Parameter, space: str, has_default: bool) -> Operand:
    name, default = parameter.name, parameter.default
    kind = (
        np.dtype
        if parameter.annotation is DTypeLike
        else next(
            (each for each in typing.get_args(parameter.annotation) if each is not type(None)), parameter.annotation
        )
    )
    cpp_type, decoder = _crossing(name, kind, space)
    has_default &= isinstance(default, int) and decoder is _INTEGER
    return Operand(name, cpp_type, decoder, int(default) if has_default else None)


def _crossing(name: str, kind: type, space: str) -> tuple[str, Decoder]:
    """How an operand of a Python type is spelled in C++, and how it is read."""
    if kind is Pointer:
        return "Address", Decoder(Decoding.ADDRESS, space)
    if name == "base" and kind is int:  # of a gather: a UB address as a number
        return "Integer", _by(_base)
    if kind is Pipe:
        return "Integer", Decoder(Decoding.PIPE)
    if isinstance(kind, EnumType) and issubclass(kind, Enum):
        members = numbered(kind)
        return kind.__name__, _by(lambda _, bits, __: members[bits])
    return _PLAIN[kind]


def numbered(kind: type[Enum]) -> dict[int, Enum]:
    """An enumeration's members, by their values in C++."""
    return {each.value if isinstance(each, int) else place: each for place, each in enumerate(kind)}


def _base(services: Services, bits: int, _: int) -> Pointer:
    return services.addresses.operand(bits, np.dtype(np.uint8), "ub")


_PLAIN: dict[type, tuple[str, Decoder]] = {
    int: ("Integer", _INTEGER),
    bool: ("Integer", _INTEGER),
    float: ("Number", Decoder(Decoding.NUMBER)),
    str: ("Address", _by(lambda _, bits, __: ctypes.string_at(bits).decode())),
    np.dtype: ("Integer", _by(lambda _, bits, __: wire.ELEMENTS[bits])),
    reg.RegTensor: ("Word", _by(lambda at, bits, code: at.vector(bits, wire.ELEMENTS[code]))),
    reg.UnalignReg: ("Word", _by(lambda at, bits, _: at.state(bits))),
    reg.MaskReg: ("Word", _by(lambda at, bits, _: at.mask(bits))),
}
