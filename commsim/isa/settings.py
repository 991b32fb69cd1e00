"""Registers that hold the settings of later copies. An instruction takes their values when it is issued."""

from collections.abc import Callable
from typing import Unpack

from ..machine.core import Core
from ..machine.operand_errors import field
from .definition import S, Traits, variant

_WORD = (1 << 64) - 1


class Settings(dict[str, int]):
    """By the instruction that sets each. They keep their values for the launch."""


def _set(register: str, core: Core, config: int) -> None:
    core.unit(Settings)[register] = field("config", config, _WORD, -1 << 63) & _WORD


def setter(register: str, meaning: str, **traits: Unpack[Traits]) -> Callable[[int], None]:
    return variant(_set, register, S, meaning, **traits)


def fields(word: int, *widths: int) -> list[int]:
    """From the lowest bit up."""
    found = []
    for width in widths:
        found.append(word & (1 << width) - 1)
        word >>= width
    return found
