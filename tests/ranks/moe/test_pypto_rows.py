"""pypto's MoE cases, against its goldens and against NumPy."""

import shutil

import kit
import numpy as np
import pytest

GOLDENS = kit.SHARED / "cases" / "pypto-golden"
COLUMNS = "operation,case_name,input_dtype,batch_size,hidden_size,shared_expert_num,routed_expert_num,top_k,world_size"


def run_golden(folder):
    return kit.cli("run", next(folder.glob("*.csv")), "--golden", folder)


def run_rows(tmp_path, *rows):
    (tmp_path / "cases.csv").write_text("\n".join([COLUMNS + ",use_v2", *rows]))
    return kit.cli("run", tmp_path / "cases.csv")


def spoiled(tmp_path, case, file, dtype, where, value):
    folder = shutil.copytree(GOLDENS / case, tmp_path / case, copy_function=shutil.copyfile)
    data = np.fromfile(folder / file, dtype)
    data[where] = value
    data.tofile(folder / file)
    return run_golden(folder)


@kit.needs_shared
@pytest.mark.parametrize(
    "folder", sorted([*GOLDENS.glob("dispatch*"), *GOLDENS.glob("combine*")]), ids=lambda p: p.name
)
def test_goldens_match_bit_for_bit(folder):
    done = run_golden(folder)
    assert (done.returncode, "bit for bit" in done.stdout) == (0, True), done.stdout + done.stderr


@kit.needs_shared
@pytest.mark.parametrize(
    ("case", "file", "where", "named"),
    [
        ("dispatch_w4_b8_h256_e16_k4", "y_rank_2.bin", -1, "on rank 2, y[127, 255]"),
        ("combine_w2_b3_h64_e4_k2", "out_rank_1.bin", 70, "on rank 1, out[1, 6]"),
    ],
)
def test_a_spoiled_golden_is_a_mismatch(tmp_path, case, file, where, named):
    done = spoiled(tmp_path, case, file, np.uint16, where, 0x4300)
    assert (done.returncode, named in done.stdout) == (1, True), done.stdout


@kit.needs_shared
@pytest.mark.parametrize(
    ("case", "file"),
    [
        ("dispatch_w4_b8_h256_e16_k4", "expert_ids_rank_1.bin"),
        ("combine_w2_b3_h64_e4_k2", "dispatch/combine_info_rank_1.bin"),
    ],
)
def test_an_impossible_input_is_refused(tmp_path, case, file):
    done = spoiled(tmp_path, case, file, np.int32, 0, 99)
    assert (done.returncode, file.rpartition("/")[2] in done.stderr) == (2, True), done.stderr


@kit.needs_shared
def test_a_route_that_never_returns_is_bad_input_and_no_hang(tmp_path):
    done = spoiled(tmp_path, "combine_w2_b3_h64_e4_k2", "dispatch/recv_counts_rank_1.bin", np.int32, 0, 1)
    assert (done.returncode, "0 times, not once" in done.stderr) == (2, True), done.stderr


@kit.needs_shared
@pytest.mark.parametrize(("operation", "rows"), [("MoeDispatch", 1), ("MoeDistributedCombine", 2)])
def test_upstreams_full_size_rows(operation, rows):
    done = kit.cli("run", kit.SHARED / "cases" / "pypto-st" / f"{operation}_st_test_cases.csv")
    assert (done.returncode, done.stdout.count("bit for bit")) == (0, rows), done.stdout + done.stderr


def test_other_shapes_verify_without_a_golden(tmp_path):
    done = run_rows(
        tmp_path,
        "MoeDispatch,two_shared,float16,2,33,2,4,2,6,",
        "MoeDispatch,by_shmem,bfloat16,3,20,0,6,6,2,1",
        "MoeDistributedCombine,shared_by_shmem,float16,2,33,1,2,2,3,1",
        "MoeDistributedCombine,ties,bfloat16,4,30000,0,2,1,2,0",
        "MoeDispatch,wide,float32,2,32,0,4,2,2,",
    )
    assert (done.returncode, done.stdout.count("bit for bit")) == (0, 4), done.stdout + done.stderr
    assert "skipped" in done.stdout


@pytest.mark.parametrize(
    ("cells", "named"), [("0,5,2,2", "routed_expert_num"), ("0,4,5,2", "top_k"), ("1,4,2,3", "shared_expert_num")]
)
def test_impossible_rows_are_refused(tmp_path, cells, named):
    done = run_rows(tmp_path, f"MoeDispatch,bad,bfloat16,2,32,{cells},")
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr
