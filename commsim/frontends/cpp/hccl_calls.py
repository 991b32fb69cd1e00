"""The engine's side of the `Hccl<>` client in ascendc/hccl.h. A call hands a task over, or waits for one."""

import ctypes
from functools import partial

import numpy as np

from ...machine.core import issuing_core
from ...machine.pointer import Pointer
from ...machine.servers import Server, Servers
from .hccl_tasks import Part, batch_write, exchange, item_size, reduction


class HcclCalls:
    """`group` is a number among the rank's groups. Counts and strides are in elements."""

    def hccl_batch_write(self, group: int, handle: int, items: Pointer, count: int) -> None:
        _server(group).submit(issuing_core(), handle, partial(batch_write, items, count))

    def hccl_collective(
        self, group: int, handle: int, repeat: int, task: str, send: Pointer, send_stride: int, receive: Pointer,
        receive_stride: int, count: int, data_type: int, operation: int,
    ) -> None:  # fmt: skip
        """Member m's part starts m strides in. A negative `operation` is no reduction."""
        server, size = _server(group), item_size(data_type)
        members = range(len(server.group.members))
        sent, received = (
            [Part(start.view(np.uint8) + (m * stride + repeat * count) * size, count * size) for m in members]
            for start, stride in ((send, send_stride), (receive, receive_stride))
        )
        reduce = None if operation < 0 else reduction(data_type, operation)
        server.submit(issuing_core(), handle, partial(exchange, server, task, sent, received, reduce))

    def hccl_all_to_all_v(
        self, group: int, handle: int, repeat: int, send: Pointer, send_counts: int, send_offsets: int, send_type: int,
        receive: Pointer, receive_counts: int, receive_offsets: int, receive_type: int,
    ) -> None:  # fmt: skip
        """The counts and the offsets are addresses of arrays on the kernel's stack."""
        server = _server(group)
        table = ctypes.c_uint64 * len(server.group.members)

        def parts(start: Pointer, counts: int, offsets: int, size: int) -> list[Part]:
            pairs = zip(table.from_address(counts), table.from_address(offsets), strict=True)
            return [
                Part(start.view(np.uint8) + (offset + repeat * count) * size, count * size) for count, offset in pairs
            ]

        sent = parts(send, send_counts, send_offsets, item_size(send_type))
        received = parts(receive, receive_counts, receive_offsets, item_size(receive_type))
        server.submit(issuing_core(), handle, partial(exchange, server, "AlltoAllV", sent, received))

    def hccl_wait(self, group: int, handle: int, count: int) -> None:
        _server(group).wait(issuing_core(), handle, count)

    def hccl_finalize(self, group: int) -> None:
        _server(group).wait_for_all(issuing_core())


def _server(group: int) -> Server:
    servers: Servers = issuing_core().units[Servers]
    return servers[group]
