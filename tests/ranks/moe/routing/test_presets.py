"""The model presets, and routing files as the command line meets them."""

import json
import re

import numpy as np
import pytest
from kit import cli_here


def summary(*arguments, cwd=None):
    done = cli_here("run", *arguments, "--json", cwd=cwd)
    report = json.loads(done.stdout or pytest.fail(done.stderr))
    assert report["findings"] == []
    return report["summary"]


@pytest.mark.parametrize(
    ("name", "hidden", "experts", "top_k"),
    [
        ("deepseek-v3", 7168, 256, 8),
        ("qwen3-235b", 4096, 128, 8),
        ("glm-4.5", 5120, 160, 8),
        ("kimi-k2", 7168, 384, 8),
        ("mixtral-8x7b", 4096, 8, 2),
    ],
)
def test_a_preset_has_its_models_shape(name, hidden, experts, top_k):
    figures = summary(name, "-n", 2, "--set", "tokens=3")
    assert (len(figures["expert_load"]), sum(figures["received_rows"])) == (experts, 6 * top_k)
    assert f"hidden {hidden}" in figures["workload"]


def test_a_preset_finds_a_routing_file_where_the_user_is(tmp_path):
    np.save(tmp_path / "mine.npy", np.array([[[0, 1], [0, 7]], [[2, 0], [6, 7]], [[1, 4], [5, 7]]], np.uint8))
    figures = summary("mixtral-8x7b", "--set", "routing=mine.npy", "--set", "tokens=", cwd=tmp_path)
    assert figures["received_rows"] == [5, 1, 2, 4]


def test_a_scenario_finds_it_beside_itself(tmp_path):
    (tmp_path / "s.toml").write_text('program = "moe"\nranks = 2\n[params]\nexperts = 4\ntop_k = 2\nrouting = "r.csv"')
    (tmp_path / "r.csv").write_text("Rank;a;b\n1;0;1\n1;3;1\n")
    assert summary(tmp_path / "s.toml")["received_rows"] == [3, 1]
    (tmp_path / "r.csv").write_text("Rank;a;b\n1;0;1\n1;3;4\n")
    done = cli_here(tmp_path / "s.toml")
    assert (done.returncode, "r.csv, row 3: the id 4" in done.stderr) == (2, True)


@pytest.mark.parametrize("routing", ["expert_ids_rank_{rank}.bin", "."])
def test_a_file_for_each_rank_is_replayed_whole(tmp_path, routing):
    for rank, tokens in enumerate([[[0, 1]] * 9, [[0, 7]]]):
        np.array(tokens, "<i4").tofile(tmp_path / f"expert_ids_rank_{rank}.bin")
    options = ["-n", 2, "--set", f"routing={routing}", "--set", "tokens=", "--set", "hidden=32"]
    assert summary("mixtral-8x7b", *options, cwd=tmp_path)["received_rows"] == [19, 1]


def test_the_window_that_a_refusal_asks_for_holds_the_files_tokens(tmp_path):
    (tmp_path / "r.csv").write_text("0,1,2,3\n" * 12)
    options = ["moe-small", "--set", "routing=r.csv", "--set", "tokens=", "--window-bytes"]
    needed = re.search(r"--window-bytes (\d+)", cli_here(*options, 512, cwd=tmp_path).stderr)[1]
    assert summary(*options, needed, cwd=tmp_path)["window_bytes"] == int(needed)
