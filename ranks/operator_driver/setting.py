"""The operators and their workload, made ready before the ranks exist."""

from dataclasses import dataclass, replace
from typing import Literal

import msgspec

import commsim
from commsim import cann

from .. import moe
from ..moe.plan import Plan

_ANY_WINDOW = 1 << 62  # only the operator's tiling knows what it needs


class Params(moe.Params, frozen=True, forbid_unknown_fields=True):
    protocol: str = "v2"
    comm_alg: str = ""
    """The attribute of that name. If empty, it has its default."""
    family: Literal["moe", "moe-normal", "barrier"] = "moe"
    operators: list[tuple[str, str]] = msgspec.field(default_factory=list)
    """The folder and the name of each, in the order of their calls."""
    include: list[str] = msgspec.field(default_factory=list)
    defines: dict[str, str] = msgspec.field(default_factory=dict)
    is_optional: bool = False
    """Whether parameters that do not fit each other are `cann.Refused`, so that a sweep goes on."""


@dataclass(frozen=True)
class Setting:
    params: Params
    operators: list[cann.Operator]
    plan: Plan | None
    """None for a barrier."""


def prepare(params: Params, setup: commsim.Setup) -> Setting:
    if not params.operators:
        raise commsim.InputError("`operators` is empty; `commsim check PATH` finds them, and runs this program")
    operators = [cann.load(folder, name, params.include, params.defines) for folder, name in params.operators]
    if params.family == "barrier":
        return Setting(params, operators, None)
    try:
        return Setting(params, operators, moe.prepare(params, replace(setup, window_bytes=_ANY_WINDOW)))
    except commsim.InputError as error:
        raise cann.Refused(str(error)) if params.is_optional else error from None
