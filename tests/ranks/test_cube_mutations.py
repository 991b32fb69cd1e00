"""Every kind of synchronisation in the shipped cube kernels is needed, and its absence is reported."""

from collections import Counter
from unittest.mock import patch

import mutation
import pytest
from commsim.ranks import fft, matmul, matmul_allreduce
from commsim.ranks.fft.kernel import ALL_STORED, INPUT_READY
from commsim.ranks.matmul.outputs import FREE, FULL
from kit import kinds
from shipped_programs import plan_of

import commsim
from commsim import cce

STAGES = [("MTE2", "MTE1"), ("MTE1", "M"), ("M", "FIX")]
EVENTS = STAGES + [stage[::-1] for stage in STAGES]
KERNELS = ["split-n", "split-k"]


def run_without(program, params, is_deleted, instructions, ranks=1):
    """Calls of `instructions` are left out where `is_deleted(*operands)`."""
    plan = plan_of(program, params, ranks)

    def filtered(instruction):
        return lambda *operands: None if is_deleted(*operands) else instruction(*operands)

    def main(rank):
        with patch.multiple(cce, **{name: filtered(getattr(cce, name)) for name in instructions}):
            program.main(rank, plan)

    return commsim.run(main, ranks, try_fixes=False)


def six_items(kernel, **more):
    return matmul.Params(kernel=kernel, batch=1, m=32, n=190, k=32, tile_n=32, blocks=1, **more)


def is_event(first, then):
    return lambda src, dst, _: (src.name, dst.name) == (first, then)


def is_flag(*flag_ids):
    """For the operands of `ffts_cross_core_sync` and of `wait_flag_dev`."""
    return lambda *operands: (operands[1] >> 8 if len(operands) == 2 else operands[0]) in flag_ids


def racing_pipes(result):
    return [{site.pipe for site in finding.sites} for finding in result.findings if finding.kind == "race"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("event", EVENTS, ids="-".join)
def test_without_one_kind_of_event_its_pipes_race(kernel, event):
    result = run_without(matmul, six_items(kernel), is_event(*event), ["set_flag", "wait_flag"])
    assert set(event) in racing_pipes(result)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("event", EVENTS, ids="-".join)
@pytest.mark.parametrize(("instruction", "kind"), [("set_flag", "deadlock"), ("wait_flag", "event")])
def test_without_half_of_an_event(kernel, event, instruction, kind):
    assert kind in kinds(run_without(matmul, six_items(kernel), is_event(*event), [instruction]))


def test_split_k_needs_its_barrier_between_small_mmads():
    params = matmul.Params(batch=1, m=16, n=16, k=32, tile_k=16)
    assert racing_pipes(run_without(matmul, params, lambda pipe: pipe == cce.PIPE_M, ["pipe_barrier"])) == [{"M"}]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("flag", [FREE, FULL], ids=["free", "full"])
def test_without_one_direction_of_the_handshake_the_workspace_races(kernel, flag):
    both = ["ffts_cross_core_sync", "wait_flag_dev"]
    result = run_without(matmul, six_items(kernel, handshake=True), is_flag(flag, flag + 1), both)
    assert {"FIX", "MTE2"} in racing_pipes(result)


@pytest.mark.parametrize("flag", [FREE, FULL], ids=["free", "full"])
@pytest.mark.parametrize(("instruction", "kind"), [("ffts_cross_core_sync", "deadlock"), ("wait_flag_dev", "race")])
def test_without_one_core_s_side_of_the_handshake(flag, instruction, kind):
    result = run_without(matmul, six_items("split-k", handshake=True), is_flag(flag, flag + 1), [instruction])
    assert kind in kinds(result)


@pytest.mark.parametrize("flag", [ALL_STORED, INPUT_READY], ids=["all-stored", "input-ready"])
def test_the_fft_needs_its_flags_between_steps(flag):
    result = run_without(fft, fft.Params(6561, 2), is_flag(flag), ["ffts_cross_core_sync", "wait_flag_dev"])
    assert {"MTE3", "MTE2"} in racing_pipes(result)


@pytest.mark.parametrize("parity", [0, 1], ids=["written", "read"])
def test_the_fused_kernel_needs_both_meetings(parity):
    plan, meetings = (
        plan_of(matmul_allreduce, matmul_allreduce.Params(16, 500, 16, 1), 2),
        matmul_allreduce.kernel.Meetings,
    )

    def main(rank):
        meet, calls = meetings.meet, Counter()

        def every_other(self):
            calls[self] += 1
            if calls[self] % 2 == parity:
                meet(self)

        with patch.object(meetings, "meet", every_other):
            matmul_allreduce.main(rank, plan)

    assert {"FIX", "MTE2"} in racing_pipes(commsim.run(main, 2, try_fixes=False))


@pytest.mark.slow
def test_no_synchronising_line_can_go():
    shape = {"batch": 1, "m": 32, "n": 190, "k": 32, "tile_n": 32, "blocks": 1, "handshake": True}
    jobs = [
        mutation.scenario(matmul, 1, kernel="split-k", tile_k=16, **shape),
        mutation.scenario(matmul, 1, kernel="split-n", **shape),
        mutation.scenario(fft, 2, length=6561, batch=4),
        mutation.scenario(fft, 1, length=300, batch=1, blocks=2),
        mutation.scenario(matmul_allreduce, 2, m=16, n=500, k=16, blocks=1),
    ]
    modules = [matmul.kernels, matmul.outputs, matmul.pingpong, fft.kernel, fft.stages, matmul_allreduce.kernel]
    helpers = ["follow", "signal", "meet", "drain", "publish", "close"]
    assert mutation.survivors(modules, jobs, helpers, schedules=["early"]) == []
