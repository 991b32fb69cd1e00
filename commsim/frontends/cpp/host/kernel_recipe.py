"""An operator's kernel, built for one choice of types and one tiling key, as the vendor's build would.

It gets `DTYPE_X`, `ORIG_DTYPE_X` and `FORMAT_X` for each tensor `x`, and `TILING_KEY_VAR`. Every format is ND. Its
tiling data is a plain struct, or is declared with `BEGIN_TILING_DATA_DEF`. `GET_TPL_TILING_KEY` chooses the arguments
of a template kernel.

`KERNEL_TASK_TYPE` or a template key chooses the kind of launch. Without either, it is `mix` if the kernel has an
`Mmad`, and else `vector`.
"""

import os
import re

from msgspec import Struct
from msgspec.structs import replace

from ....chips import Chip
from ....memory.address import MAX_GROUPS
from ..build_recipe import Recipe, with_auto_sync
from .discovery import code_of
from .op_def import OpDef
from .repository import Reached, Repository
from .tensor_types import TYPES, kernel_macros
from .vendor_headers import KERNEL_HEADERS, kernel_header

WRAPPER = "commsim_operator"
_950_MACROS = {"__CCE_AICORE__": 310, "__NPU_ARCH__": 3510, "__DAV_C310__": 1}
_KEYED_STRUCT = re.compile(r'\bREGISTER_TILING_FOR_TILINGKEY\s*\(\s*"([^"]*)"\s*,\s*([\w:]+)\s*\)')
_DEFAULT_STRUCT = re.compile(r"\bREGISTER_TILING_DEFAULT\s*\(\s*([\w:]+)\s*\)")


class Variant(Struct, frozen=True):
    """All that a build of the kernel depends on, apart from its sources."""

    chip: Chip
    types: tuple[int, ...]
    """Of the inputs, and then the outputs."""
    key: int
    structs: tuple[tuple[str, str], ...]
    """The names and the members of the tiling structs that only the host half declares."""
    struct_name: str
    template_arguments: tuple[tuple[bool, int], ...]
    """Each is a type's number, or else a value."""
    task_type: int
    """Negative unless a template key chooses it."""


def kernel_recipe(
    options: Recipe, repository: Repository, definition: OpDef, entry: str, variant: Variant, auto_sync: bool
) -> Recipe:
    """`options` has the source, and the user's folders and macros."""
    macros = kernel_macros() | (_950_MACROS if variant.chip.family == "950" else {})
    macros |= {"TILING_KEY_VAR": f"{variant.key}UL", "COMMSIM_TILING_KEY": f"{variant.key}UL"}
    for parameter, number in zip((*definition.inputs, *definition.outputs), variant.types, strict=True):
        name = re.sub(r"\W", "_", parameter.name).upper()
        macros |= {f"ORIG_DTYPE_{name}": TYPES[number].name, f"FORMAT_{name}": "FORMAT_ND"}
        macros[f"DTYPE_{name}"] = TYPES[number].cpp or TYPES[number].name
    if struct := _tiling_struct(options.source, variant):
        macros["COMMSIM_TILING_STRUCT"] = struct
    structs = {name: members for name, members in variant.structs if name != "TCubeTiling"}
    before = ['#include "kernel_operator.h"', *(f"struct alignas(8) {n} {{ {each}}};" for n, each in structs.items())]
    recipe = replace(
        options,
        defines=(*(f"{name}={value}" for name, value in macros.items()), *options.defines),
        forwards=kernel_files(options, repository).forwards,
        wrapper=("\n".join(before), _wrapper(entry, variant)),
    )
    return with_auto_sync(recipe, auto_sync)


def kernel_files(options: Recipe, repository: Repository) -> Reached:
    searched = (*options.include, str(KERNEL_HEADERS), os.path.dirname(options.source))
    return repository.reached(options.source, searched, kernel_header, is_kernel=True)


def _tiling_struct(source: str, variant: Variant) -> str:
    """The type that GET_TILING_DATA declares, unless it is simply the one of REGISTER_TILING_DEFAULT."""
    code = code_of(source)
    if variant.struct_name or not (keyed := _KEYED_STRUCT.findall(code)):
        return variant.struct_name
    struct = default[1] if (default := _DEFAULT_STRUCT.search(code)) else "void"
    for condition, name in reversed(keyed):
        struct = f"std::conditional_t<({' '.join(condition.split())}), {name}, {struct}>"
    return f"std::remove_reference_t<decltype(std::declval<{struct}>())>"


def _wrapper(entry: str, variant: Variant) -> str:
    """The function that is launched. Like the vendor's, it gives the entry only the user's part of the workspace."""
    tensors = [f"__tensor{place}" for place in range(len(variant.types))]
    parameters = [f"GM_ADDR {name}" for name in (*tensors, "__workspace", "__tiling")]
    parameters += [f"GM_ADDR __c{n}, TileOp::CommContext* __w{n}, int64_t __n{n}" for n in range(MAX_GROUPS)]
    groups = ", ".join(f"{{__c{n}, __w{n}, __n{n}}}" for n in range(MAX_GROUPS))
    passed = (*tensors, "AscendC::GetUserWorkspace(__workspace)", "__tiling")
    template = ", ".join(TYPES[value].cpp if is_type else str(value) for is_type, value in variant.template_arguments)
    return f"""extern "C" void {WRAPPER}({", ".join(parameters)}) {{
        const commsim::GroupContext __groups[] = {{{groups}}};
        commsim::this_core().groups = __groups;
        AscendC::SetSysWorkspaceForce(__workspace);
        {entry}{f"<{template}>" if template else ""}({", ".join(f"commsim::AnyPointer{{{each}}}" for each in passed)});
    }}
"""
