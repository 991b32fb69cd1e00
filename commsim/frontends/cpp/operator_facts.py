"""What an operator's compiled kernel says about its launch: its kind of core, and how it declares HCCL's context."""

import re
from collections.abc import Iterator
from math import prod
from typing import Any

from .parameters import ADDRESS_BYTES, Layout, Member, OperatorFacts
from .signatures import RECORDS, TRANSPARENT, name_of
from .tools import read_tool

_TASK_TYPES = ("vector", "cube", "vector", "cube", "mix_1_1", "mix", "KERNEL_TYPE_AICORE")
_MARK = re.compile(r"__commsim_task_type<(true|false), (true|false), (\d+)>")
_CONTEXT_MEMBERS = frozenset(("windowsIn", "localWindowsIn"))


def read_operator_facts(path: str, units: list[Any]) -> OperatorFacts:
    contexts = [each for unit in units for each in _contexts(unit)]
    return OperatorFacts(_task_type(read_tool("nm", "--demangle", path)), contexts)


def _task_type(symbols: str) -> str:
    """That of this tiling key, or else the default. Without either, a kernel that multiplies matrices is mixed."""
    marks = [each for each in _MARK.findall(symbols) if "true" in each]
    if marks:
        return _TASK_TYPES[int(max(marks)[2])]
    return "mix" if re.search(r" mad\(", symbols) else "vector"


def _contexts(scope: Any) -> Iterator[Layout]:
    """The compiler describes only the structs that the code uses."""
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_namespace" and name_of(entry) not in ("std", "commsim"):
            yield from _contexts(entry)
        elif entry.tag in RECORDS and not _CONTEXT_MEMBERS.isdisjoint(map(name_of, _fields(entry))):
            yield Layout(entry.attributes["DW_AT_byte_size"].value, dict(_members(entry)))


def _fields(record: Any) -> Iterator[Any]:
    return (each for each in record.iter_children() if "DW_AT_data_member_location" in each.attributes)


def _members(record: Any) -> Iterator[tuple[str, Member]]:
    for field in _fields(record):
        offset, kind, count = field.attributes["DW_AT_data_member_location"].value, _type_of(field), 0
        if kind.tag == "DW_TAG_array_type":
            bounds = [each.attributes.get("DW_AT_upper_bound") for each in kind.iter_children()]
            kind, count = _type_of(kind), prod(bound.value + 1 for bound in bounds if bound)
        size = kind.attributes["DW_AT_byte_size"].value if "DW_AT_byte_size" in kind.attributes else ADDRESS_BYTES
        if kind.tag not in RECORDS:
            yield name_of(field), Member(offset, size, count, size)
            continue
        for name, inner in _members(kind):
            repeats = (count, size) if count else (inner.count, inner.stride)
            yield f"{name_of(field)}.{name}".lstrip("."), Member(offset + inner.offset, inner.size, *repeats)


def _type_of(owner: Any) -> Any:
    kind = owner.get_DIE_from_attribute("DW_AT_type")
    return _type_of(kind) if kind.tag in TRANSPARENT else kind
