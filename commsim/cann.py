"""Operators in CANN's layout, run as they stand in their repositories."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .errors import InputError, Refused
from .frontends.cpp.build_recipe import StrPath, own_digest
from .frontends.cpp.host.call_arguments import CallArguments, Input
from .frontends.cpp.host.discovery import find_operator
from .frontends.cpp.host.host_half import Coverage, HostHalf, Plan, Tiling
from .frontends.cpp.host.launching import launch
from .machine.pointer import Pointer
from .runtime.host import Rank
from .runtime.host_streams import Stream

__all__ = ["Coverage", "Operator", "Refused", "Tiling", "load"]


class Operator:
    """One operator. Call it in `main`, with its inputs and attributes by the names of its definition.

    `print(operator)` shows the names and the defaults. `inputs`, `attributes` and `outputs` hold the names, and
    `infers_shapes` says whether it has shape inference.
    """

    def __init__(self, host: HostHalf) -> None:
        self._host = host
        self._only_builds = False
        self.name = host.definition.name
        self.inputs = tuple(each.name for each in host.definition.inputs)
        self.attributes = tuple(each.name for each in host.definition.attributes)
        self.outputs = tuple(each.name for each in host.definition.outputs)
        self.infers_shapes = host.definition.infers_shapes

    def __call__(
        self,
        rank: Rank,
        stream: Stream | None = None,
        /,
        *,
        outputs: Mapping[str, Any] | None = None,
        **arguments: object,
    ) -> dict[str, Any]:
        """Infer the outputs, run the tiling, and launch the kernel that it chose. Returns the outputs' pointers by
        name.

        An input is a NumPy array, a torch tensor or a pointer, or for a `DYNAMIC` one a list of them. An attribute is a
        number, a string or a list, and a group's name is a `Group`.

        `outputs` maps a name to `(shape, dtype)`, in place of what shape inference gives, or to the array or the
        pointer that the output starts as. Other outputs and the workspace start uninitialised. An output with an
        input's name is that input, and an optional one that is neither inferred nor given is absent. With a `stream`
        it returns at once.

        If shape inference or tiling refuses, it raises `Refused`, with the errors that were logged. If either crashes,
        runs for a minute or calls what nothing defines, it raises `commsim.InputError`, with the line.
        """
        planned = self._plan(rank, arguments, outputs)
        return launch(rank, self._host, *planned, stream, self._only_builds)

    def only_building(self) -> "Operator":
        """The same operator, whose calls compile their kernels into the cache, and leave the outputs unwritten."""
        other = Operator(self._host)
        other._only_builds = True
        return other

    def tiling(self, rank: Rank, /, *, outputs: Mapping[str, Any] | None = None, **arguments: object) -> Tiling:
        """What the tiling chooses for such a call: its `key`, `blocks`, `workspace` in bytes and `data`. Nothing is
        launched.
        """
        return self._plan(rank, arguments, outputs)[1].tiling

    def coverage(self) -> Coverage:
        """The tiling keys that this rank has launched, and which copies and synchronising lines have run on it.

        It has `tiling_keys`, and `lines`, each with `has_run`. `Coverage.union` joins several.
        """
        return self._host.coverage()

    def __repr__(self) -> str:
        return f"<operator {self._host.definition}>"

    def _plan(self, rank: Rank, given: Mapping[str, object], outputs: object) -> tuple[CallArguments, Plan]:
        def read(value: Input) -> bytes:
            return (rank.to_host(value) if isinstance(value, Pointer) else np.asarray(value)).tobytes()

        if not isinstance(rank, Rank):
            raise InputError(f"the first argument of {self.name} is the rank that `main` is given, not {rank!r}")
        arguments = CallArguments(self._host.definition.on(rank.chip), given, {} if outputs is None else outputs)
        return arguments, self._host.plan(rank.chip, rank.world.window_bytes, arguments, read)


def load(
    path: StrPath,
    name: str | None = None,
    include: Iterable[StrPath] | None = None,
    defines: Mapping[str, object] | None = None,
    *,
    auto_sync: bool | None = None,
) -> Operator:
    """Compile the host half of the operator under `path`, or take it from the cache.

    `name` picks one of several; case and underscores do not count. `include` and `defines` serve both halves.
    `auto_sync` is on, unless the operator's CMakeLists.txt has only `--cce-auto-sync=off`. Whatever keeps the operator
    from being built raises `commsim.InputError`.
    """
    host = HostHalf(find_operator(path, name), include or (), defines or {}, auto_sync)
    own_digest()  # these two now, so that the ranks inherit them
    host.read_ahead()
    return Operator(host)
