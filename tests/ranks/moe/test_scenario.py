"""The `moe` program from the command line: its summary and its refusals."""

import json
import re

import kit
import mutation
import pytest
from commsim.ranks import moe

import commsim


def test_the_summary_of_a_routing_that_can_be_counted_by_hand(tmp_path):
    (tmp_path / "ids.csv").write_text("0,1\n0,2\n0,3\n2,-1\n")
    (tmp_path / "run.toml").write_text(
        'program = "moe"\nranks = 2\n[params]\n'
        'routing = "ids.csv"\nexperts = 4\ntop_k = 2\nhidden = 1024\nprotocol = "v2"'
    )
    done = kit.cli("run", tmp_path / "run.toml", "--json")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)["summary"]
    assert summary["received_rows"] == [4, 3]
    assert summary["expert_load"] == [3, 1, 2, 1]
    assert summary["expert_imbalance"] == round(3 / 1.75, 3)
    assert summary["bytes_between_ranks"] == 2 * 2 * 2048
    assert summary["window_bytes"] == 2 * 2 * (4 * 2560 + 2 * 2048)
    assert summary["HCCL_BUFFSIZE"] == 1


@pytest.mark.parametrize("protocol", ["fused", "shmem", "v2"])
def test_a_small_window_is_refused_with_a_size_that_is_just_enough(protocol):
    def run(size):
        return kit.cli("run", "moe-small", "--set", f"protocol={protocol}", "--window-bytes", size)

    refusal = run(4096)
    assert refusal.returncode == 2
    assert run(re.search(r"--window-bytes (\d+)", refusal.stderr)[1]).returncode == 0


def test_deepseek_at_32_ranks_needs_956_mib():
    with pytest.raises(commsim.InputError, match="HCCL_BUFFSIZE=956,"):
        mutation.scenario(moe, 32, protocol="v2", tokens=128, hidden=7168, experts=256, top_k=8)


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"top_k": 17}, "`top_k` is 17"),
        ({"top_k": 0}, "`top_k` is 0"),
        ({"experts": 6}, "`experts` is 6"),
        ({"experts": 10**9}, "`experts`"),
        ({"hidden": 0}, "`hidden` is 0"),
        ({"tokens": -1}, "`tokens` is -1"),
        ({"tokens": [1, 2]}, "`tokens` lists 2"),
        ({"tokens": []}, "`tokens` lists 0"),
        ({"tokens": 60_000, "hidden": 100_000}, "bytes a layer"),
        ({"tokens": 60_000, "layers": 4000}, "routes"),
        ({"layers": 0}, "`layers` is 0"),
        ({"blocks": 0}, "`blocks` is 0"),
        ({"dtype": "fp32"}, "`dtype` is 'fp32'"),
        ({"protocol": "v3"}, "`protocol` is 'v3'"),
        ({"data_seed": -1}, "`data_seed`"),
        ({"quant_mode": 2}, "`quant_mode` is 2, which fused"),
        ({"shared_ranks": 2}, "`shared_experts` is 0"),
        ({"shared_ranks": 4, "shared_experts": 1}, "`shared_ranks` is 4"),
        ({"shared_ranks": 2, "shared_experts": 2}, "`shared_experts` is 2"),
        ({"shared_ranks": 3, "shared_experts": 2, "protocol": "v2"}, "`shared_ranks` is 3"),
        ({"protocol": "shmem", "tokens": 9000, "hidden": 1}, "status window"),
    ],
)
def test_bad_parameters_are_named(params, named):
    with pytest.raises(commsim.InputError, match=named):
        mutation.scenario(moe, 4, **params)
