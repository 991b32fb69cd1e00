"""The pages on what users call, and on what commsim writes."""

from collections.abc import Iterator, Mapping
from typing import Any

import click
import numpy as np

from commsim.chips import CHIPS, GIB, KIB
from commsim.cli.commands import application
from commsim.diagnostics.findings import Kind
from commsim.log.records import RECORD
from commsim.scenario.operators.sweep import shape_changes

from .docstrings import about, about_variable, assignments, details, example, fields, members, table


def command_line() -> Iterator[str]:
    """The command line"""
    yield "`python -m commsim`, and `python launch.py` in a checkout, are the same as `commsim`."
    group = application([])
    root = click.Context(group, info_name="commsim", terminal_width=110, max_content_width=110)
    yield f"```text\n{group.get_help(root)}\n```"
    for name in group.list_commands(root):
        command = group.commands[name]
        yield from (f"## {name}", f"```text\n{command.get_help(click.Context(command, root, name))}\n```")
    yield from ("## Injected faults", details("commsim.runtime.injections"))


def finding_kinds() -> Iterator[str]:
    """Kinds of finding"""
    yield "`commsim explain KIND` prints the same text, with a small job that has the fault."
    for kind in Kind:
        yield from (f"## {kind}", about(f"commsim.ranks.kinds.{kind.name.lower()}"))


def json_output() -> Iterator[str]:
    """JSON"""
    yield from fields("commsim.report.verdict:Verdict")
    for title, record in {
        "A finding": "diagnostics.findings:Finding",
        "A site": "diagnostics.findings:Site",
        "A caller": "diagnostics.findings:Frame",
        "An edit": "diagnostics.findings:Edit",
        "An entry of `waits`": "diagnostics.findings:WaitEdge",
        "Statistics": "runtime.job:Statistics",
        "A case": "report.verdict:CaseVerdict",
        "An operator": "report.operator_verdict:OperatorVerdict",
        "An operator's coverage": "report.operator_verdict:Reach",
        "What can go": "diagnostics.needless:Needless",
        "A replay": "query.comparison:Comparison",
    }.items():
        yield from (f"## {title}", *fields(f"commsim.{record}"))


def python_api() -> Iterator[str]:
    """The Python interface"""
    yield from ("## commsim", *members("commsim"))
    yield from members("commsim.query.answers", ["Record"])
    yield from ("## commsim.native", about("commsim.native"), *members("commsim.native"))
    yield from ("### Arguments", details("commsim.frontends.cpp.parameters"))
    yield from ("### The cache", details("commsim.frontends.cpp.build_cache"))
    yield from ("## The pytest fixture", about("commsim.pytest_plugin:commsim_check"))


def operators() -> Iterator[str]:
    """CANN operators"""
    host = "commsim.frontends.cpp.host"
    yield from ("## What `check` drives", about("commsim.scenario.operators.families"))
    yield details("commsim.ranks.operator_driver.comparing")
    yield from ("## The shapes of `check`", details("commsim.scenario.operators.sweep"))
    rows = [(f"`{name}`", assignments(each)) for name, each in shape_changes(4).items()]
    yield table(["Shape", "What it changes, on 4 ranks"], rows)
    yield from ("## Coverage", details("commsim.frontends.cpp.coverage"))
    yield from (
        "## How an operator is built",
        details(f"{host}.discovery"),
        about(f"{host}.repository", f"{host}.kernel_recipe"),
    )
    yield from ("## HCCL", about(f"{host}.hccl_context", "commsim.frontends.cpp.hccl_tasks"))
    yield from ("## commsim.cann", *members("commsim.cann"))


def saved_run_format() -> Iterator[str]:
    """The format of a saved run"""
    saved = "commsim.log.saved"
    yield about(saved)
    yield from ("## While a run is being saved", about(f"{saved}.replacement"))
    for title, records in {
        "run.json": ("Manifest", "RunSettings", "Recipe"),
        "result.json": ("Conclusion", "InputFile", "Source"),
    }.items():
        yield f"## {title}"
        for record in records:
            yield from (f"### {record}", *fields(f"{saved}.schema:{record}"))
    yield from ("## Values", about(f"{saved}.values"), "## log.bin", about(f"{saved}.stream"))
    for record in ("Chunk", "Deliveries", "DeliveredStore", "Probed"):
        yield from (f"### {record}", *fields(f"commsim.log.records:{record}"))
    yield from ("### Records", about_variable("commsim.log.records", "RECORD"))
    layout: Mapping[str, Any] = np.dtype(RECORD).fields or {}
    yield table(
        ["Field", "Offset", "Type"], [(f"`{name}`", each[1], _array_type(each[0])) for name, each in layout.items()]
    )


def _array_type(dtype: np.dtype) -> str:
    return " x ".join(map(str, (*dtype.shape, dtype.base)))


def chips() -> Iterator[str]:
    """Chips"""
    yield "`--chip` takes these names. `A2`, `A3` and `950` stand for 910B2, 910_9391 and 950PR_9599."
    memories = ("ub", "l1", "l0a", "l0b", "l0c", "bt", "fb")
    rows = [
        (
            *(chip.name, chip.family, chip.cube_cores, chip.vector_cores, chip.gm // GIB),
            *(getattr(chip, memory) // KIB for memory in memories),
            chip.delivery_block,
        )
        for chip in CHIPS.values()
    ]
    sizes = [f"{memory.upper()}, KiB" for memory in memories]
    yield table(["Chip", "Family", "Cube cores", "Vector cores", "GM, GiB", *sizes, "Bytes that arrive whole"], rows)
    yield "An instruction that the chip lacks is `invalid`; see [what is supported](instructions.md#what-is-supported)."


def registers_and_simt() -> Iterator[str]:
    """The Ascend 950's registers and SIMT threads"""
    yield from ("## commsim.reg", about("commsim.reg"), example("registers"), *members("commsim.reg"))
    yield from ("## commsim.simt", about("commsim.simt"), example("simt_count"), *members("commsim.simt"))


def libraries() -> Iterator[str]:
    """Kernel libraries"""
    yield from ("## commsim.shmem", about("commsim.shmem", "commsim.shmem._tensors"), example("shmem_tensors"))
    yield about(*(f"commsim.shmem._{part}" for part in ("heap", "copies", "signals", "teams")))
    yield from (example("aclshmem"), *members("commsim.shmem"))
    yield from ("## commsim.tileop", about("commsim.tileop"), example("tile_flags"), *members("commsim.tileop"))
