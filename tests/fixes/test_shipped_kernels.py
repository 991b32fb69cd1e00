"""`--patch` and `needless` on copies of the shipped kernels, with real edits of their files."""

import ast
import json
import pickle
import shutil
from collections import Counter
from pathlib import Path

import mutation
import pytest
from commsim.ranks import collectives, erf, fft, matmul, matmul_allreduce, moe, sparse_matmul, vector_add
from kit import ROOT, cli_here, git

RANKS = ROOT / "ranks"
NO_BYTECODE = shutil.ignore_patterns("__pycache__")
HELPERS = ["sync", "follow", "_follow", "_order"]
OTHERS = ("dcci", "dsb", "ffts_cross_core_sync", "wait_flag_dev", "while")
JOB = """\
import pickle, sys
from pathlib import Path
import commsim.ranks

sys.dont_write_bytecode = True
commsim.ranks.__path__[:] = [str(Path("kernels").absolute())]
program, args = pickle.loads(Path("job.pickle").read_bytes())

def main(rank):
    program(rank, *args)
"""
UNEVEN = {"tokens": [3, 0, 5], "hidden": 40, "experts": 6, "top_k": 2, "layers": 3}
SIX_TILES = {"batch": 1, "m": 32, "n": 190, "k": 32, "tile_n": 32, "blocks": 1, "handshake": True}
SMALL = {"rows": 4, "columns": 40, "blocks": 1}
JOBS = {
    "moe": lambda: [
        mutation.scenario(moe, 3, **UNEVEN),
        mutation.scenario(moe, 3, protocol="v2", quant_mode=2, comm_quant_mode=2, const_experts=4, **UNEVEN),
        mutation.scenario(moe, 3, protocol="shmem", **UNEVEN),
        mutation.scenario(moe, 1, tokens=2, hidden=90_000, experts=2, top_k=2, blocks=1),
    ],
    "collectives": lambda: [
        mutation.scenario(collectives, 2, operation="attention", batch=2, heads=2, lora=130, **SMALL),
        mutation.scenario(collectives, 2, operation="all-reduce-add-all-reduce", **SMALL | {"columns": 9000}),
    ],
    "matmul": lambda: [
        mutation.scenario(matmul, 1, kernel="split-k", tile_k=16, **SIX_TILES),
        mutation.scenario(matmul, 1, kernel="split-n", **SIX_TILES),
    ],
    "fft": lambda: [mutation.scenario(fft, 2, length=6561, batch=4)],
    "matmul_allreduce": lambda: [mutation.scenario(matmul_allreduce, 2, m=16, n=500, k=16, blocks=1)],
    "erf": lambda: [mutation.scenario(erf, 1)],
    "sparse_matmul": lambda: [mutation.scenario(sparse_matmul, 1, chip="950", dtype="float16")],
    "vector_add": lambda: [mutation.scenario(vector_add, 1, chip="950")],
}


@pytest.fixture
def command(tmp_path):
    shutil.copytree(RANKS, tmp_path / "kernels", ignore=NO_BYTECODE)
    (tmp_path / "job.py").write_text(JOB)

    def call(name, job, *options):
        (tmp_path / "job.pickle").write_bytes(pickle.dumps((job.main, job.args)))
        done = cli_here(
            name, "job.py", "-n", job.ranks, "--chip", job.options["chip"], "--json", *options, cwd=tmp_path
        )
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    return call


def without(removal):
    lines = Path(removal.file).read_text().splitlines(keepends=True)
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, ast.Expr) and node.lineno in removal.lines:
            lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + "pass\n"] * (
                node.end_lineno - node.lineno + 1
            )
    return "".join(lines)


def barriers_and_flag_pairs(package):
    files = [type("Module", (), {"__file__": str(each)}) for each in sorted((RANKS / package).glob("*.py"))]
    found = [each for each in mutation.removals(files, HELPERS) if not any(name in each.source for name in OTHERS)]
    return [each for each in found if len(each.lines) == 2 or "_flag(" not in each.source]


@pytest.mark.slow
@pytest.mark.parametrize("package", JOBS)
def test_the_patch_mends_a_removal_and_none_that_is_offered_fails(package, command, tmp_path):
    jobs, outcomes = JOBS[package](), Counter()
    for removal in barriers_and_flag_pairs(package):
        copy = tmp_path / "kernels" / Path(removal.file).relative_to(RANKS)
        copy.write_text(without(removal))
        runs = ((each, command("run", each, "--schedule", "early", "--patch", "p")) for each in jobs)
        job, told = next((each for each in runs if not each[1]["ok"]), (None, None))
        outcome = "not reported" if job is None else "not mended"
        if job and (tmp_path / "p").read_bytes():
            git("apply", "p", cwd=tmp_path)
            left, promised = command("run", job)["findings"], [each for each in told["findings"] if each["tried"]]
            if len(left) > len(told["findings"]) - len(promised):
                outcome = "failed"
            outcome = outcome if left else "mended"
            shutil.copytree(RANKS / package, tmp_path / "kernels" / package, dirs_exist_ok=True, ignore=NO_BYTECODE)
        shutil.copy(removal.file, copy)
        outcomes[outcome] += 1
        print(outcome, removal)
    print(package, dict(outcomes))
    assert outcomes["failed"] == 0
    assert outcomes["mended"] >= 9 * outcomes["not mended"]


@pytest.mark.slow
@pytest.mark.parametrize("package", JOBS)
def test_all_the_advice_of_needless_leaves_a_job_clean_and_right(package, command, tmp_path):
    for job in JOBS[package]():
        told = command("needless", job, "--patch", "p")
        print(package, told["examined"], "lines ran;", [len(each["lines"]) for each in told["needless"]], "can go")
        assert (told["ok"], "no replay" not in told["cut_short"]) == (True, True)
        if told["needless"]:
            git("apply", "p", cwd=tmp_path)
            assert command("explore", job, "--schedules", 3)["findings"] == []
            git("apply", "--reverse", "p", cwd=tmp_path)
