"""A buffer whose two halves take turns, and the events that guard them."""

from collections.abc import Iterator
from contextlib import contextmanager

from commsim import cce
from commsim.cce import Pipe


def follow(earlier: Pipe, later: Pipe, event_id: int) -> None:
    cce.set_flag(earlier, later, event_id)
    cce.wait_flag(earlier, later, event_id)


class PingPong:
    """Each half has a "filled" event from the writing pipe to the reading one, and a "free" event back."""

    def __init__(self, writer: Pipe, reader: Pipe, event_ids: tuple[int, int]) -> None:
        self._writer, self._reader, self._event_ids = writer, reader, event_ids
        self.half = 0
        for event_id in event_ids:
            cce.set_flag(reader, writer, event_id)  # both halves start free

    @contextmanager
    def filling(self) -> Iterator[None]:
        event_id = self._event_ids[self.half]
        cce.wait_flag(self._reader, self._writer, event_id)  # the half's last contents have been read
        yield
        cce.set_flag(self._writer, self._reader, event_id)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Afterwards it is the other half's turn."""
        event_id = self._event_ids[self.half]
        cce.wait_flag(self._writer, self._reader, event_id)  # the half's new contents have arrived
        yield
        cce.set_flag(self._reader, self._writer, event_id)
        self.half ^= 1

    def drain(self) -> None:
        """A "free" event that stayed set would let the next user's first wait pass too early."""
        for event_id in self._event_ids:
            cce.wait_flag(self._reader, self._writer, event_id)
