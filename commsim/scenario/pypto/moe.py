"""pypto's MoeDispatch and MoeDistributedCombine rows, on the kernels of `commsim.ranks.moe`.

They run under `fused`, or `shmem` if `use_v2` is 1. With `shared_expert_num` above 0, each rank holds one expert, as
upstream's generator assumes. That generator rounds ties to even and `fused` away from zero, so a rare element of a
golden can be one step off.
"""

from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...runtime.host import Rank
from ...runtime.job import Setup
from .case import Case
from .operation import Arrays, Operation, Tensor, Unsupported

if TYPE_CHECKING:  # under a type checker, `commsim.ranks` goes by the name of its folder
    from ranks.moe import arguments, operands, params, reference, shape as shapes
else:
    from ...ranks.moe import arguments, operands, params, reference, shape as shapes


class _Moe(Operation):
    """With S shared experts, ranks 0 to S - 1 hold them, and the ids in a golden start at S."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        if case.dtype not in shapes.DTYPES.values():
            raise Unsupported(f"the MoE kernels take bfloat16 and float16, not {case.dtype}")
        self.protocol = params.PROTOCOLS["shmem" if case.flag("use_v2") else "fused"]
        self.shape = shape = _shape(case)
        self.rows = shape.batch * min(shape.top_k * shape.ranks, shape.experts)
        if shape.shared_ranks:
            self.rows = shape.batch * shape.ranks
        self.x = Tensor("x", (shape.batch, shape.hidden), shape.dtype)

    def prepare(self, inputs: list[Arrays], setup: Setup) -> None:
        self.protocol.check_window(self.shape, setup.window_bytes)

    def delivered(self, folder: str = "") -> list[Tensor]:
        """What dispatch hands to combine."""
        return [
            Tensor(f"{folder}y", (self.rows, self.shape.hidden), self.shape.dtype, tolerance=0),
            Tensor(f"{folder}combine_info", (self.rows, operands.INFO_WORDS), np.int32, tolerance=0),
            Tensor(f"{folder}recv_counts", (1,), np.int32, tolerance=0),
        ]

    def draw_batches(self, random: np.random.Generator) -> list[Arrays]:
        """As upstream does: each token takes the experts with the best scores, which are also its scales."""
        shape, batches = self.shape, []
        for _ in range(shape.ranks):
            scores = 1 / (1 + np.exp(-random.standard_normal((shape.batch, shape.experts), np.float32)))
            best = np.argsort(-scores)[:, : shape.top_k]
            ids = (best + shape.shared_ranks).astype(np.int32)
            batches.append(
                {"x": self.draw(self.x, random), "expert_ids": ids, "scale": np.take_along_axis(scores, best, 1)}
            )
        return batches

    def dispatched(self, batches: list[Arrays]) -> list[Arrays]:
        """By the NumPy reference."""
        shape, tokens = self.shape, np.stack([batch["x"] for batch in batches])
        ids = [batch["expert_ids"] - shape.shared_ranks for batch in batches]
        arrivals = reference.Arrivals(shape, ids, [None] * shape.ranks)
        return [
            {
                "y": self.padded(tokens[info[:, 0], info[:, 1]]),
                "combine_info": self.padded(info),
                "valid_count": counts.sum(axis=1),
                "recv_counts": np.array([len(info)], np.int32),
            }
            for info, counts in map(arrivals.at, range(shape.ranks))
        ]

    def padded(self, valid: shapes.Array) -> shapes.Array:
        whole = np.zeros((self.rows, valid.shape[1]), valid.dtype)
        whole[: len(valid)] = valid
        return whole


class Dispatch(_Moe):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        shape = self.shape
        self.inputs = [self.x, Tensor("expert_ids", (shape.batch, shape.top_k), np.int32)]
        self.outputs = [*self.delivered(), Tensor("valid_count", (shape.experts_per_rank,), np.int32, tolerance=0)]

    def generate(self, random: np.random.Generator) -> list[Arrays]:
        return self.draw_batches(random)

    def prepare(self, inputs: list[Arrays], setup: Setup) -> None:
        super().prepare(inputs, setup)
        for rank, each in enumerate(inputs):
            arguments.check_ids(
                f"expert_ids_rank_{rank}.bin", each["expert_ids"], self.shape, first=self.shape.shared_ranks
            )

    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        return self.dispatched(inputs)

    def run(self, rank: Rank, inputs: Arrays) -> Arrays:
        shape = self.shape
        batch = operands.Batch.upload(rank, shape, rank.id, inputs["expert_ids"] - shape.shared_ranks)
        protocol = self.protocol(rank.world, shape)
        inbox = protocol.inbox(shape, shape.dtype)
        protocol.dispatch(batch, operands.Outbox(rank.to_device(inputs["x"], name="x")), inbox)
        return {
            "y": self.padded(rank.to_host(inbox.expand_x)),
            "combine_info": self.padded(rank.to_host(inbox.info)),
            "valid_count": rank.to_host(inbox.expert_counts),
            "recv_counts": rank.to_host(inbox.recv_counts),
        }


class Combine(_Moe):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        shape = self.shape
        self.inputs = [*self.delivered("dispatch/"), Tensor("dispatch/scale", (shape.batch, shape.top_k), np.float32)]
        self.outputs = [Tensor("out", (shape.batch, shape.hidden), shape.dtype)]

    def generate(self, random: np.random.Generator) -> list[Arrays]:
        batches = self.draw_batches(random)
        ranks = [batch | delivered for batch, delivered in zip(batches, self.dispatched(batches), strict=True)]
        for each in ranks:  # upstream's experts are the identity, which would hide a mix-up among a token's rows
            gains = random.uniform(0.5, 2, (self.rows, 1)).astype(np.float32)
            each["y"] = (each["y"] * gains).astype(self.shape.dtype)
        return [{f"dispatch/{name}": array for name, array in each.items()} for each in ranks]

    def prepare(self, inputs: list[Arrays], setup: Setup) -> None:
        super().prepare(inputs, setup)
        returns = np.zeros((self.shape.ranks, self.shape.batch, self.shape.fan_out), np.int64)
        for rank, each in enumerate(inputs):
            if not 0 <= (count := each["dispatch/recv_counts"][0]) <= self.rows:
                raise InputError(f"`recv_counts_rank_{rank}.bin` holds {count}, but `y` has {self.rows} rows")
            arguments.check_info(f"combine_info_rank_{rank}.bin", each["dispatch/combine_info"][:count], self.shape)
            np.add.at(returns, tuple(each["dispatch/combine_info"][:count].T), 1)
        if (wrong := np.argwhere(returns != 1)).size:  # combine would hang or race, through no fault of its own
            raise InputError(
                f"the valid rows of `combine_info_rank_*.bin` hold the rank, token and k {wrong[0].tolist()} "
                f"{returns[*wrong[0]]} times, not once; they and `recv_counts_rank_*.bin` must come from one dispatch"
            )

    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        shape = self.shape
        returned = np.zeros((shape.ranks, shape.batch, shape.fan_out, shape.hidden), shape.dtype)
        for each in inputs:
            valid = slice(each["dispatch/recv_counts"][0])
            returned[*each["dispatch/combine_info"][valid].T] = each["dispatch/y"][valid]
        weights = np.stack([each["dispatch/scale"] for each in inputs])
        weights = np.pad(weights, ((0, 0), (0, 0), (0, shape.shared_experts)), constant_values=1)
        sums = reference.weighted_sum(returned, weights)
        return [{"out": out} for out in reference.narrowed(sums, shape.dtype, ties_away=not self.case.flag("use_v2"))]

    def run(self, rank: Rank, inputs: Arrays) -> Arrays:
        shape = self.shape
        # Upstream's combine is given no ids: every route comes back, so any routed expert can stand for them.
        batch = operands.Batch.upload(rank, shape, rank.id, np.zeros((shape.batch, shape.top_k), np.int32))
        y, info, count, scale = (rank.to_device(inputs[each.name], name=each.name) for each in self.inputs)
        out = rank.empty((shape.batch, shape.hidden), shape.dtype)
        self.protocol(rank.world, shape).combine(batch, operands.Results(y, info, count, scale, out))
        return {"out": rank.to_host(out)}


def _shape(case: Case) -> shapes.Shape:
    ranks, experts = case.ranks, case.number("routed_expert_num", most=shapes.MOST_EXPERTS)
    shared = case.number("shared_expert_num", 0, least=0, most=ranks - 1)
    if shared and shared + experts != ranks:
        raise InputError(
            f"with `shared_expert_num` {shared}, each rank holds one expert, so `routed_expert_num` must be "
            f"{ranks - shared}, not {experts}"
        )
    if experts % (ranks - shared):
        raise InputError(f"`routed_expert_num` is {experts}; make it a multiple of `world_size`, {ranks}")
    batch, hidden = (
        case.number("batch_size", most=shapes.MOST_TOKENS),
        case.number("hidden_size", most=shapes.MOST_HIDDEN),
    )
    return shapes.Shape(
        ranks, batch, hidden, experts, case.number("top_k", most=experts), case.dtype, shared, min(shared, 1)
    )


OPERATIONS: dict[str, type[Operation]] = {"MoeDispatch": Dispatch, "MoeDistributedCombine": Combine}
