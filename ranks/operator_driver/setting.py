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
    tp_world_size: Literal[1, 2] = 1
    """With 2, each pair of neighbours is a TP group, and the even and the odd ranks are an EP group each."""
    family: Literal["moe", "moe-normal", "barrier"] = "moe"
    operators: list[tuple[str, str]] = msgspec.field(default_factory=list)
    """The folder and the name of each, in the order of their calls."""
    include: list[str] = msgspec.field(default_factory=list)
    defines: dict[str, str] = msgspec.field(default_factory=dict)
    is_optional: bool = False
    """Whether parameters that do not fit each other are `cann.Refused`, so that a sweep goes on."""
    only_builds: bool = False
    """Whether to compile the kernels of the first layer, and launch nothing."""


@dataclass(frozen=True)
class Setting:
    params: Params
    operators: list[cann.Operator]
    plans: list[Plan]
    """One for each EP group, and none for a barrier."""

    def plans_of(self, rank: int) -> list[Plan]:
        """In the order in which a rank receives their rows: its own, and then its TP partner's."""
        return self.plans[::-1] if rank % len(self.plans) else self.plans


def prepare(params: Params, setup: commsim.Setup) -> Setting:
    if not params.operators:
        raise commsim.InputError("`operators` is empty; `commsim check PATH` finds them, and runs this program")
    operators = [cann.load(folder, name, params.include, params.defines) for folder, name in params.operators]
    operators = [each.only_building() for each in operators] if params.only_builds else operators
    if params.family == "barrier":
        return Setting(params, operators, [])
    try:
        return Setting(params, operators, _plans(params, setup))
    except commsim.InputError as error:
        raise cann.Refused(str(error)) if params.is_optional else error from None


def _plans(params: Params, setup: commsim.Setup) -> list[Plan]:
    groups = params.tp_world_size
    if setup.ranks % groups:
        raise commsim.InputError(f"`tp_world_size` is {groups}, which does not divide {setup.ranks} ranks")
    setup = replace(setup, ranks=setup.ranks // groups, window_bytes=_ANY_WINDOW)
    seeds = [params.data_seed ^ group for group in range(groups)]
    plans = [moe.prepare(msgspec.structs.replace(params, data_seed=seed), setup) for seed in seeds]
    if groups > 1 and plans[0].shape.experts_per_rank > 1:
        raise commsim.InputError(f"in a TP group a rank has one expert; make `experts` {plans[0].shape.expert_ranks}")
    return plans
