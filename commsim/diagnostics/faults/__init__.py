"""The words of each `Fault`. The TOML files beside this one hold them, by the fault's code.

An entry has a `kind`, a `message`, and perhaps a `fix` and a `severity`. The texts are format strings over the fault's
facts, and `{instruction}`. An entry such as `[out-of-bounds.early]` takes what it lacks from `[out-of-bounds]`.
"""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import Fault
from ..findings import Finding, Kind, Severity, Site


@cache
def entries() -> dict[str, Any]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {code: entry for file in files for code, entry in tomllib.loads(file.read_text("utf-8")).items()}


def fault_finding(fault: Fault, instruction: str, rank: int, sites: Sequence[Site]) -> Finding:
    code, _, variant = fault.code.partition(".")
    entry = entries()[code] | (entries()[code][variant] if variant else {})
    facts = {"instruction": instruction, **fault.facts}
    facts.setdefault("operand", f"`{facts.get('name')}` of {facts['instruction']}")
    kind, message, fix = (entry.get(key, "").format_map(facts) for key in ("kind", "message", "fix"))
    severity = Severity(entry.get("severity", "error"))
    return Finding(Kind(kind), message, tuple(sites), severity, ranks=() if sites else (rank,), fix=fix)
