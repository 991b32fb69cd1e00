"""Which reader takes a routing file."""

import os
from collections.abc import Callable
from pathlib import Path

import commsim

from . import arrays, json_files, sglang, table
from .counts import Counts
from .records import Layer, Shape

_READERS: dict[str, Callable[[Path, Shape], list[Layer] | Counts]] = {
    ".npy": arrays.read_npy,
    ".b64": arrays.read_base64,
    ".bin": arrays.read_bin,
    ".json": json_files.read_json,
    ".jsonl": json_files.read_json,
    ".ndjson": json_files.read_json,
    ".csv": table.read_table,
    ".tsv": table.read_table,
    ".txt": table.read_table,
    ".pt": sglang.read_pt,
}


def is_file_name(name: str, path: Path) -> bool:
    return bool(name) and ("." in name or "/" in name or os.path.exists(path))


def read(path: Path, shape: Shape) -> list[Layer] | Counts:
    try:
        if path.is_dir():  # one of pypto's goldens
            folder = path / "dispatch" if (path / "dispatch").is_dir() else path
            path = folder / "expert_ids_rank_{rank}.bin"
        if path.suffix.lower() not in _READERS:
            raise commsim.InputError(f"{path} is no routing file; their names end in {', '.join(_READERS)}")
        return _READERS[path.suffix.lower()](path, shape)
    except OSError as error:
        raise commsim.InputError(f"cannot read the routing file {error.filename or path}: {error.strerror}") from None
    except RecursionError:
        raise commsim.InputError(f"{path} is nested too deeply to be routing") from None
