"""The `commsim_check` fixture. pytest loads this module in every session, so the engine is imported only on use."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .diagnostics.findings import Finding
    from .runtime.injections import Spelling
    from .runtime.result import Result

__all__ = ["Check", "commsim_check"]

_ACCEPTED, _WARNING, _UNUSED = "commsim accepted finding", "commsim warning", "commsim unused acceptance"
_NUMBERS = {
    "schedules": (4, "how many schedules commsim_check tries: early, late, and then random ones"),
    "seed": (0, "the seed of commsim_check's schedules"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("commsim")
    for name, (default, meaning) in _NUMBERS.items():
        group.addoption(f"--commsim-{name}", type=int, metavar="N", help=f"{meaning} (default: {default})")
        parser.addini(f"commsim_{name}", meaning, default=str(default))
    meaning = "a known finding that fails no test, as KIND:FILE:LINE:REASON"
    group.addoption("--commsim-accept", action="append", default=[], metavar="FINDING", help=meaning)
    parser.addini("commsim_accept", meaning, type="linelist")


@pytest.fixture(scope="session")
def _commsim_warm_start() -> Iterator[None]:
    from .runtime.hub_process import warm_start

    with warm_start():
        yield


@pytest.fixture
def commsim_check(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, _commsim_warm_start: None
) -> Check:
    """`commsim_check(main, ranks)` runs a job under several schedules, and fails the test if it finds an error.

    It takes the arguments of `commsim.explore` and `accept=`, and returns the `Result`. The run that had the first
    error is saved in pytest's temporary folder.

    `--commsim-schedules N` and `--commsim-seed N` win over the arguments, and those over the keys `commsim_schedules`
    (4) and `commsim_seed` (0) of pytest's configuration. In `[tool.pytest]`, put the numbers in quotes.
    `--commsim-accept`, `accept=` and `commsim_accept` add up. pytest's summary lists accepted findings, warnings, and
    each `accept=` that matched nothing.
    """
    return Check(request, tmp_path_factory)


class Check:
    """What the `commsim_check` fixture gives."""

    def __init__(self, request: pytest.FixtureRequest, folders: pytest.TempPathFactory) -> None:
        self._request = request
        self._folders = folders

    def __call__(
        self,
        main: Callable[..., object],
        ranks: int = 2,
        *,
        args: Iterable[Any] = (),
        schedules: int | None = None,
        seed: int | None = None,
        accept: str | Iterable[str] = (),
        faults: Iterable[Spelling] = (),
        **options: Any,
    ) -> Result:
        """Takes the options of `commsim.explore`. `schedules` and `seed` yield to pytest's command line."""
        __tracebackhide__ = True
        from .runtime.api import explore
        from .scenario import acceptance

        config, own = self._request.config, [accept] if isinstance(accept, str) else [*accept]
        texts = (*own, *config.getoption("commsim_accept"), *config.getini("commsim_accept"))
        known = [*map(acceptance.Acceptance.parse, texts)]
        options |= {"ranks": ranks, "args": tuple(args), "faults": tuple(faults)}
        result = explore(
            main, schedules=self._number("schedules", schedules), seed=self._number("seed", seed), **options
        )
        result = dataclasses.replace(result, findings=acceptance.accept(result.findings, known))
        notes = self._request.node.user_properties  # which also reach the summary from a worker of xdist
        notes += [(_UNUSED, remark) for remark in acceptance.unused(known[: len(own)], result.findings)]
        for finding in result.findings:
            if finding.severity == "warning":
                topic = _ACCEPTED if finding.accepted else _WARNING
                notes.append((topic, f"{finding.kind}: {finding.accepted or finding.message}"))
        if not result.ok:
            pytest.fail(f"{result}\n{self._save(main, result.findings[0], texts, options)}", pytrace=False)
        return result

    def _number(self, name: str, given: int | None) -> int:
        config = self._request.config
        choices = (config.getoption(f"commsim_{name}"), given, config.getini(f"commsim_{name}"))
        chosen = next(choice for choice in choices if choice is not None)
        try:
            return int(chosen)
        except ValueError:
            raise pytest.UsageError(f"commsim_{name} must be a whole number, not {chosen!r}") from None

    def _save(
        self, main: Callable[..., object], first: Finding, accept: tuple[str, ...], options: dict[str, Any]
    ) -> str:
        """Runs are deterministic, so only the one that failed is saved, by making it again."""
        from .scenario.function import save_call

        folder = self._folders.mktemp("commsim-run")
        obstacle, place = save_call(folder, main, first, accept, options).obstacle, shlex.quote(str(folder))
        replay = f"to replay it, run this test again, since {obstacle}" if obstacle else f"commsim replay {place}"
        return f"saved: {place}\n  {replay}\n  commsim log {place}\n  commsim report {place}"


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = [*terminalreporter.stats.get("passed", []), *terminalreporter.stats.get("failed", [])]
    for topic in (_ACCEPTED, _WARNING, _UNUSED):
        lines = [
            f"{report.nodeid} - {text}"
            for report in reports
            for name, text in getattr(report, "user_properties", ())
            if name == topic
        ]
        if lines:
            noun = topic.removeprefix("commsim ") + "s" * (len(lines) > 1)
            terminalreporter.section(f"commsim: {len(lines)} {noun}", yellow=True)
            terminalreporter.line("\n".join(lines))
