"""The cache of builds. Whoever comes first compiles, and the other ranks wait for that."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ...errors import InputError
from .build_recipe import Recipe, contents, digest_of
from .lines import Place, call_lines
from .parameters import Signature

_KEPT_BUILDS = 256


class Build(msgspec.Struct, eq=False):
    library: str
    signatures: list[Signature]
    sources: dict[str, str]
    """The digest of each of the user's files that went into it."""
    lines: dict[int, tuple[Place, ...]]
    has_hidden_state: bool

    @property
    def is_current(self) -> bool:
        return os.path.isfile(self.library) and _digests(self.sources) == self.sources


def load_or_build(recipe: Recipe) -> Build:
    asked, folder = time.time(), _cache_root() / recipe.digest()
    try:
        with _locked(folder):
            build = _stored(folder)
            if build is None:
                build = _build_once(recipe, folder, asked)
                _prune(folder.parent)
            return build
    except OSError as error:
        raise InputError(f"cannot keep a build in {folder}: {error.strerror}; set COMMSIM_CACHE to a folder") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:  # opening it also marks the build as recently used
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _stored(folder: Path) -> Build | None:
    with suppress(OSError, ValueError):
        build = msgspec.convert(json.loads((folder / "build.json").read_bytes()), Build, str_keys=True)
        if build.is_current and Path(build.library) == _library_path(folder, contents(build.library)):
            return build
    return None


def _build_once(recipe: Recipe, folder: Path, asked: float) -> Build:
    """A failure is kept only for those who were already waiting, since its cause may be gone by the next run."""
    failure = folder / "failure"
    if failure.exists() and failure.stat().st_mtime >= asked:
        raise InputError(os.fsdecode(failure.read_bytes()))
    try:
        return _build(recipe, folder)
    except InputError as error:
        failure.write_bytes(os.fsencode(str(error)))
        raise


def _build(recipe: Recipe, folder: Path) -> Build:
    from .compiler import compile_recipe  # reading debug information takes a library that is slow to import

    with tempfile.TemporaryDirectory(dir=folder) as work:
        compiled = compile_recipe(recipe, Path(work))
        library = str(compiled.library.replace(_library_path(folder, compiled.library.read_bytes())))
    lines = call_lines(library, compiled.sources)
    build = Build(library, compiled.signatures, _digests(compiled.sources), lines, compiled.has_hidden_state)
    (folder / "build.json").write_text(json.dumps(msgspec.to_builtins(build)))
    return build


def _library_path(folder: Path, image: bytes) -> Path:
    """Named by its content, because a process loads one path only once."""
    return folder / f"{hashlib.sha256(image).hexdigest()[:16]}.so"


def _digests(paths: Iterable[str]) -> dict[str, str]:
    return {path: digest_of(contents(path)) for path in paths}


def _prune(root: Path) -> None:
    with suppress(OSError):  # another process may be doing the same
        for lock in sorted(root.glob("?" * 32 + "/lock"), key=os.path.getmtime)[:-_KEPT_BUILDS]:
            shutil.rmtree(lock.parent)


def _cache_root() -> Path:
    if chosen := os.environ.get("COMMSIM_CACHE"):
        return Path(chosen).absolute() / "native"
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute() / "commsim" / "native"
    if os.access(next(each for each in (usual, *usual.parents) if os.path.exists(each)), os.W_OK):
        return usual
    spare = Path(tempfile.gettempdir(), f"commsim-{os.getuid()}")  # containers often have no home to write to
    spare.mkdir(0o700, exist_ok=True)
    return spare if spare.lstat().st_uid == os.getuid() else usual
