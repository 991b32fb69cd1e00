"""Calling a dispatch and a combine with the signatures of the vendor's: the first, the second, and their forks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from commsim import Rank, cann

from ..moe.plan import Plan
from ..moe.shape import Array
from .setting import Setting

NORM_EPSILON = 1e-6
_INFO_WORDS = 128  # of `assist_info_for_combine`, for each row


@dataclass(frozen=True)
class Tokens:
    """One rank's part of a layer."""

    x: Array
    ids: Array
    weights: Array
    mask: Array | None
    most: int
    """The most tokens of any rank."""
    is_even: bool

    @classmethod
    def of(cls, plan: Plan, number: int, rank: int) -> Self:
        """A dropped route, whose id is -1, becomes a masked one."""
        layer = plan.layers[number]
        ids, mask, sizes = layer.expert_ids[rank].astype(np.int32), layer.masks[rank], {*map(len, layer.expert_ids)}
        if any((each < 0).any() for each in layer.expert_ids):
            mask = (ids >= 0) & (True if mask is None else mask if mask.ndim == 2 else mask[:, None])
        return cls(plan.x(layer, rank).copy(), ids, layer.weights[rank], mask, max(sizes), len(sizes) == 1)


@dataclass(frozen=True)
class Received:
    """What dispatch gave, on the host."""

    rows: Array
    scales: Array | None
    expert_counts: Array
    running_counts: Array | None


@dataclass(frozen=True)
class Combined:
    x: Array
    residual: Array | None = None
    gamma: Array | None = None
    normed: Array | None = None
    """These three are for a combine that also adds a residual and normalises the sum."""


class Exchange:
    def __init__(self, rank: Rank, setting: Setting, plan: Plan) -> None:
        self._rank, self._plan, self._params = rank, plan, setting.params
        self._dispatch, self._combine = setting.operators
        self._sent: dict[str, Any] = {}
        params, shape = self._params, plan.shape
        self._features = {
            "shared_expert_rank_num": shape.shared_ranks,
            "zero_expert_num": shape.zero_experts,
            "copy_expert_num": shape.copy_experts,
            "const_expert_num": shape.const_experts,
            "comm_alg": params.comm_alg,
        }
        require(self._dispatch, quant_mode=params.quant_mode, **self._features)
        require(self._combine, comm_quant_mode=params.comm_quant_mode)
        require(self._dispatch, group_tp=params.tp_world_size > 1)
        if params.tp_world_size > 1 and rank.chip.family == "A2":
            raise cann.Refused("the vendor documents no TP group on A2")
        self._me, side = divmod(rank.id, params.tp_world_size)
        self._groups = {"group_ep": rank.world, "tp_world_size": None if rank.chip.family == "A2" else 1}
        if params.tp_world_size > 1:
            self._groups = {
                "group_ep": rank.group(range(side, rank.world.size, 2), name=f"ep{side}"),
                "group_tp": rank.group([2 * self._me, 2 * self._me + 1], name=f"tp{self._me}"),
                "tp_world_size": 2,
                "tp_rank_id": side,
            }

    def dispatch(self, tokens: Tokens) -> Received:
        rank, op, quant_mode = self._rank, self._dispatch, self._params.quant_mode
        outputs = None if op.infers_shapes else self._dispatch_outputs(tokens)
        arguments = self._common(op, tokens) | taken(op, quant_mode=quant_mode, expert_token_nums_type=1)
        self._sent = sent = op(rank, x=tokens.x, outputs=outputs, **arguments)
        return Received(
            rank.to_host(sent["expand_x"]),
            rank.to_host(sent["dynamic_scales"]) if quant_mode else None,
            rank.to_host(sent["expert_token_nums"]),
            rank.to_host(sent["ep_recv_count"]),
        )

    def combine(self, tokens: Tokens, rows: Array) -> Combined:
        rank, op, sent, plan, x = self._rank, self._combine, self._sent, self._plan, tokens.x
        arguments = self._common(op, tokens) | taken(
            op,
            assist_info_for_combine=sent.get("assist_info_for_combine"),
            expand_idx=sent.get("expand_idx"),
            tp_send_counts=None if rank.chip.family == "A2" else sent.get("tp_recv_count"),
            comm_quant_mode=self._params.comm_quant_mode,
            ori_x=x if plan.shape.copy_experts or plan.shape.const_experts else None,
        )
        if plan.shape.const_experts:
            names = ("const_expert_alpha_1", "const_expert_alpha_2", "const_expert_v")
            arguments |= dict(zip(names, plan.constants, strict=True))
        shared_x = run_shared(plan, x)
        if shared_x is not None and "shared_expert_x" in op.inputs:
            arguments["shared_expert_x"], shared_x = shared_x, None
        residual, gamma = None, None
        if "residual_x" in op.inputs:
            require(op, shared_expert_x=shared_x is not None)
            residual, gamma = x[:, ::-1].copy(), np.linspace(0.5, 1.5, x.shape[1]).astype(x.dtype)
            arguments |= {"residual_x": residual[:, None], "gamma": gamma, **taken(op, norm_eps=NORM_EPSILON)}
        arguments |= {"expand_x": rows, "ep_send_counts": sent["ep_recv_count"], "expert_scales": tokens.weights}
        out = op(rank, outputs=None if op.infers_shapes else {"x": (x.shape, x.dtype)}, **arguments)
        total = rank.to_host(out["x"]).reshape(x.shape).astype(np.float32)
        normed = None if residual is None else rank.to_host(out["y"]).reshape(x.shape)
        return Combined(total if shared_x is None else total + shared_x, residual, gamma, normed)

    def _common(self, op: cann.Operator, tokens: Tokens) -> dict[str, Any]:
        shape = self._plan.shape
        if tokens.mask is not None and "expand_idx" in self._dispatch.outputs:
            raise cann.Refused(f"{op.name} has the first signature, in which `x_active_mask` is only reserved")
        require(op, x_active_mask=tokens.mask is not None, global_bs=not tokens.is_even)
        return taken(
            op,
            expert_ids=tokens.ids.clip(0),
            x_active_mask=tokens.mask,
            **self._groups,
            ep_world_size=shape.ranks,
            ep_rank_id=self._me,
            moe_expert_num=shape.experts,
            global_bs=None if tokens.is_even else tokens.most * shape.ranks,
            shared_expert_num=shape.shared_experts or None,
            **{name: value or None for name, value in self._features.items()},
        )

    def _dispatch_outputs(self, tokens: Tokens) -> dict[str, Any]:
        """As the vendor documents them."""
        shape, op = self._plan.shape, self._dispatch
        experts = len(shape.targets_of(self._me))
        rows = tokens.most * shape.ranks * min(experts, shape.top_k)
        if self._me < shape.shared_ranks:
            rows = tokens.most * -(-shape.ranks * shape.shared_experts // shape.shared_ranks)
        tp = self._params.tp_world_size
        rows *= tp
        outputs = {
            "expand_x": ((rows, shape.hidden), np.int8 if self._params.quant_mode else shape.dtype),
            "dynamic_scales": (rows, np.float32),
            "assist_info_for_combine": (max(rows * _INFO_WORDS, tokens.ids.size), np.int32),
            "expand_idx": (tokens.ids.size, np.int32),
            "expert_token_nums": (experts, np.int64),
            "ep_recv_count": (experts * shape.ranks * tp, np.int32),
            "tp_recv_count": (tp, np.int32),
            "expand_scales": (rows, np.float32),
        }
        return {name: each for name, each in outputs.items() if name in op.outputs}


def run_shared(plan: Plan, x: Array) -> Array | None:
    """The shared experts, where they have no ranks of their own."""
    return None if plan.local_gain is None else (x.astype(np.float32) * plan.local_gain).astype(x.dtype)


def taken(op: cann.Operator, **arguments: object) -> dict[str, Any]:
    """Those that are in the operator's signature."""
    return {name: each for name, each in arguments.items() if name in op.inputs or name in op.attributes}


def require(op: cann.Operator, **features: object) -> None:
    """Each that is true must be in the operator's signature."""
    for name, is_used in features.items():
        if is_used and not taken(op, **{name: is_used}):
            raise cann.Refused(f"{op.name} has no `{name}`")
