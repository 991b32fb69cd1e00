"""The kernels of an object file and their parameters, read from its debug information."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from .parameters import Field, Kind, Parameter, Signature, Type

TRANSPARENT = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type")
_ENCODINGS = {2: "bool", 4: "float{}", 5: "int{}", 6: "int{}", 7: "uint{}", 8: "uint{}"}
_HALVES = {"Float16<10>": "float16", "Float16<7>": "bfloat16"}
_OTHER = Type(Kind.OTHER)


def read_units(library: Path) -> list[Any]:
    """The outermost entries of its debug information."""
    with open(library, "rb") as stream:
        elf: Any = ELFFile(stream)
        return [unit.get_top_DIE() for unit in elf.get_dwarf_info(relocate_dwarf_sections=False).iter_CUs()]


def read_signatures(units: list[Any], functions: Collection[str]) -> list[Signature]:
    """Of those of the file's global `functions` that are `extern "C"`."""
    wanted = {name for name in functions if not name.startswith("_Z") and name != "main"}
    found = {signature.name: signature for unit in units if wanted for signature in _definitions(unit, wanted)}
    return [found[name] for name in sorted(found)]


def _definitions(scope: Any, wanted: set[str]) -> Iterator[Signature]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in entry.attributes:
            name = name_of(entry, "DW_AT_linkage_name") or name_of(entry)
            if name in wanted:
                listed = [each for each in entry.iter_children() if each.tag == "DW_TAG_formal_parameter"]
                parameters = (Parameter(name_of(each) or str(n), _type(each)) for n, each in enumerate(listed, 1))
                yield Signature(name, tuple(parameters), _type(entry))


def _holder(entry: Any, attribute: str) -> Any:
    """The entry that has an attribute: this one, or the declaration that it completes."""
    while attribute not in entry.attributes:
        link = next(
            (each for each in ("DW_AT_specification", "DW_AT_abstract_origin") if each in entry.attributes), None
        )
        if link is None:
            return None
        entry = entry.get_DIE_from_attribute(link)
    return entry


def name_of(entry: Any, attribute: str = "DW_AT_name") -> str:
    holder = _holder(entry, attribute)
    return "" if holder is None else str(holder.attributes[attribute].value.decode())


def _type(owner: Any, is_pointee: bool = False) -> Type:
    """The type of a parameter, a member or a result."""
    holder = _holder(owner, "DW_AT_type")
    if holder is None:
        return Type(Kind.VOID)
    entry = holder.get_DIE_from_attribute("DW_AT_type")
    size = entry.attributes["DW_AT_byte_size"].value if "DW_AT_byte_size" in entry.attributes else 0
    if entry.tag in TRANSPARENT or entry.tag == "DW_TAG_enumeration_type":
        return _type(entry, is_pointee)
    if entry.tag == "DW_TAG_base_type" and size <= 8 and entry.attributes["DW_AT_encoding"].value in _ENCODINGS:
        return Type(Kind.NUMBER, _ENCODINGS[entry.attributes["DW_AT_encoding"].value].format(8 * size))
    if entry.tag in RECORDS and name_of(entry) in _HALVES:
        return Type(Kind.NUMBER, _HALVES[name_of(entry)])
    if is_pointee:
        return _OTHER
    if entry.tag == "DW_TAG_pointer_type":
        return Type(Kind.POINTER, _type(entry, is_pointee=True).element)
    if entry.tag == "DW_TAG_array_type":
        return _array(entry)
    return _record(entry, size) if entry.tag in RECORDS else _OTHER


def _array(entry: Any) -> Type:
    result = _type(entry)
    for dimension in reversed(list(entry.iter_children())):
        bound = dimension.attributes.get("DW_AT_upper_bound")
        if bound is None or result.kind is Kind.OTHER:
            return _OTHER
        result = Type(Kind.ARRAY, fields=(Field("", 0, result),), size=bound.value + 1)
    return result


def _record(entry: Any, size: int) -> Type:
    fields = []
    for member in entry.iter_children():
        place = member.attributes.get("DW_AT_data_member_location")
        if member.tag == "DW_TAG_inheritance" or "DW_AT_bit_size" in member.attributes:
            return _OTHER
        if member.tag == "DW_TAG_member" and place is not None:
            fields.append(Field(name_of(member), place.value, _type(member)))
    is_plain = fields and all(field.type.kind is not Kind.OTHER for field in fields)
    return Type(Kind.STRUCT, fields=tuple(fields), size=size) if is_plain else _OTHER
