"""The line that a long run shows on a terminal, and takes away again."""

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from ..log.text import printable
from ..runtime.job import Progress
from ..runtime.settings import Settings

if TYPE_CHECKING:
    from rich import progress

_QUIET_SECONDS = 1.5


class ProgressLine:
    def __init__(self, case: str | None, runs: Sequence[Settings]) -> None:
        self.is_wanted = sys.stderr.isatty()
        self._case = case
        self._runs = runs
        self._started = time.monotonic()
        self._display: progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()

    def show(self, state: Progress) -> None:
        if not self.is_wanted or time.monotonic() < self._started + _QUIET_SECONDS:
            return
        display = self._display = self._display or self._start()
        ranks = self._runs[state.run].ranks
        parts = [
            *([] if self._case is None else [printable(self._case)]),
            *([f"schedule {state.run + 1}/{len(self._runs)}"] if len(self._runs) > 1 else []),
            f"round {state.round:,}",
            f"{state.instructions:,} instructions",
            f"{state.ranks_ended}/{ranks} ranks ended",
        ]
        display.update(display.task_ids[0], description=f"{state.stage}: {', '.join(parts)}")
        display.start()

    def _start(self) -> "progress.Progress":
        from rich import console, progress  # only now, so that short runs do not pay for it

        display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            transient=True,
            refresh_per_second=5,
            get_time=time.monotonic,
        )
        display.add_task("", total=None)
        display.tasks[0].start_time = self._started
        return display
