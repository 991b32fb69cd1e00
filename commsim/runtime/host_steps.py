"""The one way from a rank's host to its device. Each step is recorded as it is taken, for replays."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from ..errors import Fault
from ..machine.core import current_actor
from ..machine.pipeline import Issuing
from .messages import GroupGrant, GroupRequest
from .recording import Recording
from .scheduler import Scheduler

RequestGroup = Callable[[GroupRequest], GroupGrant]
T = TypeVar("T")
_HOST_STEP = 100  # what a launch or a barrier counts for in the host's instruction limit


class HostSteps:
    def __init__(self, scheduler: Scheduler, request_group: RequestGroup, recording: Recording) -> None:
        self.recording = recording
        self.pending_values: Callable[[], Collection[object]] = tuple
        """The kernels on streams that may be yet to run, with their arguments."""
        self._outer_call = ""
        self.attach(scheduler, request_group)

    def attach(self, scheduler: Scheduler, request_group: RequestGroup) -> None:
        """A replay has a new device, so a step must look these up when it is taken."""
        self.scheduler, self.device, self.host = scheduler, scheduler.device, scheduler.host
        self.request_group = request_group

    def do(self, step: Callable[[], T]) -> T:
        self.recording.add(step, self.host.locate())
        return step()

    def do_waiting(self, step: Callable[[], T]) -> T:
        """For a step during which kernels can run. They see Python's variables as they are now."""
        self.keep_values()
        return self.do(step)

    def keep_values(self) -> None:
        if values := self.pending_values():
            self.recording.add_values(*values)

    def begin(self, call: str) -> None:
        """The job makes a call that only the host may make."""
        if current_actor() is not self.host:
            raise Fault("host-call-in-kernel.free" if call == "rank.free" else "host-call-in-kernel", call=call)
        self.host.issuing = Issuing(self._outer_call or call)

    def count(self, call: str, instructions: int = _HOST_STEP) -> None:
        """`begin`, for a call that counts towards the host's limit of instructions."""
        self.begin(call)
        self.do(partial(self._count, instructions))

    def check_limit(self) -> None:
        """A host that waits in every round never comes to the end of a time slice, where that is otherwise done."""
        if self.host.instructions >= self.device.limits.instructions:
            self.do(lambda: self.host.waits.end_slice())

    @contextmanager
    def calling(self, call: str) -> Iterator[None]:
        """Within it, findings name a call of a C++ program in place of the methods that carry it out."""
        self._outer_call = call
        self.count(call, _HOST_STEP // 10)
        self.check_limit()
        try:
            yield
        finally:
            self._outer_call = ""

    def _count(self, instructions: int) -> None:
        self.host.waits.progressed()
        self.host.instructions += instructions
        if self.host.instructions >= self.host.slice_ends:
            self.host.waits.end_slice()
