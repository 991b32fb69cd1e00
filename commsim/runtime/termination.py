"""Letting a block tidy up before SIGTERM or SIGHUP ends the process."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(BaseException):
    """What `KeyboardInterrupt` is to SIGINT."""


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """The process still ends by the signal, after the block. A signal that the caller handles or ignores stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    caught = [each for each in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(each) == signal.SIG_DFL]
    process, received = os.getpid(), list[int]()

    def unwind(number: int, _: object) -> None:
        if os.getpid() != process:  # a forked child, such as an executor's worker, has nothing to tidy up
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
        elif not received:  # a closing terminal sends SIGHUP twice
            received.append(number)
            raise Terminated

    try:
        for each in caught:
            signal.signal(each, unwind)
        yield
    finally:
        try:
            for each in caught:
                signal.signal(each, signal.SIG_DFL)
        finally:
            if received:
                signal.signal(received[0], signal.SIG_DFL)
                os.kill(process, received[0])
