"""A folder of upstream's golden data: raw little-endian arrays, one file for each tensor and rank.

The files are `NAME_rank_R.bin`; `params.bin` and intermediates are not read. `--golden` names the row's own folder, or
any level of upstream's `OPERATION/FILE/INDEX_CASE`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from .case import Case
from .operation import Arrays, Tensor


@dataclass(frozen=True)
class Golden:
    folder: Path
    ranks: int

    @classmethod
    def find(cls, root: Path, case_file: Path, case: Case) -> "Golden":
        """`root` is the case's own folder, or any level of upstream's `<operation>/<file>/<index>_<name>`."""
        if not root.is_dir():
            raise InputError(f"--golden: {root} is no folder")
        levels = [case.operation, case_file.stem, f"{case.index}_{case.name}"]
        below = [*(root.joinpath(*levels[start:]) for start in range(len(levels))), root / case.name]
        return cls(next(filter(Path.is_dir, below), root).absolute(), case.ranks)

    def check(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            for rank in range(self.ranks):
                path = self._path(tensor, rank)
                if not path.is_file():
                    raise InputError(f"the golden file {path} is missing")
                if path.stat().st_size != tensor.nbytes:
                    raise InputError(
                        f"the golden file {path} has {path.stat().st_size} bytes, but "
                        f"{np.dtype(tensor.dtype)}{list(tensor.shape)} takes {tensor.nbytes}; is it this case's?"
                    )

    def read(self, tensors: Sequence[Tensor]) -> list[Arrays]:
        try:
            return [
                {each.name: np.fromfile(self._path(each, rank), each.dtype).reshape(each.shape) for each in tensors}
                for rank in range(self.ranks)
            ]
        except OSError as error:
            raise InputError(f"cannot read the golden file {error.filename}: {error.strerror}") from None

    def _path(self, tensor: Tensor, rank: int) -> Path:
        return self.folder / f"{tensor.name}_rank_{rank}.bin"
