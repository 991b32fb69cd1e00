"""Findings that their author knows of and accepts. They stay in the report, as warnings."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from ..diagnostics.findings import Finding, Kind, Severity, merge
from ..errors import InputError, suggest

_FORM = re.compile(r"\s*(?P<kind>[^:]+):(?:(?!\d+:)(?P<file>[^:]+):)?(?P<line>\d{1,9}):\s*(?P<reason>\S.*)", re.DOTALL)


@dataclass(frozen=True)
class Acceptance:
    kind: Kind
    file: str
    """The end of a path; empty for any file."""
    line: int
    reason: str

    @classmethod
    def parse(cls, text: str) -> "Acceptance":
        match = _FORM.fullmatch(text)
        if match is None:
            raise InputError(
                f"cannot accept `{text}`: write KIND:FILE:LINE:REASON, such as 'race:job.py:14:both write the same row'"
            )
        return cls(find_kind(match["kind"]), match["file"] or "", int(match["line"]), match["reason"])

    def covers(self, finding: Finding) -> bool:
        """Only a site's own line counts. A caller's would cover everything that happens below it."""
        tail = PurePath(os.path.abspath(self.file) if self.file.startswith("../") else self.file).parts
        return finding.kind is self.kind and any(
            site.line == self.line and (not tail or PurePath(site.file).parts[-len(tail) :] == tail)
            for site in finding.sites
        )

    def __str__(self) -> str:
        return f"{self.kind} at {self.file or 'line'}:{self.line}"


def find_kind(word: str) -> Kind:
    try:
        return Kind(word.strip().lower().replace("_", "-"))
    except ValueError:
        raise InputError(f"there is no kind of finding called `{word}`; {suggest(word, Kind)}") from None


def accept(findings: Iterable[Finding], acceptances: Sequence[Acceptance]) -> list[Finding]:
    def judge(finding: Finding) -> Finding:
        reason = next((each.reason for each in acceptances if each.covers(finding)), None)
        return finding if reason is None else replace(finding, severity=Severity.WARNING, accepted=reason)

    return merge(map(judge, findings))


def unused(acceptances: Iterable[Acceptance], findings: Sequence[Finding]) -> list[str]:
    """A remark on each acceptance that has outlived its finding, or whose line has moved."""
    return [f"there is no {each} to accept" for each in acceptances if not any(map(each.covers, findings))]
