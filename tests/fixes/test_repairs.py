"""A fix is tried before it is offered, and `--patch` writes the ones that worked."""

import inspect
import json
import os
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from kit import ROOT, cli, cli_here, git

import commsim
from commsim import cce

HERE = Path(__file__).parent
TRIED = "tried: the finding is gone and no new one appears"


@pytest.fixture(scope="module")
def gaps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gaps")
    path = Path(shutil.copy(HERE / "gaps.py", folder))
    shutil.copy(HERE / "hidden.py", folder)
    done = cli("gaps.py", "-n", 10, "--json", "--patch", "fixes.patch", cwd=folder)
    assert path.read_bytes() == (HERE / "gaps.py").read_bytes()
    git("apply", "fixes.patch", cwd=folder)
    names = [each.__name__ for each in runpy.run_path(str(path))["KERNELS"]]
    findings = {name: [] for name in names}
    for finding in json.loads(done.stdout)["findings"]:
        findings[names[finding["ranks"][0]]].append(finding)
    return SimpleNamespace(done=done, path=path, findings=findings, text=path.read_text())


def test_the_patch_leaves_only_the_finding_that_no_edit_mends(gaps):
    for name, findings in gaps.findings.items():
        works = name != "no_place_works"
        assert {(each["tried"], bool(each["fix"]), bool(each["edits"])) for each in findings} == {(works,) * 3}, name
    (left,) = commsim.run(runpy.run_path(str(gaps.path))["main"], 10).findings
    assert left.sites[0].function == "no_place_works"


@pytest.mark.parametrize("has_other_race", [False, True])
def test_a_fix_that_is_tried_on_a_spare_core_gives_the_same(has_other_race):
    """With the other race, the first trial is another than the cores' own findings suggest."""

    def kernel(flag, data, me):
        tile = cce.alloc_ub(64, np.int32)
        for _ in range(2000):  # enough work to be worth another core
            cce.pipe_barrier(cce.PIPE_ALL)
        if me == 0:
            cce.vector_dup(tile, 1, 1, 1, 1, 8, 8)
            if has_other_race:
                cce.copy_ubuf_to_gm(cce.map_virtual_addr(data, 1), tile, 0, 1, 1, 0, 0)
            cce.copy_ubuf_to_gm(cce.map_virtual_addr(flag, 1), tile, 0, 1, 1, 0, 0)
            return
        while True:
            cce.copy_gm_to_ubuf(tile, cce.map_virtual_addr(flag, 1), 0, 1, 1, 0, 0)
            cce.pipe_barrier(cce.PIPE_ALL)
            if tile[0]:
                break
        cce.copy_gm_to_ubuf(tile, cce.map_virtual_addr(data, 1), 0, 1, 1, 0, 0)

    def main(rank):
        rank.launch(kernel, rank.world.alloc(8, np.int32), rank.world.alloc(8, np.int32), rank.id)

    def run(cores):
        os.sched_setaffinity(0, cores)
        return commsim.run(main, schedule="late").findings

    cores = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(1) as thread, mock.patch.dict(os.environ, PYTHONUTF8="1"):  # so no warm start
        on_all, on_one = thread.map(run, (cores, cores[:1]))
    assert on_all == on_one
    assert [each.tried for each in on_all if each.kind == "race"] == [True] * (1 + 2 * has_other_race)


def test_the_host_runs_once_and_the_command_is_told(gaps):
    assert gaps.done.stderr.count("the host ran") == 10
    assert "git apply fixes.patch" in gaps.done.stderr


def test_findings_of_one_cause_share_one_edit(gaps):
    first, second = gaps.findings["one_cause"]
    assert (first["fix"], first["edits"]) == (second["fix"], second["edits"])
    assert first["edits"][0]["insert"] == [
        f"ops.{call}(PIPE_MTE2, PIPE_V, ops.EVENT_ID7)" for call in ("set_flag", "wait_flag")
    ]


def test_an_edit_moves_to_where_it_works(gaps):
    (finding,) = gaps.findings["in_condition"]
    assert f"after gaps.py:{finding['sites'][0]['line']}" in finding["fix"]
    assert "EVENT_ID7)\n    # This comment stays with its call.\n    tuple(" in gaps.text
    assert "    ops.sync_all()\n    if ops.get_block_idx() == 0:" in gaps.text
    assert len(gaps.findings["two_callers"][0]["edits"]) == 2
    assert "EVENT_ID7)\n    for row in range(1, 3):" in gaps.text
    assert {Path(edit["file"]).name for each in gaps.findings["in_library"] for edit in each["edits"]} == {"hidden.py"}


def racy(rank):
    def kernel():
        tile = cce.alloc_ub(8, np.float32)
        cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)
        cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)

    gm = rank.zeros(8, np.float32)
    rank.launch(kernel)


def test_a_closure_of_the_caller_is_tried_and_the_text_says_so():
    (finding,) = commsim.run(racy, 1).findings
    assert finding.tried
    assert f"{finding.fix}\n         {TRIED}\n" in str(finding)


def test_a_trial_can_start_a_thread_pool_as_compiling_does():
    def with_pool():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()

    def main(rank):
        rank.launch(with_pool)
        racy(rank)

    (finding,) = commsim.run(main, 1).findings
    assert finding.tried


def test_trials_can_be_left_out():
    (finding,) = commsim.run(racy, 1, try_fixes=False).findings
    assert (finding.tried, len(finding.edits)) == (False, 1)
    assert "not tried" in cli_here("bugs/signal-overtakes-data", "--no-fixes").stdout


def test_code_without_source_is_not_tried():
    exec(inspect.getsource(racy), variables := {"cce": cce, "np": np})
    (finding,) = commsim.run(variables["racy"], 1).findings
    assert not finding.tried
    assert "add cce.pipe_barrier(PIPE_MTE2) between lines 4 and 5\n         not tried\n" in str(finding)


def test_a_fix_that_brings_a_new_finding_is_not_shown():
    def main(rank):
        def kernel():
            tile = cce.alloc_ub(8, np.float32)
            cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)
            cce.pipe_barrier(cce.PIPE_ALL)
            if cce.get_block_idx() == 2:
                return
            if cce.get_block_idx() == 0:
                cce.copy_ubuf_to_gm(gm + 8, tile, 0, 1, 1, 0, 0)
            if cce.get_block_idx() == 1:
                cce.copy_gm_to_ubuf(tile, gm + 8, 0, 1, 1, 0, 0)

        gm = rank.zeros(16, np.float32)
        rank.launch(kernel, blocks=3)

    (finding,) = commsim.run(main, 1).findings
    assert (finding.edits, "sync_all" in finding.fix) == ((), False)
    assert finding.fix.startswith("let the writer raise a flag")


TWO_READERS = """\
import numpy as np
from commsim import cce


def kernel(gm):
    tile, result = cce.alloc_ub(64, np.float32), cce.alloc_ub(64, np.float32)
    cce.copy_gm_to_ubuf(tile, gm, 0, 1, 8, 0, 0)
    cce.vabs(result, tile, 1, 1, 1, 8, 8)
    cce.set_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)
    cce.wait_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)
    cce.copy_ubuf_to_gm(gm + 64, tile, 0, 1, 8, 0, 0)
"""


def test_unrelated_kernels_each_keep_their_own_fix(tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(TWO_READERS)
    kernels = [runpy.run_path(str(tmp_path / f"{name}.py"))["kernel"] for name in ("first", "second")]
    result = commsim.run(lambda rank: [rank.launch(each, rank.zeros(128, np.float32)) for each in kernels], 1)
    told = [(Path(each.sites[0].file).stem, Path(each.edits[0].file).stem, each.tried) for each in result.findings]
    assert sorted(told) == [("first", "first", True)] * 2 + [("second", "second", True)] * 2
    assert len({each.edits for each in result.findings}) == 2


SIMT = """\
import numpy as np
from commsim.simt import asc_vf_call, dim3, simt_vf, threadIdx


@simt_vf
def shift(data, out):
    data[threadIdx.x] = threadIdx.x
    out[threadIdx.x] = data[(threadIdx.x + 1) % 64]


def main(rank):
    data, out = rank.zeros(64, np.int32), rank.zeros(64, np.int32)
    rank.launch(lambda: asc_vf_call(shift, dim3(64), data, out))
    return rank.to_host(out)"""


def test_the_patch_adds_an_import_and_is_for_the_whole_checkout(tmp_path):
    (folder := tmp_path / "src" / "é b").mkdir(parents=True)
    git("init", cwd=tmp_path)
    (folder / "job.py").write_text(SIMT)
    done = cli_here("job.py", "-n", 1, "--chip", 950, "--patch", "fix.patch", cwd=folder)
    assert (done.returncode, TRIED in done.stdout) == (1, True), done.stdout
    git("apply", folder / "fix.patch", cwd=tmp_path)
    assert "threadIdx\nfrom commsim import simt\n" in (folder / "job.py").read_text()
    done = cli_here("job.py", "-n", 1, "--chip", 950, "--patch", "fix.patch", cwd=folder)
    assert (done.returncode, (folder / "fix.patch").read_bytes()) == (0, b"")


def test_a_patch_replaces_no_other_file(tmp_path):
    shutil.copy(ROOT / "examples" / "ring.py", tmp_path)
    done = cli_here("ring.py", "--patch", "ring.py", cwd=tmp_path)
    assert (done.returncode, "would overwrite a file of another kind" in done.stderr) == (2, True)
    assert "no file can be written" in cli_here("ring.py", "--patch", "ring.py/fix", cwd=tmp_path).stderr
    assert "writes that file too" in cli_here("ring.py", "--patch", "a", "--sarif", "./a", cwd=tmp_path).stderr


def test_an_accepted_finding_is_not_patched(tmp_path):
    lines = (ROOT / "examples" / "ring.py").read_text().splitlines(keepends=True)
    place = next(number for number, line in enumerate(lines) if "pipe_barrier" in line)
    (tmp_path / "ring.py").write_text("".join(lines[:place] + lines[place + 1 :]))
    done = cli_here("ring.py", "--accept", f"race:{place}:known", "--patch", "p", cwd=tmp_path)
    assert (done.returncode, "not tried" in done.stdout, (tmp_path / "p").read_bytes()) == (0, True, b"")


HEADER = (
    b"\xef\xbb\xbf#pragma once\n"
    b'#include "kernel_operator.h"\n'
    b"// \xb8\xb4\xd6\xc6\n"
    b"__aicore__ inline void Move(__gm__ float* from, AscendC::LocalTensor<float> tile, int rounds)\n"
    b"{\n"
    b"\tAscendC::GlobalTensor<float> gm;\n"
    b"\tgm.SetGlobalBuffer(from);\n"
    b"\tfor (int round = 0; round < rounds; ++round) // no braces\n"
    b"\t\tAscendC::DataCopy(tile, gm, 8);\n"
    b"\tif ASCEND_IS_AIV {\n"
    b"\t\tAscendC::DataCopy(gm[8],\n"
    b"\t\t\ttile, 8);\n"
    b"\t}\n"
    b"}"
).replace(b"\n", b"\r\n")
KERNEL = """\
#include "../common/move.h"
extern "C" __global__ __aicore__ void kernel(__gm__ float* data)
{
    AscendC::TPipe pipe;
    AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 32);
    Move(data, buffer.Get<float>(), 2);
}
"""
JOB = """\
import numpy as np
from commsim import native

def main(rank):
    rank.launch(native.load("far/link/kernel.cpp").kernel, rank.zeros(16, np.float32))
"""


def test_a_cpp_header_is_patched_in_its_own_dialect_and_keeps_its_bytes(tmp_path):
    for name, text in {"common/move.h": HEADER, "op/kernel.cpp": KERNEL.encode(), "job.py": JOB.encode()}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text)
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "link").symlink_to(tmp_path / "op")
    done = cli_here("job.py", "--patch", "fix.patch", cwd=tmp_path)
    assert (done.returncode, done.stdout.count(TRIED)) == (1, 2), done.stdout
    git("apply", "fix.patch", cwd=tmp_path)
    copy = b"\t\tAscendC::DataCopy(tile, gm, 8);\r\n"
    flag = b"\t\tAscendC::%sFlag<AscendC::HardEvent::MTE2_MTE3>(EVENT_ID5);\r\n"
    assert (tmp_path / "common" / "move.h").read_bytes() == (
        HEADER.replace(b") // no", b") { // no")
        .replace(copy, b"\t\tAscendC::PipeBarrier<PIPE_MTE2>();\r\n" + copy + b"\t}\r\n")
        .replace(b"AIV {\r\n", b"AIV {\r\n" + flag % b"Set" + flag % b"Wait")
    )
    assert cli_here("job.py", cwd=tmp_path).returncode == 0
