"""pypto's case files and goldens, with ReduceScatter and AllGather standing in for every operation."""

import json

import numpy as np
import pytest
from kit import cli_here

HEADER = "operation,case_name,input_shape,input_dtype,input_datarange,output_shape,tile_shape,world_size,skip\n"
REDUCE = 'ReduceScatter,reduce,"[64, 64]",float32,"[,]","[32, 64]","[16, 64]",2,\n'
GATHER = 'AllGather,gather,"[4, 8]",int32,"[-10, 10]","[12, 8]","[]",3,\n'
REDUCE_JSON = {
    "case_name": "reduce",
    "operation": "ReduceScatter",
    "input_tensors": [{"shape": [64, 64], "dtype": "float32", "data_range": {"min": "", "max": ""}}],
    "output_tensors": [{"shape": [32, 64], "dtype": "float32"}],
    "tile_shape": [16, 64],
    "params": {"world_size": 2, "on_board": True},
}


@pytest.fixture
def run(tmp_path):
    def run(text, *options, name="cases.csv"):
        (tmp_path / name).write_text(text, newline="")
        return cli_here(name, *options, cwd=tmp_path)

    return run


def write_golden(folder):
    """Returns rank 1's expected output, as an array that writes through to its file."""
    folder.mkdir(parents=True)
    inputs = np.random.default_rng(0).integers(1, 50, (2, 64, 64)).astype(np.float32)
    for rank, output in enumerate(np.split(inputs.sum(axis=0), 2)):
        inputs[rank].tofile(folder / f"input_rank_{rank}.bin")
        output.tofile(folder / f"output_rank_{rank}.bin")
    return np.memmap(folder / "output_rank_1.bin", np.float32, shape=(32, 64))


def statuses(done):
    return [(case["name"], case["status"]) for case in json.loads(done.stdout)["cases"]]


def test_rows_that_do_not_run_are_listed_as_skipped(run):
    others = GATHER.replace("gather", "off").replace(",3,", ",3,TRUE") + "AllToAll,unknown\n"
    done = run(HEADER + GATHER + others + REDUCE)
    listed = [line.split()[:2] for line in done.stdout.splitlines()[1:-1]]
    assert listed == [["passed", "gather"], ["skipped", "off"], ["skipped", "unknown"], ["passed", "reduce"]]
    assert (done.returncode, "ok: 2 passed, 2 skipped;" in done.stdout) == (0, True)


def test_a_file_in_which_no_row_ran_is_bad_input_and_keeps_the_saved_run(run, tmp_path):
    assert run(HEADER + GATHER, "--out", "run").returncode == 0
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    skipped = HEADER + GATHER.replace(",3,", ",3,TRUE") + "AllToAll,unknown\n"
    done = run(skipped, "--out", "run")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (2, "nothing ran: 2 skipped")
    assert "no row of cases.csv ran" in done.stderr
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    for command in (["run", "cases.csv"], ["explore", "cases.csv"], ["replay", "run"]):
        done = cli_here(*command, "--json", cwd=tmp_path)
        assert (done.returncode, json.loads(done.stdout)["ok"]) == (2, False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("saved.csv", '\ufeffMy cases;;\r\n\r\nOperation;Case Name;input_shape;input_dtype;World_Size\r\n'
         "ReduceScatter;reduce;[64, 64];FP32;2.0\r\n;;;\r\n"),
        ("all.json", json.dumps({"test_cases": [REDUCE_JSON]})),
        ("bare.json", json.dumps(REDUCE_JSON)),
    ],
    ids=["spreadsheet", "json", "bare"],
)  # fmt: skip
def test_every_form_of_a_row_matches_the_same_golden(run, tmp_path, name, text):
    write_golden(tmp_path / "golden")
    assert "against the golden: bit for bit" in run(text, "--golden", "golden", name=name).stdout


@pytest.mark.slow
def test_a_case_may_exceed_the_default_window_and_ub(run):
    row = 'AllGather,large,"[4096, 3400]",float32,,,"[4096, 3400]",4'
    assert statuses(run(HEADER + row, "--json")) == [("large", "passed")]
    assert run(HEADER + row, "--window-bytes", "200MiB").returncode == 2


def test_upstreams_tree_has_a_golden_for_each_row(run, tmp_path):
    write_golden(tmp_path / "golden/ReduceScatter/cases/0_reduce")
    write_golden(tmp_path / "golden/ReduceScatter/cases/1_second")[3, 5:8] = 0
    done = run(HEADER + REDUCE + REDUCE.replace(",reduce", ",second"), "--golden", "golden", "--json")
    assert (done.returncode, statuses(done)) == (1, [("reduce", "passed"), ("second", "failed")])
    [finding] = json.loads(done.stdout)["findings"]
    assert finding["kind"] == "mismatch"
    assert finding["message"].startswith("second: on rank 1, output[3, 5] (element 197) is ")
    assert statuses(cli_here(*finding["again"].split()[1:], "--json", cwd=tmp_path)) == [("second", "failed")]


@pytest.mark.parametrize(
    ("count", "factor", "status"),
    [(2048, 1.0009, 0), (2, 2, 0), (3, 1.0011, 1), (1, np.nan, 1)],
    ids=["all-near", "a-thousandth-far", "more-far", "one-nan"],
)
def test_the_tolerance_is_upstreams_but_for_nan(run, tmp_path, count, factor, status):
    write_golden(tmp_path / "golden").ravel()[:count] *= factor
    done = run(HEADER + REDUCE, "--golden", "golden")
    assert (done.returncode, "within tolerance" in done.stdout) == (status, status == 0)


def test_a_nan_that_the_golden_lacks_is_wrong(run, tmp_path):
    write_golden(tmp_path / "golden")
    np.memmap(tmp_path / "golden/input_rank_1.bin", np.float32)[0] = np.nan
    report = run(HEADER + REDUCE, "--golden", "golden").stdout
    assert "on rank 0, output[0, 0] (element 0) is nan" in report
    assert "<unknown>" not in report


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (HEADER + REDUCE, ["--golden", "short"], ["output_rank_1.bin", "100 bytes", "8192"]),
        (HEADER + REDUCE, ["--golden", "."], ["input_rank_0.bin", "missing"]),
        (HEADER + REDUCE, ["--golden", "absent"], ["absent"]),
        (HEADER + REDUCE, ["-n", "4"], ["world_size"]),
        (HEADER + REDUCE, ["--case", "redcue"], ["`reduce`"]),
        (HEADER + GATHER + REDUCE.replace(",2,", ",two,"), [], ["case reduce", "`world_size`", "`two`"]),
        (HEADER + REDUCE.replace("float32", "flaot32"), [], ["input_dtype", "`float32`"]),
        (HEADER + REDUCE.replace('"', ""), [], ["line 2", "quotes"]),
        (HEADER + GATHER.replace("-10, 10", "10, -10"), [], ["input_datarange"]),
        (HEADER + 'AllGather,huge,"[60000, 60000]",int32,,,,2', [], ["limit"]),
        (HEADER, [], ["no case"]),
        ("0,1\n2,3\n", [], ["`operation`"]),
    ],
    ids=lambda value: value[0] if value and isinstance(value, list) else "",
)
def test_bad_input_is_refused_by_name(run, tmp_path, text, options, words):
    write_golden(tmp_path / "short")
    (tmp_path / "short/output_rank_1.bin").write_bytes(bytes(100))
    done = run(text, *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert [word for word in ["cases.csv", *words] if word not in done.stderr] == []
    assert "Traceback" not in done.stderr
