"""The file by which one command at a time saves into a folder.

It is locked while its command lives. It stays for as long as anything of that command's work is left, and so tells
the next command that the drafts beside it are commsim's, and what the folder held before the job started.
"""

import fcntl
import os
from contextlib import suppress
from io import FileIO
from pathlib import Path
from weakref import WeakSet

import msgspec

from .contents import Inventory
from .schema import CLAIM

_HEADING = b"commsim is saving a run here, or was cut short; the next --out to this folder tidies up\n"

_open_files: WeakSet[FileIO] = WeakSet()


def _close_in_child() -> None:
    """A forked child, such as an executor's worker, would keep the lock after its parent's death."""
    for file in _open_files:
        file.close()


os.register_at_fork(after_in_child=_close_in_child)


class Claim:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / CLAIM
        self._file: FileIO | None = None
        self._made: list[Path] = []
        self.is_held = False

    def take(self) -> None:
        """Makes the folder if it is new. Raises `BlockingIOError` if another command holds it."""
        while not self.is_held:
            self._made += [path for path in (self._folder, *self._folder.parents) if not path.exists()]
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(
                self._path, "a+", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW, 0o666)
            )
            _open_files.add(self._file)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(FileNotFoundError):  # the last holder may have removed the file before it let go
                self.is_held = os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
            if not self.is_held:
                self._file.close()

    @property
    def is_signed(self) -> bool:
        """Whether some command, this or an earlier one, has accepted the folder and begun its work."""
        return self._read().startswith(_HEADING)

    @property
    def inventory(self) -> Inventory | None:
        try:
            return msgspec.json.decode(self._read().removeprefix(_HEADING), type=dict[str, str])
        except ValueError:
            return None

    def sign(self, inventory: Inventory | None) -> None:
        assert self._file is not None
        kept = len(_HEADING) if self.is_signed else 0
        self._file.truncate(kept)
        rest = _HEADING[kept:] + (b"" if inventory is None else msgspec.json.encode(inventory))
        while rest:
            rest = rest[self._file.write(rest) :]

    def remove(self) -> None:
        """With the folders that were made for it, if they are empty."""
        self.is_held = False
        self._path.unlink(missing_ok=True)
        self.close()  # NFS keeps a name for a file that is still open
        with suppress(OSError):
            for path in self._made:
                path.rmdir()

    def close(self) -> None:
        self.is_held = False
        if self._file is not None:
            self._file.close()

    def _read(self) -> bytes:
        assert self._file is not None
        self._file.seek(0)
        return self._file.readall()
