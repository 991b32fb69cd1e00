"""All that a command has to say about a job, and its JSON form. Nothing in it depends on the clock."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import msgspec

from ..diagnostics.findings import Finding, Severity

FORMAT = 1


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    BROKEN = "broken"
    """An operator that could not be built or run."""


class CaseVerdict(msgspec.Struct, frozen=True):
    """One row of a pypto case file, one operator, or one shape of its sweep."""

    name: str
    status: Status
    """`passed`, `failed`, `skipped`, or for an operator `broken`."""
    detail: str
    """What the row was compared with, or why it failed or did not run."""


class Verdict(msgspec.Struct, frozen=True):
    """What `--json` prints.

    Beside these fields it has `format`, which is 1, and `ok`. That is false if a finding is an error, if no case could
    run, or if an operator is `broken`. `commsim replay` adds `replay`, the comparison with the saved run.

    It holds no wall-clock time, so the same command gives the same bytes. Later releases may add fields within a
    format.
    """

    findings: Sequence[Finding]
    """Errors first, and causes before their effects."""
    schedules: Sequence[tuple[str, int]]
    """Those that were run. In JSON, each is an object with `schedule` and `seed`."""
    summary: Mapping[str, Any] = {}
    """The program's own figures. For a job file, a line on what each of the first 8 ranks returned."""
    target: str = ""
    """What ran, as the command line named it."""
    ranks: int | None = None
    """None for a case file, whose rows each have their own."""
    chip: str = ""
    statistics: Mapping[str, int] = {}
    """Summed over the runs."""
    cases: Sequence[CaseVerdict] = ()
    """The rows of a case file, or the operators of `check`."""
    saved: Sequence[str] = ()
    """The folders in which runs were saved."""
    cut_short: str = ""
    """Why fewer orders were tried than matter: `budget`, `flags`, `earlier values`, `no replay` or `named schedule`.
    Several are joined by `, `. Otherwise it is empty."""

    @property
    def has_run(self) -> bool:
        """Not so a case file whose rows were all skipped."""
        return not self.cases or any(case.status in (Status.PASSED, Status.FAILED) for case in self.cases)

    @property
    def launched_nothing(self) -> bool:
        return self.statistics.get("launches") == 0

    @property
    def has_error(self) -> bool:
        return any(finding.severity is Severity.ERROR for finding in self.findings)

    @property
    def ok(self) -> bool:
        return self.has_run and not self.has_error and all(case.status is not Status.BROKEN for case in self.cases)

    def document(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = msgspec.structs.asdict(self)
        fields["schedules"] = [{"schedule": name, "seed": seed} for name, seed in self.schedules]
        return {"format": FORMAT, "ok": self.ok, **msgspec.to_builtins(fields)}
