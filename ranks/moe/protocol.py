"""What a protocol is to the host. Adding one is a subclass, and a row in `params.PROTOCOLS`."""

from abc import ABC, abstractmethod

import numpy as np

import commsim
from commsim import Group

from .operands import INFO_WORDS, Batch, Inbox, Outbox, Results
from .shape import MIB, Shape

DEFAULT_BLOCKS = 2


class Protocol(ABC):
    """One rank's end of the exchange. It allocates its windows once, and every later call reuses them."""

    def __init__(self, group: Group, shape: Shape, blocks: int = DEFAULT_BLOCKS) -> None:
        self.check_window(shape, group.window_bytes)
        self.rank = rank = group.owner
        self.member = group.rank_id
        self.blocks = min(blocks, rank.chip.vector_cores)
        """The kernels' cores wait for one another, so all must run at once."""

    @staticmethod
    @abstractmethod
    def window_bytes(shape: Shape) -> int:
        """What the data window must hold."""

    def inbox(self, shape: Shape, dtype: np.dtype) -> Inbox:
        """Room for all that this protocol's dispatch delivers, with rows of type `dtype`."""
        rank, rows = self.rank, shape.most_received(self.member)
        return Inbox(
            rank.zeros((rows, shape.hidden), dtype, name="expand_x"),
            rank.zeros((rows, INFO_WORDS), np.int32, name="combine_info"),
            rank.empty(len(shape.targets_of(self.member)), np.int64, name="expert_token_nums"),
            rank.empty(1, np.int32, name="recv_counts"),
        )

    @abstractmethod
    def dispatch(self, batch: Batch, outbox: Outbox, inbox: Inbox) -> None: ...

    @abstractmethod
    def combine(self, batch: Batch, results: Results) -> None: ...

    @classmethod
    def check_window(cls, shape: Shape, available: int) -> None:
        needed = cls.window_bytes(shape)
        if needed > available:
            raise commsim.InputError(
                f"the window is too small: {shape.batch} `tokens` a rank need `window_bytes` of {needed} "
                f"(HCCL_BUFFSIZE={buffsize(needed)}, in MiB), and it is {available}; "
                f"run with --window-bytes {needed}, or with fewer tokens"
            )


def buffsize(window_bytes: int) -> int:
    return max(1, -(-window_bytes // MIB))


def pypto_shared_targets(batch: Batch) -> list[int]:
    """Where pypto sends a rank's tokens for the shared expert. Shared ranks serve themselves, and equal runs."""
    shape, rank = batch.shape, batch.rank
    if not shape.shared_ranks:
        return []
    if rank < shape.shared_ranks:
        return [rank]
    return [(rank - shape.shared_ranks) * shape.shared_ranks // shape.expert_ranks]
