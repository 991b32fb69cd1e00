"""DeepEP's normal mode, for long batches: a layout, an exchange of counts, and then dispatch and combine."""

from typing import Any

import numpy as np

from commsim import Rank, cann

from ..moe.plan import Plan
from ..moe.shape import Array
from .exchange import Combined, Received, Tokens, require, run_shared, taken
from .setting import Setting

_ROUND_TOKENS = 8192
_HOST_RANKS = 8
_HOST_TOKENS = 4096  # the layout's table for traffic between hosts has room for so many
_LACKED = (
    "shared_ranks",
    "active_mask",
    "comm_quant_mode",
    "comm_alg",
    "zero_experts",
    "copy_experts",
    "const_experts",
)


class NormalExchange:
    def __init__(self, rank: Rank, setting: Setting, plan: Plan) -> None:
        self._rank, self._plan = rank, plan
        self._layout, self._notify, self._dispatch, self._combine = setting.operators
        self._counts: dict[str, Any] = {}
        self._sent: dict[str, Any] = {}
        if lacked := next((key for key in _LACKED if getattr(setting.params, key)), None):
            raise cann.Refused(f"{self._dispatch.name} has nothing for `{lacked}`")
        if len(setting.plans) > 1:
            raise cann.Refused(f"the callers of {self._dispatch.name} have no TP group")
        if not all(len(ids) for layer in plan.layers for ids in layer.expert_ids):
            raise cann.Refused(f"the callers of {self._dispatch.name} give every rank a token")
        require(self._dispatch, quant_mode=plan.params.quant_mode)

    def dispatch(self, tokens: Tokens) -> Received:
        rank, shape, op, quant_mode = self._rank, self._plan.shape, self._dispatch, self._plan.params.quant_mode
        layout = self._lay_out(tokens)
        self._counts = counts = self._exchange_counts(tokens, layout)
        most = tokens.most * shape.ranks * shape.top_k  # a wrong total must not decide how much is allocated
        rows = int(np.clip(rank.to_host(counts["totalRecvTokens"])[0], 1, most))
        outputs = {
            "recv_x": ((rows, shape.hidden), np.int8 if quant_mode else shape.dtype),
            "x_scales": (rows, np.float32),
            "assist_info_for_combine": (3 * rows, np.int32),
        }
        arguments = self._common(op, tokens) | taken(
            op,
            send_offset=counts["sendDataOffset"],
            send_tokenIdx=layout["sendTokenIdxSmall"],
            recv_offset=counts["recvOffset"],
            recv_count=counts["recvCount"],
            expert_global_offset=counts.get("expertGlobalOffset"),
            srcrank_in_expert_offset=counts.get("srcrankInExpertOffset"),
            r_in_srcrank_offset=counts.get("rInSrcrankOffset"),
            quant_mode=quant_mode,
        )
        self._sent = sent = op(rank, x=tokens.x, topk_idx=tokens.ids, outputs=outputs, **arguments)
        scales = rank.to_host(sent["x_scales"]) if quant_mode else None
        return Received(rank.to_host(sent["recv_x"]), scales, rank.to_host(counts["recvTokensPerExpert"]), None)

    def combine(self, tokens: Tokens, rows: Array) -> Combined:
        rank, op, x = self._rank, self._combine, tokens.x
        arguments = self._common(op, tokens) | taken(
            op,
            token_src_info=self._sent["assist_info_for_combine"],
            ep_recv_counts=rank.to_host(self._counts["recvCount"]).ravel(),
            recv_topk_weights=tokens.weights,
            token_idx=tokens.ids,
            tp_recv_counts=np.zeros(1, np.int32),
        )
        out = op(rank, recv_x=rows, outputs={"x": (x.shape, x.dtype)}, **arguments)
        total, shared_x = rank.to_host(out["x"]).astype(np.float32), run_shared(self._plan, x)
        return Combined(total if shared_x is None else total + shared_x)

    def _lay_out(self, tokens: Tokens) -> dict[str, Any]:
        shape, op, count = self._plan.shape, self._layout, len(tokens.ids)
        hosts = shape.ranks // _HOST_RANKS
        between_hosts = shape.experts * (1 + _HOST_TOKENS) + hosts + _HOST_TOKENS * (1 + 2 * hosts + 2 * shape.top_k)
        sizes = {
            "numTokensPerRank": (shape.ranks,),
            "numTokensPerExpert": (shape.experts,),
            "isTokenInRank": (count, shape.ranks),
            "notifySendData": (between_hosts,),
            "sendTokenIdxSmall": tokens.ids.shape,
        }
        arguments = taken(
            op,
            num_tokens=count,
            num_ranks=shape.ranks,
            num_experts=shape.experts,
            num_topk=shape.top_k,
            local_ranksize=_HOST_RANKS,
            per_round_tokens=_ROUND_TOKENS,
            rank_id=self._rank.id,
        )
        outputs = {name: np.zeros(size, np.int32) for name, size in sizes.items() if name in op.outputs}
        return op(self._rank, topkIdx=tokens.ids.astype(np.int64), outputs=outputs, **arguments)

    def _exchange_counts(self, tokens: Tokens, layout: dict[str, Any]) -> dict[str, Any]:
        rank, shape, op = self._rank, self._plan.shape, self._notify
        experts, local = shape.experts, shape.experts_per_rank
        sizes = {
            "sendDataOffset": (1, experts),
            "recvData": (1, 3 * experts),
            "recvCount": (1, experts),
            "recvOffset": (1, experts),
            "expertGlobalOffset": local,
            "srcrankInExpertOffset": experts,
            "rInSrcrankOffset": experts,
            "totalRecvTokens": 1,
            "maxBs": 1,
            "recvTokensPerExpert": local,
        }
        arguments = taken(
            op,
            sendData=rank.empty((1, 3 * experts), np.int32, name="sendData"),
            tokenPerExpertData=layout["numTokensPerExpert"],
            sendCount=3 * experts,
            num_tokens=len(tokens.ids),
            comm_group=rank.world,
            rank_size=shape.ranks,
            rank_id=rank.id,
            local_rank_size=shape.ranks,
            local_rank_id=rank.id,
            round=1,
            perRoundTokens=_ROUND_TOKENS,
        )
        outputs = {name: (size, np.int32) for name, size in sizes.items() if name in op.outputs}
        return op(rank, outputs=outputs, **arguments)

    def _common(self, op: cann.Operator, tokens: Tokens) -> dict[str, Any]:
        rank, shape = self._rank, self._plan.shape
        return taken(
            op,
            **dict.fromkeys(("group_ep", "group_tp", "ep_group_name", "tp_group_name"), rank.world),
            ep_world_size=shape.ranks,
            ep_rank_id=rank.id,
            tp_world_size=1,
            moe_expert_num=shape.experts,
            real_max_bs=tokens.most,
            global_bs=tokens.most * shape.ranks,
            round=1,
            per_round_tokens=_ROUND_TOKENS,
        )
