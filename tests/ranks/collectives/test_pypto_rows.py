"""pypto's collective cases, from their own files."""

import numpy as np
import pytest
from kit import SHARED, cli_here, needs_shared

GOLDENS = [
    "allgather_int32_w4_32x64",
    "allreduce_oneshot_bf16_w4_50x256",
    "allreduce_twoshot_int32_w4_64x256",
    "reducescatter_bf16_w4_32x32",
    "reducescatter_fp16_w4_128x256",
]
HEADER = "operation,case_name,input_shape,input_dtype,output_shape,tile_shape,world_size,use_two_shot\n"


@needs_shared
@pytest.mark.parametrize("name", GOLDENS)
def test_goldens_match_bit_for_bit(name):
    folder = SHARED / "cases" / "pypto-golden" / name
    done = cli_here("run", next(folder.glob("*.csv")), "--golden", folder)
    assert done.returncode == 0
    assert "bit for bit" in done.stdout


@needs_shared
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("Allgather", 1),
        ("Allreduce", 2),
        ("Reducescatter", 3),
        ("Allgather_AttnPost_Reducescatter", 1),
        pytest.param("Allreduce_Add_Allreduce", 1, marks=pytest.mark.slow),
    ],
)
def test_upstreams_rows_verify(name, rows):
    done = cli_here("run", SHARED / "cases" / "pypto-st" / f"{name}_st_test_cases.csv")
    assert done.returncode == 0
    assert f"{rows} passed" in done.stdout


def test_the_attention_case_reads_heads_before_positions(tmp_path):
    """The golden is written out in loops, with the rows in upstream's order: batch, head, position."""
    ranks, batch, seq, heads, lora, value, hidden = 2, 2, 3, 2, 4, 3, 5
    random = np.random.default_rng(0)
    x, w_lora, w_out = (
        random.integers(-3, 4, shape).astype(np.float32)
        for shape in [(batch * heads * seq, lora), (ranks, heads, lora, value), (ranks, heads * value, hidden)]
    )
    out = np.zeros((batch * seq, hidden), np.float32)
    for rank, b, s, h in np.ndindex(ranks, batch, seq, heads):
        out[b * seq + s] += x[(b * heads + h) * seq + s] @ w_lora[rank, h] @ w_out[rank, h * value : (h + 1) * value]
    for name, tensor in {"ag_in": x, "w_lora": w_lora, "w_out": w_out, "rs_out": out}.items():
        for rank, part in enumerate(np.split(tensor, ranks)):
            part.tofile(tmp_path / f"{name}_rank_{rank}.bin")
    (tmp_path / "case.csv").write_text(
        "operation,input_dtype,world_size,batch_size,seq_len,num_heads,kv_lora_rank,value_head_dim,output_hidden_size\n"
        f"AllGatherAttnPostReduceScatter,float32,{ranks},{batch},{seq},{heads},{lora},{value},{hidden}\n"
    )
    assert "bit for bit" in cli_here("run", tmp_path / "case.csv", "--golden", tmp_path).stdout


@pytest.mark.parametrize(
    ("row", "status", "message"),
    [
        ('AllReduceAddAllReduce,twice,"[9, 300]",bfloat16,"[9, 300]","[4096, 8192]",3,', 0, "1 passed"),
        ('ReduceScatter,uneven,"[10, 8]",int32,"[2, 8]","[2, 8]",4,', 2, "multiple of 4"),
        ('AllGather,wrong,"[4, 8]",int32,"[4, 8]","[4, 8]",2,', 2, "these inputs give [8, 8]"),
    ],
)
def test_rows_of_ones_own(tmp_path, row, status, message):
    (tmp_path / "case.csv").write_text(HEADER + row)
    done = cli_here("run", tmp_path / "case.csv")
    assert done.returncode == status
    assert message in done.stdout + done.stderr
