"""What programs may rely on, listed in `public_surface.txt`.

A release only adds lines to that file, or optional parameters to a line. To list a new name, run this file.
"""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import msgspec

import commsim
from commsim.cli.commands import application

LISTING = Path(__file__).with_name("public_surface.txt")
MODULES = ["", ".cce", ".tileop", ".shmem", ".reg", ".simt", ".native", ".cann", ".pytest_plugin"]
MODULES += [".ranks.erf", ".ranks.hash_table", ".ranks.moe", ".ranks.moe.routing"]
PROGRAMS = "collectives erf fft hash_table matmul matmul_allreduce moe sparse_matmul vector_add".split()  # noqa: SIM905
NESTED = [
    "commsim.diagnostics.findings.Frame",
    "commsim.diagnostics.findings.Edit",
    "commsim.diagnostics.findings.WaitEdge",
    *(f"commsim.query.answers.{name}" for name in ("Record", "Traffic", "Ordering", "Link")),
]
WITH_MEMBERS = ("commsim.ranks.", "commsim.shmem.", "commsim.tileop.", "commsim.simt.", "commsim.reg.RegTensor")


def signature(function):
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return re.sub(r"<[^=]*?>(?=[,)])", "...", str(inspect.Signature(parameters)))


def members(kind):
    if issubclass(kind, msgspec.Struct):
        yield from kind.__struct_fields__
    elif "__dataclass_fields__" in vars(kind):
        yield from (field.name for field in dataclasses.fields(kind))
    elif inspect.isfunction(kind.__init__) and kind.__module__.startswith("commsim"):
        yield from re.findall(r"self\.([a-z]\w*)(?:: [^=]+)? =", inspect.getsource(kind.__init__))
    yield from (name for base in kind.__bases__ if base.__module__ == "commsim._engine" for name in vars(base))
    for name, member in vars(kind).items():
        yield name + signature(member) if inspect.isfunction(member) else name


def describe(path, value):
    if inspect.isclass(value):
        yield path
        if path.count(".") == 1 or path in NESTED or path.startswith(WITH_MEMBERS):
            yield from (f"{path}.{member}" for member in members(value) if not member.startswith("_"))
    else:
        yield path + signature(value) if callable(value) else path


def surface():
    for module in (import_module(f"commsim{suffix}") for suffix in MODULES):
        for name in getattr(module, "__all__", [name for name in vars(module) if name[0].isalpha()]):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    for path in [*NESTED, *(f"commsim.ranks.{program}.Params" for program in PROGRAMS)]:
        module, _, name = path.rpartition(".")
        yield from describe(path, getattr(import_module(module), name))
    for name, command in application([]).commands.items():
        yield from (f"$ commsim {name} {option}" for parameter in command.params for option in parameter.opts)
    yield from (
        f"scenario {path.stem}" for path in Path(import_module("commsim.scenarios").__file__).parent.glob("*.toml")
    )


def listing():
    return "".join(f"{line}\n" for line in sorted(set(surface())))


def test_the_public_surface_is_the_listed_one():
    assert listing() == LISTING.read_text(encoding="utf-8")


def test_json_has_the_fields_of_the_python_interface():
    finding = commsim.run(lambda rank: 1 / 0, 1).findings[0]
    as_json = msgspec.to_builtins(finding)
    assert {"kind", "severity", "message", "count", "sites"} <= set(as_json)
    assert {"file", "line", "rank", "core", "core_kind", "pipe"} <= set(as_json["sites"][0])
    assert (finding.kind, finding.severity) == (as_json["kind"], as_json["severity"]) == ("crash", "error")


if __name__ == "__main__":
    LISTING.write_text(listing(), encoding="utf-8")
