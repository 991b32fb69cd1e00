"""Which files a name stands for, and which reader takes them.

A `*` in the name stands for any text, and the files that match must be of one kind. Counts are summed. Tokens are
joined in the order of the names, layer by layer.

Only `.bin` and `.pt` files are tied to ranks by their names. For `.bin`, write `ids_rank_{rank}.bin`, or name
`..._rank_0.bin` with the others beside it, or name the folder of a pypto golden.
"""

import glob
import os
import re
from collections.abc import Callable
from pathlib import Path

import commsim

from . import arrays, json_files, sglang, table
from .counts import Counts, summed
from .options import Replay
from .records import Recording, Shape, concatenated

_READERS: dict[str, Callable[[Path, Shape, Replay], Recording | Counts]] = {
    ".npy": arrays.read_npy,
    ".b64": arrays.read_base64,
    ".json": json_files.read_json,
    ".jsonl": json_files.read_json,
    ".ndjson": json_files.read_json,
    ".csv": table.read_table,
    ".tsv": table.read_table,
    ".txt": table.read_table,
}
_ENDINGS = (*_READERS, ".bin", ".pt")


def is_file_name(name: str, path: Path) -> bool:
    return bool(name) and (any(mark in name for mark in "./*") or os.path.exists(path))


def read(path: Path, shape: Shape, options: Replay) -> Recording | Counts:
    try:
        if path.is_dir():  # one of pypto's goldens
            folder = path / "dispatch" if (path / "dispatch").is_dir() else path
            path = folder / "expert_ids_rank_{rank}.bin"
        if path.suffix.lower() == ".bin":  # here a `*` stands for the rank
            return arrays.read_bin(path, shape)
        paths = _matches(path)
        if all(each.suffix.lower() == ".pt" for each in paths):
            return sglang.read_pt(paths, path, shape)
        return _combined({each: _read_one(each, path, shape, options) for each in paths}, path)
    except OSError as error:
        raise commsim.InputError(f"cannot read the routing file {error.filename or path}: {error.strerror}") from None
    except RecursionError:
        raise commsim.InputError(f"{path} is nested too deeply to be routing") from None


def _matches(path: Path) -> list[Path]:
    """Only `*` is special. Numbers in names are sorted by value, so that rank 10 follows rank 9."""
    if "*" not in str(path) or path.exists():
        return [path]
    names = [name for name in glob.glob(glob.escape(str(path)).replace("[*]", "*")) if os.path.isfile(name)]
    if not names:
        raise commsim.InputError(f"no file matches {path}; check the folder and the pattern")
    return [Path(name) for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))]


def _read_one(path: Path, pattern: Path, shape: Shape, options: Replay) -> Recording | Counts:
    ending = path.suffix.lower()
    if ending in _READERS:
        return _READERS[ending](path, shape, options)
    if ending in _ENDINGS:
        raise commsim.InputError(f"{pattern} matches {path.name}; to read such files, end the pattern in {ending}")
    matched = "" if path == pattern else f", which {pattern.name} matches,"
    raise commsim.InputError(f"{path}{matched} is no routing file; their names end in {', '.join(_ENDINGS)}")


def _combined(contents: dict[Path, Recording | Counts], pattern: Path) -> Recording | Counts:
    (first_path, first), *others = contents.items()
    if not others:
        return first
    for path, content in others:
        if content.kind != first.kind:
            raise commsim.InputError(
                f"{pattern} matches files of different kinds: {first_path.name} holds {first.kind}, and {path.name} "
                f"holds {content.kind}; write a pattern that matches only one kind"
            )
    if counts := {path: each for path, each in contents.items() if isinstance(each, Counts)}:
        return summed(counts)
    return concatenated({path: each for path, each in contents.items() if isinstance(each, Recording)})
