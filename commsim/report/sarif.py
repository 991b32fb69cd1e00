"""Findings as SARIF 2.1.0, which code hosts show on the lines of a pull request."""

from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..diagnostics.findings import Finding, Frame, Site, trial_text
from .operator_verdict import OperatorVerdict
from .verdict import Status, Verdict

_ROOT = "SRCROOT"


def sarif(verdict: Verdict, folder: Path) -> dict[str, Any]:
    """Paths are relative to the git checkout that holds `folder`, or else to that folder."""
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    places = _Places(folder, root, Frame(verdict.target, 1) if (folder / verdict.target).is_file() else None)
    operators = [each for each in verdict.cases if isinstance(each, OperatorVerdict)]
    kernels = {number: Frame(each.kernel, 1) for each in operators for number in each.findings}
    is_whole = verdict.has_run and all(each.status is not Status.BROKEN for each in verdict.cases)
    rules = [{"id": kind, "name": kind} for kind in sorted({str(each.kind) for each in verdict.findings})]
    run = {
        "tool": {"driver": {"name": "commsim", "version": version("commsim"), "rules": rules}},
        "invocations": [{"executionSuccessful": is_whole}],
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "results": [_result(each, places, kernels.get(number)) for number, each in enumerate(verdict.findings)],
    }
    return {"version": "2.1.0", "runs": [run]}


class _Places:
    def __init__(self, folder: Path, root: Path, job: Frame | None) -> None:
        self._folder, self._root, self.job = folder, root.resolve(), job

    def is_inside(self, frame: Site | Frame) -> bool:
        path = (self._folder / frame.file).resolve()
        return path.is_relative_to(self._root) and "site-packages" not in path.parts

    def location(self, frame: Site | Frame, text: str = "") -> dict[str, Any]:
        path = (self._folder / frame.file).resolve()
        artifact = {"uri": path.as_uri()}
        if path.is_relative_to(self._root):
            artifact = {"uri": quote(bytes(path.relative_to(self._root))), "uriBaseId": _ROOT}
        place = {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": frame.line}}}
        return {**place, "message": _message(text)} if text else place


def _result(finding: Finding, places: _Places, kernel: Frame | None) -> dict[str, Any]:
    """A host shows only a line of the checkout, so a caller there, or the operator's kernel, comes before any other."""
    sites = [site for site in finding.sites if site.line]
    frames = [each for site in sites for each in (Frame(site.file, site.line), *site.callers) if each.line]
    frames += [kernel] if kernel else []
    shown = next(filter(places.is_inside, frames), frames[0] if frames else places.job)
    fix = f"{finding.fix}\n{trial_text(finding)}".strip()
    parts = {"": finding.message, "why: ": finding.why, "fix: ": fix, "again: ": finding.again}
    result = {
        "ruleId": str(finding.kind),
        "level": str(finding.severity),
        "message": _message("\n".join(label + text for label, text in parts.items() if text)),
        "occurrenceCount": finding.count,
        "locations": [] if shown is None else [places.location(shown)],
        "relatedLocations": [
            {"id": number, **places.location(site, f"{site.role} {site.subject} by {site.actor}".strip())}
            for number, site in enumerate(sites)
        ],
    }
    if finding.accepted:
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": finding.accepted}]
    return result


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` as a link, and braces as placeholders."""
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}
