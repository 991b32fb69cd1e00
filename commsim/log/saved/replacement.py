"""Replacing the run in a folder, so that a kill at any moment leaves one whole run: the old or the new.

The folder itself is never moved, since it may be a mount point or somebody's working folder. All happens within it,
under the lock `.commsim-saving`:

1. The new run is written to `unfinished`. The old run is not touched.
2. One rename makes that `.commsim-finished`. From now on readers take the run from there.
3. The old files are removed, and the new ones are linked into their places. After a kill, this step is done again.
4. One rename makes it `.commsim-discarded`, which is then removed.

A file that the job has written into the folder is never deleted. If it has the name of a run's file, `kept-` is put
before that name. The next `--out` is refused until such files are moved away.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

from ...errors import InputError
from .claim import Claim
from .contents import is_run, remove_run, run_files, siblings, strangers, take_inventory, written_since
from .folder import explained
from .places import final_place, unfinished_run
from .schema import CLAIM, DISCARDED, FINISHED, KEPT, LOG, UNFINISHED

_MOST_NAMED = 3
_DYING_SECONDS = 10


class Replacement:
    """`begin`, write runs into `draft`, `commit` if all went well, and `end` in any case."""

    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        self._named = folder
        self._folder = Path(os.path.realpath(folder))
        self._tell = tell
        self._claim = Claim(self._folder)
        self._has_begun = False
        self.draft = self._folder / UNFINISHED
        self.is_committed = False

    def begin(self) -> None:
        """Refuses a folder unless it is new, or holds only earlier runs. Tidies up after one that was cut short."""
        with explained(self._named):
            self._take_folder()
            if self._claim.is_signed:
                self._finish_swap()
            self._refuse_strangers()
            if unfinished_run(self._folder):
                self._wait_for_last_hub()
                self._tell(f"removing {self._named / UNFINISHED}, the log of an earlier run that was cut short")
            self._discard(self.draft)
            self._claim.sign(take_inventory(self._folder))
            self._has_begun = True
            self.draft.mkdir()

    def commit(self) -> None:
        """If no run was written, the old one stays."""
        with explained(self._named):
            if is_run(self.draft):
                wanted = [self._folder / path.name for path in siblings(self.draft)]
                in_the_way = [path for path in wanted if os.path.lexists(path) and path not in siblings(self._folder)]
                for path in [*in_the_way, *self._written_by_others()]:
                    self._set_aside(path, path.parent)
                self.draft.rename(self._folder / FINISHED)
                self._finish_swap()

    def end(self, keeps_log: bool) -> None:
        """With `keeps_log`, a run that was cut short stays in `draft`."""
        try:
            with explained(self._named):
                if self._claim.is_held and self._has_begun:
                    self._tidy_up(keeps_log)
                elif self._claim.is_held and not self._claim.is_signed:
                    self._claim.remove()
        finally:
            self._claim.close()

    def _tidy_up(self, keeps_log: bool) -> None:
        if not self._folder.is_dir():  # somebody removed it meanwhile
            return
        self._finish_swap()
        if keeps_log and unfinished_run(self._folder):
            return
        self._discard(self.draft)
        if not (is_run(self._folder) and self._written_by_others()):  # or else the next command must know of them
            self._claim.remove()

    def _take_folder(self) -> None:
        if os.path.lexists(self._folder) and not self._folder.is_dir():
            raise InputError(f"cannot save the run in {self._named}: it is no folder; name a new or empty folder")
        if final_place(self._folder) != self._folder:
            raise InputError(f"cannot save the run in {self._named}: commsim keeps a draft there; name another folder")
        try:
            self._claim.take()
        except BlockingIOError:
            raise InputError(
                f"another job is saving its run in {self._named}; wait for it, or name another folder"
            ) from None

    def _refuse_strangers(self) -> None:
        found = {*strangers(self._folder), *self._written_by_others()} - {self._folder / CLAIM}
        if self._claim.is_signed and self.draft.is_dir() and not self.draft.is_symlink():
            found = found - {self.draft} | {*strangers(self.draft, is_draft=True)}
        if names := sorted(str(path.relative_to(self._folder)) for path in found):
            named = ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
            raise InputError(
                f"will not overwrite {self._named}: it holds something other than a saved run ({named}); "
                "move that away, or name a new or empty folder"
            )

    def _wait_for_last_hub(self) -> None:
        """The hub of a command that was killed ends a moment after it, and may write until then."""
        deadline = time.monotonic() + _DYING_SECONDS
        logs = [path for path in run_files(self.draft) if path.name == LOG]
        while any(map(_is_being_written, logs)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _written_by_others(self) -> list[Path]:
        inventory = self._claim.inventory
        return [] if inventory is None else written_since(inventory, self._folder)

    def _finish_swap(self) -> None:
        """Steps 3 and 4, from wherever they were cut short."""
        finished = self._folder / FINISHED
        if finished.is_dir():
            self.is_committed = self._has_begun
            self._claim.sign(None)
            remove_run(self._folder)
            for path in reversed(list(run_files(finished))):
                _link(path, self._folder / path.relative_to(finished))
            finished.rename(self._folder / DISCARDED)
        self._empty_discarded()

    def _discard(self, draft: Path) -> None:
        if draft.is_dir():
            draft.rename(self._folder / DISCARDED)
            self._empty_discarded()

    def _empty_discarded(self) -> None:
        discarded = self._folder / DISCARDED
        if discarded.is_dir() and not discarded.is_symlink():
            remove_run(discarded)
            for path in sorted(discarded.iterdir()):
                self._set_aside(path, self._folder)
            discarded.rmdir()

    def _set_aside(self, path: Path, folder: Path) -> None:
        names = (f"{KEPT}{number}-{path.name}" if number > 1 else KEPT + path.name for number in count(1))
        place = next(folder / name for name in names if not os.path.lexists(folder / name))
        path.rename(place)
        shown = self._named / place.relative_to(self._folder)
        self._tell(f"{path.name} is not commsim's, and was in the way of the saved run; it is now {shown}")


def _is_being_written(log: Path) -> bool:
    """A `LogWriter` locks its file."""
    try:
        with open(log, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _link(source: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, place)
    except OSError:  # not every file system has hard links
        with open(source, "rb") as original, open(place, "xb") as copy:
            shutil.copyfileobj(original, copy)
