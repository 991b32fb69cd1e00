"""The line that a long run shows on a terminal, and takes away again."""

import os
import time
from collections.abc import Sequence
from threading import Lock
from typing import TYPE_CHECKING, NoReturn, Self

from ..diagnostics.text import printable
from ..runtime.job import Progress
from ..runtime.settings import Settings

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_SECONDS = 1.5


class StatusLine:
    def __init__(self) -> None:
        self.is_wanted = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._line: tqdm[NoReturn] | None = None
        self._lock = Lock()  # operators are compiled on several threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._line is not None:
            self._line.close()

    def say(self, text: str) -> None:
        if not self.is_wanted:
            return
        with self._lock:
            if self._line is None:
                from tqdm import tqdm  # which a short run does not need

                columns, rows = os.get_terminal_size(2)  # which are 0 if nobody has set them
                self._line = tqdm(bar_format="{desc}", leave=False, ncols=(columns or 80) - 1, nrows=rows or 24)
            self._line.set_description_str(f"{printable(text)} ")


class ProgressLine(StatusLine):
    def __init__(self, case: str | None, runs: Sequence[Settings]) -> None:
        super().__init__()
        self._case = case
        self._runs = runs
        self._started = time.monotonic()
        if case is not None:  # one of many runs, which are long together
            self.say(case)

    def show(self, state: Progress) -> None:
        seconds = time.monotonic() - self._started
        if not self.is_wanted or seconds < _QUIET_SECONDS:
            return
        parts = [
            *([] if self._case is None else [self._case]),
            *([f"schedule {state.run + 1}/{len(self._runs)}"] if len(self._runs) > 1 else []),
            f"round {state.round:,}",
            f"{state.instructions:,} instructions",
            f"{state.ranks_ended}/{self._runs[state.run].ranks} ranks ended",
        ]
        self.say(f"{seconds:.0f} s, {state.stage}: {', '.join(parts)}")
