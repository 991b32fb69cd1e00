"""What passes between the caller and the hub's process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..chips import Chip
from ..diagnostics.findings import Finding, Identity
from ..diagnostics.needless import Option, Savings
from ..log.saved.destination import Destination
from .prompts import BreakAt
from .settings import Settings

Stream = Literal["stdout", "stderr", "nowhere"]


@dataclass(frozen=True)
class Program:
    main: Callable[..., object]
    args: tuple[Any, ...] = ()
    summarize: Callable[[list[bytes]], Mapping[str, Any]] | None = None
    """Turns the ranks' pickled outputs into figures for the summary, if every rank returned."""


@dataclass(frozen=True)
class Setup:
    """What a scenario's program may know of the job before any rank exists."""

    ranks: int
    chip: Chip
    window_bytes: int
    folder: Path
    """That of the scenario file, to which paths in its parameters are relative."""


@dataclass(frozen=True)
class Job:
    load: Callable[[], Program]
    """Called once in the hub, before any rank exists. What it reads or builds, all ranks inherit."""
    runs: tuple[Settings, ...]
    wants_outputs: bool = True
    wants_progress: bool = False
    destination: Destination | None = None
    """Where its one run is saved, if it is."""
    review: Callable[[list[Finding]], list[Finding]] = list
    """What the caller does to findings. Other orders are tried until one of them is still an error."""
    break_at: BreakAt | None = None
    tries_fixes: bool = True
    told: frozenset[Identity] = frozenset()
    """The findings that the caller has from other jobs. Their fixes are not tried again."""
    ruled_out: frozenset[Option] | None = None
    """Unless it is None, the job looks for needless lines. These are the edits that other jobs have ruled out."""


@dataclass(frozen=True)
class Progress:
    run: int
    stage: str
    """`running`, `checking` or `replaying`."""
    round: int
    ranks_ended: int
    instructions: int


@dataclass(frozen=True)
class Statistics:
    """The size of a run. Like everything else about it, it does not depend on the machine's speed."""

    rounds: int = 0
    """In each, the ranks run for a while, and then stores become visible."""
    launches: int = 0
    """Of all ranks. It is 0 if nothing was checked."""
    instructions: int = 0
    records: int = 0
    """Those of the log."""
    probes: int = 0
    """The replays that asked which loads are waits."""
    orders: int = 0
    """The other orders that were tried."""


@dataclass(frozen=True)
class Outcome:
    """Of one run."""

    settings: Settings
    findings: list[Finding]
    outputs: list[bytes | None]
    """Pickled; None for a rank that did not return, or if they are not wanted."""
    statistics: Statistics
    summary: Mapping[str, Any] = field(default_factory=dict)
    shortfall: str = ""
    """Each `Shortfall`, joined, if fewer orders were tried than matter."""
    savings: Savings | None = None
