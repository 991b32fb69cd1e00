"""One of pypto's test cases, with its cells checked as they are asked for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ...errors import InputError, suggest
from ...runtime.settings import MOST_RANKS

_DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name) for name in ("int8", "int16", "int32", "int64", "uint8", "float16", "float32", "bool")},
    "fp16": np.dtype(np.float16),
    "fp32": np.dtype(np.float32),
    **dict.fromkeys(("bfloat16", "bf16"), np.dtype(ml_dtypes.bfloat16)),
}
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_MOST = 2**31 - 1


@dataclass(frozen=True)
class Case:
    """A row, whether from CSV or JSON. Its errors name the column; the caller adds the file and the case."""

    index: int
    cells: Mapping[str, str]
    """By column, as a CSV spells them. A cell that is empty or unused is absent."""

    @property
    def operation(self) -> str:
        return self.text("operation")

    @property
    def name(self) -> str:
        return self.cells.get("case_name", f"case_{self.index}")

    @property
    def ranks(self) -> int:
        return self.number("world_size", most=MOST_RANKS)

    @property
    def dtype(self) -> np.dtype[Any]:
        name = self._items("input_dtype")[0].lower()
        if name not in _DTYPES:
            raise InputError(f"`input_dtype` is `{name}`; {suggest(name, _DTYPES)}")
        return _DTYPES[name]

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise InputError(f"`{column}` is missing or empty")
        return self.cells[column]

    def number(self, column: str, default: int | None = None, *, least: int = 1, most: int = _MOST) -> int:
        if default is not None and column not in self.cells:
            return default
        return _whole(column, self.text(column), least, most)

    def flag(self, column: str, default: bool = False) -> bool:
        word = self.cells.get(column, str(default)).lower().removesuffix(".0")
        if word not in _TRUTHS:
            raise InputError(f"`{column}` is `{self.cells[column]}`; write true or false")
        return _TRUTHS[word]

    def shape(self, column: str, default: tuple[int, int] | None = None) -> tuple[int, int]:
        """The rows and columns in `input_shape`, `output_shape` or `tile_shape`."""
        if default is not None and column not in self.cells:
            return default
        rows, columns = (_whole(column, item, 1, _MOST) for item in self._pair(column, "[rows, columns]"))
        return rows, columns

    def data_range(self) -> tuple[float, float] | None:
        if "input_datarange" not in self.cells:
            return None
        items = self._pair("input_datarange", "[min, max]")
        try:
            return float(items[0]), float(items[1])
        except ValueError:
            raise InputError(f"`input_datarange` is {self.cells['input_datarange']}; write two numbers") from None

    def _pair(self, column: str, form: str) -> list[str]:
        items = self._items(column)
        if len(items) != 2:
            raise InputError(f"`{column}` is {self.cells[column]}; write it as {form}")
        return items

    def _items(self, column: str) -> list[str]:
        return [item.strip("[]() '\"") for item in self.text(column).split(",")]


def _whole(column: str, text: str, least: int, most: int) -> int:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not (number.is_integer() and least <= number <= most):
        raise InputError(f"`{column}` holds `{text}`, but must be a whole number from {least} to {most}")
    return int(number)
