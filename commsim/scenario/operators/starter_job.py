"""A job to start from, for an operator that `commsim check` cannot drive."""

import keyword
import os
import re

from ...frontends.cpp.host.host_half import HostHalf
from ...frontends.cpp.host.op_def import Attribute, OpDef, TensorParameter
from ...frontends.cpp.host.tensor_types import type_name
from .lineup import Lineup

_EXAMPLES = {"Int": "1", "Float": "1.0", "Bool": "False", "String": '""'}


def starter_job(host: HostHalf, lineup: Lineup) -> str:
    definition, folder = host.definition, os.path.relpath(host.files.folder)
    options = "".join(f", {key}={value!r}" for key in ("include", "defines") if (value := getattr(lineup, key)))
    arguments = [(each.name, f"np.ones({_tensor(each)})") for each in definition.inputs if not each.is_optional]
    arguments += [(each.name, _attribute(each, definition)) for each in definition.attributes if not each.is_optional]
    inputs = {each.name for each in definition.inputs}
    outputs = [each for each in definition.outputs if not each.is_optional and each.name not in inputs]
    if outputs and not definition.infers_shapes:
        pairs = (f"{each.name!r}: " + ("[({})]" if each.is_list else "({})").format(_tensor(each)) for each in outputs)
        arguments.append(("outputs", f"{{{', '.join(pairs)}}}"))
    chip = "".join(f" --chip {family}" for family in definition.families[:1])
    return "\n".join(
        [
            f"# job.py. Put in real shapes and values, and then: commsim run -n 4{chip} job.py",
            "import ml_dtypes  # noqa: F401 - it gives NumPy bfloat16",
            "import numpy as np",
            "from commsim import cann",
            "",
            f"op = cann.load({folder!r}, {definition.name!r}{options})",
            "",
            "",
            "def main(rank):",
            "    out = op(",
            "        rank,",
            *(f"        {_keyword(name, value)}," for name, value in arguments),
            "    )",
            "    return {name: rank.to_host(each) for name, each in out.items() if not isinstance(each, list)}",
            "",
        ]
    )


def _tensor(parameter: TensorParameter) -> str:
    return f"(8, 64), {type_name(parameter.types[0]) if parameter.types else 'float32'!r}"


def _attribute(attribute: Attribute, definition: OpDef) -> str:
    name = attribute.name.lower()
    if attribute.name in definition.groups or (attribute.kind == "String" and "group" in name):
        return "rank.world"
    if attribute.kind == "Int" and re.search(r"(world|rank)_?size$", name):
        return "rank.world.size"
    return (
        "rank.id" if attribute.kind == "Int" and re.search(r"rank_?id$", name) else _EXAMPLES.get(attribute.kind, "[]")
    )


def _keyword(name: str, value: str) -> str:
    return f"{name}={value}" if name.isidentifier() and not keyword.iskeyword(name) else f"**{{{name!r}: {value}}}"
