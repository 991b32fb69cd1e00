"""The cache of builds. Whoever comes first compiles, and the other ranks wait for that.

A build is known by the contents of the source and its headers, the options and the compiler. It is made again if a
new file hides a header. The cache is in `$COMMSIM_CACHE`, or else in `$XDG_CACHE_HOME/commsim` or `~/.cache/commsim`.
It keeps the 256 builds that were used last, and can be deleted at any time.
"""

import fcntl
import hashlib
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ...errors import InputError
from .build_recipe import contents, digest_of
from .lookups import Lookups, stamp_of
from .tools import Killed

_KEPT_BUILDS = 256
_FACTS = "build.pickle"


class Product(msgspec.Struct, eq=False):
    """A file that the compiler has made."""

    path: str
    sources: dict[str, str]
    """The digest of each of the user's files that went into it."""
    lookups: Lookups


P = TypeVar("P", bound=Product)


def cached(digest: str, kind: type[P], make: Callable[[Path], P]) -> P:
    """`make` is given an empty folder to work in, and must `keep` its file."""
    asked, folder = time.time(), cache_root() / digest
    try:
        with _locked(folder, fcntl.LOCK_SH):
            if (product := _stored(folder, kind)) is not None:
                return product
        with _locked(folder, fcntl.LOCK_EX):
            product = _stored(folder, kind)
            if product is None:
                product = _make_once(make, folder, asked)
                _prune(folder.parent)
            return product
    except OSError as error:
        raise InputError(f"cannot keep a build in {folder}: {error.strerror}; set COMMSIM_CACHE to a folder") from None


def keep(file: Path) -> str:
    """Move a file out of the folder in which it was made, and into the cache."""
    return str(file.replace(_named_by_content(file.parent.parent, file.read_bytes(), file.suffix)))


def forget(product: Product) -> None:
    """The next run makes it again. Those who have it can still use it."""
    Path(product.path).with_name(_FACTS).unlink(missing_ok=True)


def has_built_since(moment: float) -> bool:
    with suppress(OSError):  # another process may be pruning
        return any(each.stat().st_mtime >= moment for each in cache_root().glob(f"*/{_FACTS}"))
    return False


def digests(paths: Iterable[str]) -> dict[str, str]:
    return {path: digest_of(contents(path)) for path in paths}


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w+") as lock:  # opening it also marks the build as recently used
        fcntl.flock(lock, mode)
        yield


def _stored(folder: Path, kind: type[P]) -> P | None:
    with suppress(Exception):  # a damaged pickle may raise anything
        product, stamp = pickle.loads((folder / _FACTS).read_bytes())
        path = Path(product.path)
        is_untouched = path.parent == folder and stamp_of(product.path) == stamp
        is_intact = is_untouched or path == _named_by_content(folder, path.read_bytes(), path.suffix)
        if isinstance(product, kind) and is_intact and _is_current(product):
            return product
    return None


def _is_current(product: Product) -> bool:
    return digests(product.sources) == product.sources and product.lookups.are_current()


def _make_once(make: Callable[[Path], P], folder: Path, asked: float) -> P:
    """A failure is kept only for those who were already waiting, since its cause may be gone by the next run."""
    failure = folder / "failure"
    if failure.exists() and failure.stat().st_mtime >= asked:
        raise InputError(os.fsdecode(failure.read_bytes()))
    began = time.time()
    try:
        with tempfile.TemporaryDirectory(dir=folder) as work:
            product = make(Path(work))
    except InputError as error:
        if not isinstance(error, Killed):  # or else the next in line builds it
            (draft := folder / "draft").write_bytes(os.fsencode(str(error)))
            draft.replace(failure)
        raise
    files = {*product.sources, *product.lookups.found, *product.lookups.libraries}
    if not any(_has_changed(each, began) for each in files if folder.resolve() not in Path(each).parents):
        (folder / _FACTS).write_bytes(pickle.dumps((product, stamp_of(product.path))))
    return product


def _has_changed(source: str, since: float) -> bool:
    """If it was saved during a build, nobody knows which text the compiler has read."""
    with suppress(OSError):
        return since <= os.stat(source).st_ctime <= time.time()
    return True


def _named_by_content(folder: Path, image: bytes, suffix: str) -> Path:
    """A process loads one path only once."""
    return folder / f"{hashlib.sha256(image).hexdigest()[:16]}{suffix}"


def _prune(root: Path) -> None:
    with suppress(OSError):  # another process may be doing the same
        for lock in sorted(root.glob("?" * 32 + "/lock"), key=os.path.getmtime)[:-_KEPT_BUILDS]:
            shutil.rmtree(lock.parent)


def cache_root() -> Path:
    if chosen := os.environ.get("COMMSIM_CACHE"):
        return Path(chosen).absolute() / "native"
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute() / "commsim" / "native"
    if os.access(next(each for each in (usual, *usual.parents) if os.path.exists(each)), os.W_OK):
        return usual
    spare = Path(tempfile.gettempdir(), f"commsim-{os.getuid()}")  # containers often have no home to write to
    spare.mkdir(0o700, exist_ok=True)
    return spare if spare.lstat().st_uid == os.getuid() else usual
