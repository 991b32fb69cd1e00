"""The pages on scenarios, and on the programs that ship with commsim."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from commsim.scenario.file import description, shipped_scenarios

from .docstrings import about, assignments, details, example, fields, members, table

_ROUTING = "commsim.ranks.moe.routing"
_STEPS = ("dealing", "files", "storage", "json_files", "startup")  # of reading a file, and no formats


def _content(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))


def _module(program: str) -> str:
    return "commsim.ranks." + program.replace("/", ".").replace("-", "_")


def scenario_files() -> Iterator[str]:
    """Scenario files"""
    yield from fields("commsim.scenario.file:Scenario", with_defaults=True)
    yield from ("## Overriding parameters", "`--set` takes:", details("commsim.scenario.file:Scenario.overridden"))
    yield from ("## Your own program", details("commsim.scenario.program"), *fields("commsim:Setup"))
    yield "## pypto's test cases"
    yield about(*(f"commsim.scenario.pypto{part}" for part in ("", ".moe", ".golden", ".compare")))


def shipped_programs() -> Iterator[str]:
    """Shipped programs"""
    yield "`commsim run NAME` runs a scenario, and `--set KEY=VALUE` changes a field."
    scenarios: dict[str, list[tuple[object, ...]]] = {}
    for name, path in shipped_scenarios().items():
        if not name.startswith("bugs/"):
            content = _content(path)
            row = (f"`{name}`", description(path), content.get("ranks", ""), assignments(content.get("params", {})))
            scenarios.setdefault(content["program"], []).append(row)
    more = {
        "moe": _moe(),
        "erf": members(_module("erf"), ["upstream_tiling"]),
        "hash_table": iter([example("hash_table")]),
    }
    for program in sorted(scenarios, key=lambda each: each != "moe"):
        yield from (f"## {program}", about(_module(program)))
        yield table(["Scenario", "What it runs", "Ranks", "Its values"], scenarios[program])
        yield from fields(f"{_module(program)}:Params", with_defaults=True)
        yield from more.get(program.replace("-", "_"), ())


def _moe() -> Iterator[str]:
    moe = _module("moe")
    for protocol, module in {"fused": "fused", "shmem": "symmetric", "v2": "v2"}.items():
        yield from (f"### Protocol `{protocol}`", about(f"{moe}.{module}"))
    yield from ("### The summary", about(f"{moe}.summary:summarize"))
    yield from ("### Calling `v2` from a job", example("moe_operators"))
    yield from members(
        f"{moe}.operators", ["npu_moe_distribute_dispatch_v2", "npu_moe_distribute_combine_v2", "Dispatched"]
    )


def routing() -> Iterator[str]:
    """Routing"""
    yield from (about(_ROUTING), "## Generators", about(f"{_ROUTING}.generators"))
    for name, generator in resolve_name(f"{_ROUTING}.generators:GENERATORS").items():
        yield from (f"### {name}", *fields(f"{generator.__module__}:{generator.__name__}", with_defaults=True))
    for title, modules in {
        "Files": ("dealing", "files", "storage"),
        "Arrays": ("arrays", "zero_layers"),
        "Responses of a server": ("json_files", "responses", "flat_ids"),
        "Logs": ("logs", "startup"),
        "Tables": ("table",),
        "SGLang's recorder": ("sglang",),
        "Measured counts": ("counts", "count_table"),
    }.items():
        yield f"## {title}"
        yield from ((details if module in _STEPS else about)(f"{_ROUTING}.{module}") for module in modules)
    yield from ("## What was used", *fields(f"{_ROUTING}.usage:Usage"))


def gallery() -> Iterator[str]:
    """The gallery"""
    yield about(_module("bugs"))
    for name, path in shipped_scenarios().items():
        if name.startswith("bugs/"):
            yield from (f"## {name}", about(_module(_content(path)["program"])))
