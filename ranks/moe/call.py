"""The arguments that torch_npu's two operators have in common, turned into one call of protocol `v2`."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import commsim
from commsim import Group

from .arguments import INTEGERS, check_ids, tensor
from .operands import Batch
from .shape import Array, Shape
from .v2 import V2

_PROTOCOLS: dict[Group, V2] = {}
"""A group's windows are laid out at its first call, and last as long as its rank."""
_CHOICES: dict[str, tuple[object, ...]] = {
    "quant_mode": (0, 2),
    "comm_quant_mode": (0, 2),
    "expert_token_nums_type": (0, 1),
    "expert_shard_type": (0,),
    "tp_world_size": (0, 1),
    "tp_rank_id": (0,),
    "comm_alg": ("", "fullmesh", "fullmesh_v1"),
}
_NOT_EMULATED = ("elastic_info", "performance_info")


class Call(NamedTuple):
    protocol: V2
    batch: Batch


@dataclass(frozen=True)
class Arguments:
    """All of an operator's arguments, by name."""

    values: Mapping[str, Any]

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if name in self.values and self.values[name] not in choices:
                raise commsim.InputError(
                    f"`{name}` is {self.values[name]!r}; commsim emulates {' and '.join(map(repr, choices))}"
                )
        for name in _NOT_EMULATED:
            if self.values[name] is not None:
                raise commsim.InputError(f"`{name}` is not emulated; leave it None")

    def bind(self, rows: Array) -> Call:
        """Upload the routing. `rows` gives the hidden size and the type."""
        group, ids = self._group(), tensor("expert_ids", self.values["expert_ids"], INTEGERS, (None, None))
        shape, mask = self._shape(group, rows, ids), self._mask(ids)
        check_ids("expert_ids", ids, shape, mask)
        if group not in _PROTOCOLS:
            _PROTOCOLS[group] = V2(group, shape)
        _PROTOCOLS[group].admit(shape)
        return Call(_PROTOCOLS[group], Batch.upload(group.owner, shape, group.rank_id, ids, mask))

    def _group(self) -> Group:
        group = self.values["group_ep"]
        if not isinstance(group, Group):
            raise commsim.InputError(f"`group_ep` is {group!r}; pass rank.world, or what rank.group returns")
        for name, actual in ("ep_world_size", group.size), ("ep_rank_id", group.rank_id):
            if self._number(name) != actual:
                raise commsim.InputError(f"`{name}` is {self.values[name]}, but in group `{group.name}` it is {actual}")
        return group

    def _shape(self, group: Group, rows: Array, ids: Array) -> Shape:
        total, shared_ranks = self._number("global_bs"), self._number("shared_expert_rank_num")
        if total and (total % group.size or total < len(ids) * group.size):
            raise commsim.InputError(
                f"`global_bs` is {total}, and rank {group.rank_id} has {len(ids)} tokens; make it {group.size} times "
                "the largest batch, or 0 if all batches are equal"
            )
        return Shape(
            group.size,
            total // group.size if total else len(ids),
            rows.shape[1],
            self._number("moe_expert_num"),
            ids.shape[1],
            rows.dtype,
            shared_ranks,
            self._number("shared_expert_num") if shared_ranks else 0,
            *(self._number(f"{kind}_expert_num") for kind in ("zero", "copy", "const")),
        )

    def _mask(self, ids: Array) -> Array | None:
        given: ArrayLike | None = self.values["x_active_mask"]
        if given is None:
            return None
        mask = tensor("x_active_mask", given, (np.bool_,), ids.shape[:1], ids.shape)
        if mask.ndim == 1 and not mask[: mask.sum()].all():
            raise commsim.InputError(
                f"`x_active_mask`[{mask.argmin()}] is false before a true, but the operator only counts the trues; "
                "put the active tokens first, or pass a mask of shape [tokens, top_k]"
            )
        return mask

    def _number(self, name: str) -> int:
        try:
            return index(self.values[name])
        except TypeError:
            raise commsim.InputError(f"`{name}` is {self.values[name]!r}; pass a whole number") from None
