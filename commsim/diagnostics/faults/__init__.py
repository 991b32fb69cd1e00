"""The words of each `Fault`. The TOML files beside this one hold them, by the fault's code.

An entry has a `kind`, a `message`, and perhaps a `fix` and a `severity`. The texts are format strings over the fault's
facts, and `{instruction}`. An entry such as `[out-of-bounds.early]` takes what it lacks from `[out-of-bounds]`.
"""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import Fault
from ..findings import Finding, Kind, Severity, Site


@cache
def _text() -> str:
    return "\n".join(file.read_text("utf-8") for file in sorted(Path(__file__).parent.glob("*.toml")))


@cache
def entries(code: str = "") -> dict[str, Any]:
    """Those whose codes start so. Each rank words its own faults, and to parse them all would take it 10 ms."""
    return tomllib.loads("".join(re.findall(rf"\n\[{re.escape(code)}.*(?:\n(?!\[).*)*", f"\n{_text()}")))


def fault_finding(fault: Fault, instruction: str, rank: int, sites: Sequence[Site]) -> Finding:
    code, _, variant = fault.code.partition(".")
    entry = entries(code)[code] | (entries(code)[code][variant] if variant else {})
    facts = {"instruction": instruction, **fault.facts}
    facts.setdefault("operand", f"`{facts.get('name')}` of {facts['instruction']}")
    kind, message, fix = (entry.get(key, "").format_map(facts) for key in ("kind", "message", "fix"))
    severity = Severity(entry.get("severity", "error"))
    return Finding(Kind(kind), message, tuple(sites), severity, ranks=() if sites else (rank,), fix=fix)
