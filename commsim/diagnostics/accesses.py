"""An access to memory as plain facts, and the phrases in which every finding speaks of one."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from .findings import Site, on_stream
from .operand_names import global_operand

_SHOWN_VALUES = 8
_LEAST_FLOAT = 1e-9

AccessKind = Literal["read", "write", "atomic", "write-back", "free"]
"""A write-back is of the bytes in a dirty cache line that its core did not store."""


class Access(NamedTuple):
    site: Site
    kind: AccessKind
    buffer: str
    elements: str
    """Such as `inbox[0:64]`."""
    owner: int | None
    """The rank whose GM it is; None for UB."""
    dtype: str = "uint8"
    is_raw: bool = False
    """Whether its buffer is a whole window, whose name says little."""

    @property
    def role(self) -> str:
        return "write" if self.kind == "write-back" else self.kind

    @property
    def subject(self) -> str:
        """Such as `inbox[0:64] on rank 1`. The rank is left out where it is the accessor's own."""
        if self.owner is None:
            return f"{self.elements} in UB"
        through = global_operand(self.site, self.kind != "read") if self.is_raw else ""
        elements = f"{self.elements} (through {through})" if through else self.elements
        return elements if self.owner == self.site.rank else f"{elements} on rank {self.owner}"

    def cited(self, role: str = "") -> Site:
        return replace(self.site, role=role or self.role, subject=self.subject)

    def number(self, data: bytes | None) -> int | float | None:
        """One finite element, as JSON can hold it."""
        if data is None or len(data) != np.dtype(self.dtype).itemsize:
            return None
        value = np.frombuffer(data, self.dtype).item()
        return value if isinstance(value, int | float) and np.isfinite(value) else None

    def value_text(self, data: bytes | None, unknown: str = "another value") -> str:
        """Bytes of its buffer, in the buffer's type. A buffer of plain bytes is taken to hold 32-bit flags.

        The log does not say whether those were loaded as floats, so a word that looks like one is given both ways.
        """
        if data is None:
            return unknown
        dtype = np.dtype(self.dtype)
        if dtype.itemsize == 1 < len(data) or len(data) % dtype.itemsize:
            dtype = np.dtype(np.uint8 if len(data) % 4 else np.int32)
        values = np.frombuffer(data, dtype).tolist()
        if dtype != self.dtype and dtype == np.int32 and len(set(values)) == 1:
            as_float = float(f"{np.frombuffer(data, np.float32)[0]:.7g}")
            if _LEAST_FLOAT <= abs(as_float) <= 1 / _LEAST_FLOAT:
                return f"{as_float} as a float32 ({values[0]} as an int32)" + " throughout" * (len(values) > 1)
        if len(values) == 1:
            return str(float(f"{values[0]:.7g}") if isinstance(values[0], float) else values[0])
        if len(values) > _SHOWN_VALUES and len(set(values)) == 1:
            return f"{values[0]} throughout"
        return "[" + ", ".join(map(str, values[:_SHOWN_VALUES])) + (", ...]" if len(values) > _SHOWN_VALUES else "]")


def unit(site: Site) -> str:
    if site.thread is not None:
        return f"thread {site.thread}"
    return "the scalar unit" if site.pipe == "S" else site.pipe


def who(site: Site, other: Site) -> str:
    """The least that tells one site's actor from another's."""
    if site.rank != other.rank:
        return f"rank {site.rank}"
    name = site.actor.removeprefix(f"rank {site.rank} ").replace("default", "the default")
    if site.stream != other.stream:
        return name + on_stream(site)
    return unit(site) if site.actor == other.actor else name
