"""The C++ through which the runtime calls each kernel, with the compiler's own calling convention."""

from collections.abc import Sequence

from .parameters import Kind, Signature, Type
from .program_kernels import GlobalFunction

_NUMBERS = {"bool": "bool", "float16": "half", "bfloat16": "bfloat16_t", "float32": "float", "float64": "double"}
_TAKE = """template <typename T>
T take(const char* packed)
{
    T value;
    for (unsigned i = 0; i < sizeof value; i++) reinterpret_cast<volatile char*>(&value)[i] = packed[i];
    return value;
}"""


def entry_source(signatures: Sequence[Signature]) -> str:
    """Defines `commsim_enter(n, arguments)`, which calls kernel n with what `Signature.pack` has made."""
    declarations: list[str] = []
    cases = []
    for number, signature in enumerate(signatures):
        if not signature.is_callable:
            continue
        types = [_type_name(each.type, declarations) for each in signature.parameters]
        declarations.append(f'void kernel{number}({", ".join(types)}) asm("{signature.name}");')
        offsets = [sum(each.type.bytes for each in signature.parameters[:place]) for place in range(len(types))]
        arguments = ", ".join(f"take<{kind}>(packed + {offset})" for kind, offset in zip(types, offsets, strict=True))
        cases.append(f"case {number}: return kernel{number}({arguments});")
    return _source(declarations, cases)


def program_entry_source(kernels: Sequence[GlobalFunction]) -> str:
    """The same for a program, whose host code has packed the arguments."""
    declarations = [
        f'void kernel{number}() asm("{each.symbol}"); '
        f'extern void (*const caller{number})(void (*)(), const char*) asm("{each.caller}");'
        for number, each in enumerate(kernels)
    ]
    return _source(declarations, [f"case {n}: return caller{n}(kernel{n}, packed);" for n in range(len(kernels))])


def _source(declarations: list[str], cases: list[str]) -> str:
    has_halves = any("half" in each or "bfloat16_t" in each for each in declarations)
    return "\n".join([
        '#include "commsim/wire.h"' if has_halves else "#include <stdint.h>",
        _TAKE,
        *declarations,
        "void commsim_enter(int kernel, const char* packed) { switch (kernel) {", *cases, "} }",
    ])  # fmt: skip


def _type_name(kind: Type, declarations: list[str]) -> str:
    """The name of a type with the same layout. Any declaration that it needs is appended."""
    if kind.kind is Kind.POINTER:
        return "void*"
    if kind.kind is Kind.NUMBER:
        return _NUMBERS.get(kind.element, f"{kind.element}_t")
    members = [_type_name(field.type, declarations) for field in kind.fields]
    name = f"Type{len(declarations)}"
    if kind.kind is Kind.ARRAY:
        declarations.append(f"using {name} = {members[0]}[{kind.size}];")
        return name
    # Each member is aligned just enough to start at its offset, as it does in a packed or an over-aligned struct.
    body, end = "", 0
    for place, (field, member) in enumerate(zip(kind.fields, members, strict=True)):
        body += f"{member} m{place} __attribute__((packed, aligned({_alignment(end, field.offset)}))); "
        end = field.offset + field.type.bytes
    declarations.append(f"struct __attribute__((aligned({_alignment(end, kind.size)}))) {name} {{ {body}}};")
    return name


def _alignment(start: int, end: int) -> int:
    """The least alignment that rounds `start` up to `end`."""
    return next(1 << power for power in range(32) if start + -start % (1 << power) >= end)
