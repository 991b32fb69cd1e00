"""Waits for a masked lane of the waiter's own warp, which have ended only because the writer's side ran first."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....diagnostics import thread_text
from ....diagnostics.findings import Finding
from ....log.thread_steps import Act, Purpose
from ....memory.buffer import label
from .steps import Steps
from .thread_causes import step_site


def check(steps: Steps) -> Iterator[Finding]:
    for number, step in enumerate(steps.entries):
        if step.purpose is Purpose.AWAITED and (masked := step.masked_writer) is not None:
            subject = label(step.target.name, step.target.itemsize, masked.offset, masked.offset + step.size)
            waits, sets = step_site(steps, number), step_site(steps, masked_write(steps, number))
            yield thread_text.own_warp(
                replace(waits, role="waits", subject=subject, thread=masked.reader),
                replace(sets, role="sets", subject=subject, thread=masked.writer),
            )


def masked_write(steps: Steps, read: int) -> int:
    masked = steps.entries[read].masked_writer
    assert masked is not None
    is_own = (steps.function[:read] == steps.function[read]) & (steps.act[:read] < Act.FENCE)
    return int(is_own.nonzero()[0][-masked.accesses_ago])
