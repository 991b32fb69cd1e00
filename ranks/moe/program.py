"""What each rank runs: for every layer dispatch, the experts and combine, all judged against NumPy."""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, Rank

from .experts import Experts, run_experts
from .judge import Judge
from .operands import INFO_WORDS, Batch, Constants, Outbox, Results
from .params import PROTOCOLS
from .plan import Plan
from .shape import Array
from .v2 import packed, quantized


@dataclass
class Tally:
    """The rows that one rank received over all layers, as its kernels counted them."""

    by_expert: Array
    by_source: Array


class Worker:
    """One rank's windows and tensors, which all layers use."""

    def __init__(self, rank: Rank, plan: Plan) -> None:
        params, shape = plan.params, plan.shape
        self._rank, self._plan = rank, plan
        self._protocol = PROTOCOLS[params.protocol](rank.world, shape, params.blocks)
        self._inbox = self._protocol.inbox(shape, np.dtype(np.int8) if params.quant_mode else shape.dtype)
        gains = plan.gains_on(rank.id)
        self._experts = Experts(len(gains), rank.to_device(gains, name="gains"), self._inbox.expert_counts)
        self._expert_out = self._inbox.expand_x
        if params.quant_mode:
            self._expert_out = rank.zeros((shape.most_received(rank.id), shape.hidden), shape.dtype, name="expert_out")
        self._constants = None
        if shape.const_experts:
            self._constants = Constants(*(rank.to_device(each, name="constants") for each in plan.constants))
        self.tally = Tally(np.zeros(len(gains), np.int64), np.zeros(shape.ranks, np.int64))

    def run_layer(self, number: int) -> Pointer:
        """Returns the layer's output."""
        rank, plan, protocol, inbox = self._rank, self._plan, self._protocol, self._inbox
        layer, shape, judge = plan.layers[number], plan.shape, Judge(rank, plan, number)
        batch = Batch.upload(rank, shape, rank.id, layer.expert_ids[rank.id], layer.masks[rank.id])
        x = rank.to_device(plan.x(layer, rank.id), name="x")

        protocol.dispatch(batch, quantized(protocol, batch, x) if plan.params.quant_mode else Outbox(x), inbox)
        judge.dispatched(inbox)
        received = self._count_arrivals()

        self._run(self._experts, inbox.expand_x, inbox.scales if plan.params.quant_mode else None, self._expert_out)
        weights = rank.to_device(layer.weights[rank.id], name="expert_scales")
        out = rank.empty((batch.tokens, shape.hidden), shape.dtype, name="out")
        shared_x = self._run_shared(x, batch.tokens)
        results = Results(self._expert_out, inbox.info, inbox.recv_counts, weights, out, shared_x, x, self._constants)
        if plan.params.comm_quant_mode:
            results = packed(protocol, shape, results, received)

        protocol.combine(batch, results)
        judge.combined(out)
        return out

    def _count_arrivals(self) -> int:
        rank, inbox = self._rank, self._inbox
        received = int(rank.to_host(inbox.recv_counts)[0])
        sources = rank.to_host(inbox.info, received * INFO_WORDS)[::INFO_WORDS]
        self.tally.by_expert += rank.to_host(inbox.expert_counts)
        np.add.at(self.tally.by_source, sources, 1)
        return received

    def _run_shared(self, x: Pointer, tokens: int) -> Pointer | None:
        """The shared experts, where they have no ranks of their own."""
        rank, shape, gain = self._rank, self._plan.shape, self._plan.local_gain
        if gain is None:
            return None
        shared_x = rank.empty((tokens, shape.hidden), shape.dtype)
        gains, row_counts = rank.to_device([gain], name="gains"), rank.to_device([tokens], name="row_counts")
        self._run(Experts(1, gains, row_counts), x, None, shared_x)
        return shared_x

    def _run(self, experts: Experts, rows: Pointer, scales: Pointer | None, out: Pointer) -> None:
        hidden, blocks = self._plan.shape.hidden, self._protocol.blocks
        self._rank.launch(run_experts, experts, hidden, rows, scales, out, blocks=blocks)


def main(rank: Rank, plan: Plan) -> Tally:
    worker = Worker(rank, plan)
    for number in range(len(plan.layers)):
        worker.run_layer(number)
    return worker.tally
