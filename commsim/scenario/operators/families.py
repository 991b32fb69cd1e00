"""The signatures that `commsim check` can call. An operator's own name never counts.

- Dispatch takes `x` and `expert_ids`, and gives `expand_x`, `expert_token_nums`, `ep_recv_count`, and
  `assist_info_for_combine` or `expand_idx`. Its combine takes these. It may also take `residual_x` and `gamma`, and
  normalise.
- DeepEP's normal mode has a layout (`topkIdx`), a notify (`tokenPerExpertData`), a dispatch (`send_tokenIdx`) and a
  combine (`token_src_info`). They run with one round.
- A barrier takes `x_ref`, `group` and `world_size`. Each rank writes before it, and reads from all ranks after it. So
  a barrier that lets a rank through has a race on `written_before_barrier`.

An operator may have further optional inputs and attributes. Its partners may be under the path, in its own folder, or
in a folder beside it. The nearest is taken, and then the one with the most similar signature.
"""

from collections.abc import Collection
from dataclasses import dataclass

from ...frontends.cpp.host.op_def import Attribute, OpDef, TensorParameter


@dataclass(frozen=True)
class Role:
    """Each string is a list of names."""

    noun: str
    inputs: str
    outputs: str
    attributes: str
    """An operator has all of these three."""
    also_given: str = ""
    """It may require these too, and nothing else."""

    def may_fit(self, tensors: Collection[str]) -> bool:
        return all(name in tensors for name in f"{self.inputs} {self.outputs}".split())

    def fits(self, definition: OpDef) -> bool:
        parameters: list[TensorParameter | Attribute] = [*definition.inputs, *definition.attributes]
        needed = {*f"{self.inputs} {self.attributes}".split()}
        return (
            needed <= {each.name for each in parameters}
            and {*self.outputs.split()} <= {each.name for each in definition.outputs}
            and {each.name for each in parameters if not each.is_optional} <= {*needed, *self.also_given.split()}
        )


@dataclass(frozen=True)
class Family:
    driver: str
    """The driver's parameter `family`."""
    roles: tuple[Role, ...]
    """In the order of their calls."""


def _moe(info: str) -> Family:
    group = "group_ep ep_world_size ep_rank_id moe_expert_num"
    dispatch = Role("dispatch", "x expert_ids", f"expand_x {info} expert_token_nums ep_recv_count", group)
    inputs = f"expand_x expert_ids {info} ep_send_counts expert_scales"
    return Family("moe", (dispatch, Role("combine", inputs, "x", group, "tp_send_counts residual_x gamma")))


_NORMAL = (
    Role(
        "layout",
        "topkIdx",
        "numTokensPerExpert sendTokenIdxSmall",
        "num_tokens num_ranks num_experts num_topk",
        "local_ranksize per_round_tokens rank_id",
    ),
    Role(
        "notify",
        "sendData tokenPerExpertData",
        "sendDataOffset recvCount recvOffset totalRecvTokens recvTokensPerExpert",
        "sendCount num_tokens comm_group rank_size rank_id",
        "local_rank_size local_rank_id round perRoundTokens",
    ),
    Role(
        "dispatch",
        "x topk_idx send_offset send_tokenIdx recv_offset recv_count",
        "recv_x x_scales assist_info_for_combine",
        "group_ep ep_world_size ep_rank_id moe_expert_num",
        "expert_global_offset srcrank_in_expert_offset r_in_srcrank_offset",
    ),
    Role(
        "combine",
        "recv_x token_src_info ep_recv_counts recv_topk_weights",
        "x",
        "ep_group_name ep_world_size ep_rank_id moe_expert_num",
        "token_idx",
    ),
)

FAMILIES = (
    _moe("assist_info_for_combine"),
    _moe("expand_idx"),
    Family("moe-normal", _NORMAL),
    Family("barrier", (Role("barrier", "x_ref", "x_ref", "group world_size"),)),
)
