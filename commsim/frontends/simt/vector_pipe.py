"""A block as the vector pipe runs it: to its end at once, unless its threads may be waiting for the scalar code.

Then that code goes on, as it does on the chip, and the block runs whenever the scalar unit waits.
"""

from collections.abc import Callable

from ...errors import Fault
from ...log.records import Stall, Wait
from ...machine.core import Core
from ...machine.queues import WaitCondition
from ...machine.simt.shared_ub import SharedUb
from ...pipes import Timeline
from ...waits.simt.block_records import BlockRecorder, can_stand_in, stand_in
from ...waits.simt.scalar_polls import ScalarPolls
from ...waits.simt.warp_waits import GaveWay
from ...waits.spin import spin_of
from .block import Block


def run_block(core: Core, make_block: Callable[[int], Block], issued: int, site: int) -> None:
    block, outbox = make_block(site), core.device.outbox
    if outbox.delivered < outbox.issued:  # threads access private GM directly, so what precedes them must be in it
        core.port.await_delivery(outbox.issued)
    core.waits.progressed()
    if SharedUb not in core.units:
        core.units[SharedUb] = SharedUb(core, ScalarPolls(spin_of(core)))
    block.memory.journal.begin(issued, site)
    if _run_or_repeat(core, block, issued):
        block.close()
        return
    has_ended = False

    def go_on() -> None:
        nonlocal has_ended
        spin, issuing = spin_of(core), core.issuing
        time, has_ended = spin.time, _advance(core, block, issued)
        core.background, core.issuing, core.has_given_way = None if has_ended else go_on, issuing, True
        spin.is_asleep &= spin.time == time  # what the scalar code knows of its loop is gone

    core.background = go_on
    core.queues.hold(Timeline.V, WaitCondition(lambda: has_ended, lambda: Stall(Wait.DELIVERY, -1, core.number)))
    core.units[SharedUb].gave_way(block.memory.journal.key)


def _run_or_repeat(core: Core, block: Block, issued: int) -> bool:
    """Returns whether it has ended."""
    spin, memory = spin_of(core), block.memory
    blocks, key = spin.rank.blocks, spin.rank.blocks.begin(core.number)
    if spin.rank.trials is not None:
        spin.rank.trials.paths.block_begins(*key)
    if key in blocks.kept and can_stand_in(blocks.kept[key], spin):
        stand_in(blocks.kept[key], spin, memory.journal)
        spin.threads_ended()
        memory.journal.end(issued)
        return True
    if blocks.room <= 0 or spin.is_changed or block.context.has_other_effects:
        return _advance(core, block, issued)
    recorder = BlockRecorder(block.context, memory, memory.journal, lambda: memory.random_bytes)
    if has_ended := _advance(core, block, issued):
        recorder.keep(key)
    return has_ended


def _advance(core: Core, block: Block, issued: int) -> bool:
    """Returns whether it has ended."""
    spin, before = spin_of(core), core.locate
    core.units[SharedUb].polls.access_ended()
    core.locate, spin.variables.threads, core.units[Block] = block.context.site, block.variables, block
    try:
        block.run()
    except GaveWay:
        return False
    except Fault as fault:
        fault.pipe, fault.site = Timeline.V, block.context.site() if fault.site is None else fault.site
        raise
    finally:
        core.locate, spin.variables.threads = before, None
        del core.units[Block]
    spin.threads_ended()
    block.memory.journal.end(issued)
    return True
