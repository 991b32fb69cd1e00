"""Running the device's work again from edited sources. Their lines keep their numbers, so findings can be compared."""

from collections.abc import Hashable, Iterable
from functools import partial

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
    edited = partial(_replay_edited, replay, edited_files(edits))
    try:
        run = edited(Change(order))
    except (Refused, ShortageError):
        raise NoReplay from None
    except InputError:
        return None
    if run is None:
        raise NoReplay
    return Search(edited, run, waits)


def _replay_edited(replay: Replay, files: tuple[EditedFile, ...], change: Change) -> Run | None:
    return replay(replace(change, edited=files))
