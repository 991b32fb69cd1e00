"""The library orders what upstream promises and no more. Each litmus races unless `fixed` is true."""

import numpy as np
import pytest

import commsim
from commsim import cce, shmem
from commsim.shmem import ADD, GE, SET, Tensor

WORDS = 40_000  # more than one staging buffer holds
LITMUS = []


def litmus(kernel):
    LITMUS.append(kernel)
    return kernel


class Scene:
    def __init__(self, rank, name):
        self.me, self.peer = rank.id, 1 - rank.id
        self.x = rank.to_device(np.arange(1, WORDS + 1, dtype=np.int32), name=f"{name}.x")
        self.y = rank.zeros(WORDS, np.int32, name=f"{name}.y")
        self.inbox = rank.world.alloc(WORDS, np.int32, name=f"{name}.inbox")
        self.flag = rank.world.alloc(16, np.int32, name=f"{name}.flag")
        self.block = shmem.create_shmem_tensor(rank.world, np.int32, (2, 64), name=f"{name}.block")
        self.rows = Tensor(self.x, (2, 64))

    def tell(self, op=SET):
        shmem.aclshmemx_signal_op(self.flag, 1, op, self.peer)

    def listen(self):
        shmem.aclshmem_signal_wait_until(self.flag, GE, 1)
        shmem.aclshmem_quiet()  # frees the staging area for the next copy


@litmus
def put_then_set(s, fixed):
    shmem.aclshmem_put_nbi(s.inbox, s.x, WORDS, s.peer)  # races
    if fixed:
        shmem.aclshmem_quiet()
    s.tell(SET)
    s.listen()
    shmem.aclshmem_get(s.y, s.inbox, 64, s.me)  # races


@litmus
def put_then_add(s, fixed):
    shmem.aclshmem_put_nbi(s.inbox, s.x, 64, s.peer)  # races
    s.tell(ADD if fixed else SET)
    s.listen()
    shmem.aclshmem_get(s.y, s.inbox, 64, s.me)  # races


@litmus
def two_puts_share_the_staging_area(s, fixed):
    shmem.aclshmem_put_nbi(s.inbox, s.x, 64, s.peer)  # races
    if fixed:
        shmem.aclshmem_fence()
    shmem.aclshmem_put_nbi(s.flag, s.x, 1, s.peer)  # races


@litmus
def only_a_plain_put_flushes_the_cache(s, fixed):
    shmem.aclshmem_ptr(s.inbox, s.me)[0] = 5  # races
    if fixed:
        shmem.aclshmem_put(s.inbox + 64, s.x, 8, s.peer)
    else:
        shmem.aclshmem_iput(s.inbox + 64, s.x, 2, 2, 8, s.peer)
    shmem.aclshmem_barrier_all()
    shmem.aclshmem_g(s.inbox, s.peer)  # races


@litmus
def put_signal_flushes_the_cache(s, fixed):
    shmem.aclshmem_ptr(s.inbox, s.me)[0] = 5  # races
    if fixed:
        shmem.aclshmem_put_signal(s.inbox + 64, s.x, 8, s.flag, 1, SET, s.peer)
    else:
        s.tell(ADD)
    shmem.aclshmem_signal_wait_until(s.flag, GE, 1)
    shmem.aclshmem_g(s.inbox, s.peer)  # races


@litmus
def two_puts_to_one_place(s, fixed):
    shmem.aclshmem_put_nbi(s.inbox, s.x, 64, s.peer)  # races
    if fixed:
        shmem.aclshmem_fence()
    shmem.aclshmem_put_nbi(s.inbox, s.x + 64, 64, s.peer)  # races


@litmus
def element_then_signal(s, fixed):
    shmem.aclshmem_p(s.inbox, 7, s.peer)  # races
    if fixed:
        shmem.aclshmem_fence()
    s.tell()
    s.listen()
    shmem.aclshmem_g(s.inbox, s.me)  # races


@litmus
def get_then_use(s, fixed):
    shmem.aclshmem_get_nbi(s.y, s.inbox, 64, s.peer)  # races
    if fixed:
        shmem.aclshmem_quiet()
    s.y[3]  # races


@litmus
def get_then_release(s, fixed):
    shmem.aclshmem_get_nbi(s.y, s.inbox, 64, s.peer)  # races
    if fixed:
        shmem.aclshmem_quiet()
    s.tell(SET)
    s.listen()
    shmem.aclshmem_put(s.inbox, s.x, 64, s.me)  # races


@litmus
def put_with_signal(s, fixed):
    if fixed:
        shmem.aclshmem_putmem_signal_nbi(s.inbox, s.x, 256, s.flag, 1, ADD, s.peer)
    else:
        shmem.aclshmem_atomic_inc(s.flag, s.peer)
        shmem.aclshmem_putmem(s.inbox, s.x, 256, s.peer)  # races
    s.listen()
    shmem.aclshmem_get(s.y, s.inbox, 64, s.me)  # races


@litmus
def sync_is_no_barrier(s, fixed):
    shmem.aclshmem_put_nbi(s.inbox, s.x, 64, s.peer)  # races
    (shmem.aclshmem_barrier_all if fixed else shmem.aclshmem_sync_all)()
    shmem.aclshmem_get(s.y, s.inbox, 64, s.me)  # races


@litmus
def sync_covers_stores(s, fixed):
    shmem.aclshmem_ptr(s.inbox, s.me)[0] = 5  # races
    if fixed:
        shmem.aclshmem_sync_all()
    shmem.aclshmem_get(s.y, s.inbox, 1, s.peer)  # races


@litmus
def signal_needs_pred(s, fixed):
    put = shmem.shmem_put(s.rows, (0, 0), s.block, s.peer)  # races
    shmem.shmem_signal(s.block, 0, 1, target_pe=s.peer, pred=[put] if fixed else [])
    shmem.shmem_get(s.block, s.me, out=s.y, pred=[shmem.shmem_wait_until(s.block, 0, 1)])  # races


@litmus
def barrier_needs_pred(s, fixed):
    cleared = shmem.shmem_clear_data(s.block)  # races
    passed = shmem.shmem_barrier_all(s.block, [cleared] if fixed else [])
    shmem.shmem_put(s.rows, (0, 0), s.block, s.peer, put_op=ADD, pred=[passed])  # races


@litmus
def clear_needs_pred(s, fixed):
    added = shmem.shmem_signal(s.block, 0, 1, target_pe=s.me, sig_op=ADD)  # races
    shmem.shmem_clear_signal(s.block, pred=[added] if fixed else [])  # races


@litmus
def a_result_orders_its_user(s, fixed):
    got = shmem.shmem_get(s.block, s.me, (1, 64), out=s.y)  # races
    shmem.shmem_put(got if fixed else Tensor(s.y, (1, 64)), (1, 0), s.block, s.peer)  # races


@litmus
def raw_instructions_need_complete(s, fixed):
    tile = cce.alloc_ub(128, np.int32)
    loaded = shmem.shmem_load(s.block, s.me, out=tile)  # races
    if fixed:
        shmem.complete(loaded)
    tile[0]  # races


def run_all(fixed):
    def main(rank):
        shmem.aclshmem_init(rank)
        for kernel in LITMUS:
            rank.launch(kernel, Scene(rank, kernel.__name__), fixed)
            rank.barrier()

    return commsim.explore(main, schedules=2, try_fixes=False)


@pytest.fixture(scope="module")
def broken():
    return run_all(fixed=False).findings


@pytest.mark.parametrize("kernel", LITMUS)
def test_missing_order_is_a_race_at_the_callers_lines(broken, kernel):
    found = [finding for finding in broken if finding.sites[0].function == kernel.__name__]
    assert [finding.kind for finding in found] == ["race"]
    assert all(site.file == __file__ and site.source.endswith("# races") for site in found[0].sites)


@pytest.mark.parametrize(("kernel", "cure"), [(put_then_set, "aclshmem_quiet()"), (signal_needs_pred, "`pred`")])
def test_the_fix_is_in_the_librarys_terms(broken, kernel, cure):
    assert [cure in each.fix for each in broken if each.sites[0].function == kernel.__name__] == [True]


def test_promised_order_is_quiet():
    assert run_all(fixed=True).findings == []


def test_a_signal_may_be_raised_step_by_step():
    def kernel(s):
        for step in range(4):
            shmem.aclshmem_put(s.inbox + 64 * step, s.x + 64 * step, 64, s.peer)
            shmem.aclshmemx_signal_op(s.flag, step + 1, SET, s.peer)
        for step in range(4):
            shmem.aclshmem_signal_wait_until(s.flag, GE, step + 1)
            shmem.aclshmem_get(s.y + 64 * step, s.inbox + 64 * step, 64, s.me)

    def main(rank):
        scene = Scene(rank, "steps")
        rank.launch(kernel, scene)
        return rank.to_host(scene.y, 256).tolist()

    result = commsim.explore(main, schedules=4)
    assert result.findings == []
    assert result.outputs == [list(range(1, 257))] * 2


@pytest.mark.parametrize("signals", [1, 2])
def test_pyptos_barrier_is_safe_to_repeat_only_on_two_signals(signals):
    def main(rank):
        gates = [shmem.create_shmem_signal(rank.world, name=f"gate{i}") for i in range(signals)]

        def kernel():
            passed = []
            for step in range(6):
                passed = [shmem.shmem_barrier_all(gates[step % signals], passed)]

        rank.launch(kernel)

    assert commsim.explore(main, ranks=3, schedules=2).ok == (signals == 2)
