"""Random kernels on one core, against a model that keeps sets of operations and the state of every block of UB."""

from itertools import permutations
from random import Random

import numpy as np
import steps

import commsim
from commsim import cce

KERNELS, LINES, TURNS, BLOCKS = 250, 14, 3, 6
PIPES = ("S", "V", "MTE2", "MTE3")
CODE = {
    "load": "cce.copy_gm_to_ubuf(ub + 8 * {to}, x, 0, 1, {size}, 0, 0)",
    "store": "cce.copy_ubuf_to_gm(next(places), ub + 8 * {at}, 0, 1, {size}, 0, 0)",
    "add": "cce.set_vector_mask(0, 256**{size} - 1); cce.vadds(ub + 8 * {to}, ub + 8 * {at}, 1, 1, 1, 1, 8, 8)",
    "poke": "ub[8 * {to}] = 1",
    "peek": "ub[8 * {at}]",
    "flag": "cce.set_flag(cce.PIPE_{first}, cce.PIPE_{then}, 0); cce.wait_flag(cce.PIPE_{first}, cce.PIPE_{then}, 0)",
    "barrier": "cce.pipe_barrier(cce.PIPE_{pipe})",
}
PIPE_OF = {"load": "MTE2", "store": "MTE3", "add": "V", "poke": "S", "peek": "S"}


def draw(random, care):
    kind = random.choice(["flag", "flag", "barrier"] if random.random() < care else list(PIPE_OF))
    size = 1 if kind in ("poke", "peek") else random.randint(1, 2)
    at, to = random.randint(0, BLOCKS - size), random.randint(0, BLOCKS - size)
    first, then = random.choice(list(permutations(PIPES, 2)))
    to = at if abs(to - at) < size else to
    pipe = random.choice([*PIPES[1:], "ALL"])
    return {"kind": kind, "size": size, "at": at, "to": to, "first": first, "then": then, "pipe": pipe}


def expected(lines):
    """The pairs of lines that race, and the lines whose scalar load is uninitialised. Only word 0 of a block counts."""
    races, uninit_uses, past, is_uninit = set(), set(), [], [True] * BLOCKS
    complete, given = {pipe: set() for pipe in PIPES}, {pipe: set() for pipe in PIPES}
    for line, op in list(enumerate(lines)) * TURNS:
        kind, at, to = op["kind"], range(op["at"], op["at"] + op["size"]), range(op["to"], op["to"] + op["size"])
        if kind == "flag":
            complete[op["then"]] |= given[op["first"]] | complete[op["first"]] | complete["S"]
        elif kind == "barrier" and op["pipe"] == "ALL":
            complete["S"] = set(range(len(past)))
        elif kind == "barrier":
            complete[op["pipe"]] |= given[op["pipe"]]
        else:
            pipe = PIPE_OF[kind]
            reads = set(at if kind in ("store", "add", "peek") else ())
            writes = set(to if kind in ("load", "add", "poke") else ())
            before = complete[pipe] | complete["S"] | (given["S"] if pipe == "S" else set())
            for number, (other, read, written) in enumerate(past):
                if number not in before and (written & (reads | writes) or read & writes):
                    races.add(frozenset((other, line)))
            if kind == "peek" and is_uninit[at[0]]:
                uninit_uses.add(line)
            if writes:
                is_uninit[to.start : to.stop] = [kind == "add" and is_uninit[block] for block in at]
            if kind != "peek":
                given[pipe].add(len(past))
                past.append((line, reads, writes))
    return races, uninit_uses


def source(lines):
    body = "".join(f"        {CODE[op['kind']].format(**op)}\n" for op in lines)
    return f"def kernel(x, places):\n    ub = cce.alloc_ub(128, 'int32')\n    for _ in range({TURNS}):\n{body}"


def main(rank, sources):
    x = rank.zeros(16, np.int32)
    for number, text in enumerate(sources):
        names, y = {"cce": cce}, rank.empty(16 * LINES * TURNS, np.int32)
        exec(compile(text, f"kernel{number}", "exec"), names)
        rank.launch(names["kernel"], x, (y + 16 * place for place in range(LINES * TURNS)))


def test_exactly_the_model_s_races_and_uses_of_uninit_are_found():
    random = Random(0)
    kernels = [[draw(random, care=0.3 + 0.6 * number / KERNELS) for _ in range(LINES)] for number in range(KERNELS)]
    found = {f"kernel{number}": (set(), set()) for number in range(KERNELS)}
    for finding in commsim.run(main, 1, args=([source(lines) for lines in kernels],)).findings:
        races, uninit_uses = found[finding.sites[0].file]
        if finding.kind == "race":
            races.add(frozenset(site.line - 4 for site in finding.sites))
        else:
            assert finding.kind == "uninitialized", str(finding)
            uninit_uses.add(finding.sites[0].line - 4)
    for number, lines in enumerate(kernels):
        assert found[f"kernel{number}"] == expected(lines), source(lines)
    assert KERNELS / 10 < sum(not races for races, _ in found.values()) < KERNELS / 2


def test_the_last_turn_of_a_loop_is_in_flight_though_an_earlier_one_had_its_operands():
    def kernel(w):
        tiles = [cce.alloc_ub(8, np.int32) for _ in range(2)]
        for turn in range(3):
            cce.pipe_barrier(cce.PIPE_ALL)
            cce.copy_gm_to_ubuf(tiles[turn % 2], w.out, 0, 1, 1, 0, 0)  # load
        cce.copy_ubuf_to_gm(w.out + 8, tiles[0], 0, 1, 1, 0, 0)  # store

    assert steps.marks(steps.only(steps.run(kernel, 1), "race")) == ["load", "store"]


def test_a_repeated_load_into_l0_is_no_race_whatever_other_cores_do_between():
    """Filling an array makes more patterns than the engine remembers."""

    def kernel(gm):
        if not cce.is_cube():
            cce.wait_flag_dev(0)
            ub = cce.alloc_ub(5000, np.int32)
            for i in range(5000):
                ub[i] = i
            cce.ffts_cross_core_sync(cce.PIPE_MTE3, 0x121)
            return
        l1, l0a = cce.alloc("l1", 256, np.float16), cce.alloc("l0a", 256, np.float16)
        cce.copy_gm_to_cbuf(l1, gm, 0, 1, 16, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.load_cbuf_to_ca(l0a, l1, 0, 1, 1, 0, 0, False, 0)
        cce.ffts_cross_core_sync(cce.PIPE_MTE2, 0x021)
        cce.wait_flag_dev(1)
        cce.load_cbuf_to_ca(l0a, l1, 0, 1, 1, 0, 0, False, 0)

    result = commsim.run(lambda rank: rank.launch(kernel, rank.zeros(256, np.float16), kind="mix"), 1, schedule="early")
    assert result.findings == []
