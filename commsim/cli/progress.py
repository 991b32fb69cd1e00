"""The line that a long run shows on a terminal, and takes away again."""

import os
import time
from collections.abc import Sequence
from typing import Self

import click

from ..diagnostics.text import printable
from ..runtime.job import Progress
from ..runtime.settings import Settings

_QUIET_SECONDS = 1.5
_ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    def __init__(self, case: str | None, runs: Sequence[Settings]) -> None:
        self.is_wanted = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._case = case
        self._runs = runs
        self._started = time.monotonic()
        self._is_shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            click.echo(_ERASE_LINE, nl=False, err=True)

    def show(self, state: Progress) -> None:
        seconds = time.monotonic() - self._started
        if not self.is_wanted or seconds < _QUIET_SECONDS:
            return
        parts = [
            *([] if self._case is None else [printable(self._case)]),
            *([f"schedule {state.run + 1}/{len(self._runs)}"] if len(self._runs) > 1 else []),
            f"round {state.round:,}",
            f"{state.instructions:,} instructions",
            f"{state.ranks_ended}/{self._runs[state.run].ranks} ranks ended",
        ]
        line = f"{seconds:.0f} s, {state.stage}: {', '.join(parts)} "
        width = os.get_terminal_size(2).columns or 80  # a line that wraps could not be erased
        self._is_shown = True
        click.echo(_ERASE_LINE + line[: width - 1], nl=False, err=True)
