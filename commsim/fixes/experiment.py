"""Running the device's work again from edited sources. Their lines keep their numbers, so findings can be compared."""

from collections.abc import Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from msgspec.structs import replace

from ..diagnostics.findings import Edit
from ..errors import InputError, Refused, ShortageError
from ..waits.changes import Change, EditedFile, Replay, Run
from ..waits.search import Search
from .rewriting import edited_files


class NoReplay(Exception):
    """The run could not be made, which says nothing about the edits."""


def with_edits(replay: Replay, order: str, edits: Iterable[Edit], waits: Iterable[Hashable] = ()) -> Search | None:
    """None if the edited sources do not compile. `waits` are the call stacks that need no question any more."""
    edited = _Edited(replay, edited_files(edits))
    try:
        run = edited(Change(order))
    except (Refused, ShortageError):
        raise NoReplay from None
    except InputError:
        return None
    if run is None:
        raise NoReplay
    return Search(edited, run, waits)


@dataclass
class _Edited:
    """A `Replay` whose kernels all run from those files."""

    replay: Replay
    files: tuple[EditedFile, ...]

    def __call__(self, change: Change) -> Run | None:
        return self.replay(replace(change, edited=self.files))

    def expecting(self, changes: Iterable[Change]) -> AbstractContextManager[object]:
        return self.replay.expecting(replace(each, edited=self.files) for each in changes)
