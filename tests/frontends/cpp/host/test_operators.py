"""`commsim.cann`, on the example and on the small operators in `repository/`."""

import json
import shutil
import struct
import time
from pathlib import Path

import numpy as np
import pytest
from kit import ROOT, cli_here, kinds, sources

import commsim
from commsim import cann

REPOSITORY = Path(__file__).with_name("repository")
EXAMPLE = ROOT / "examples" / "moe_operators"
X = np.arange(128, dtype=np.float32).reshape(2, 64)
Y = {"y": (X.shape, np.float32)}


@pytest.fixture(scope="module")
def scale():
    return cann.load(REPOSITORY / "scale")


def only_output(main, **options):
    result = commsim.run(main, ranks=1, **options)
    assert result.ok, result.findings
    return result.outputs[0]


def errors_of(operator, calls, **options):
    def main(rank):
        messages = []
        for arguments in calls:
            with pytest.raises(commsim.InputError) as error:
                operator(rank, **arguments)
            messages.append((isinstance(error.value, cann.Refused), str(error.value)))
        return messages

    return only_output(main, **options)


def test_the_example_has_one_race_and_its_fix_is_clean(monkeypatch):
    broken = cli_here("run", "-n", 4, EXAMPLE / "job.py")
    assert broken.returncode == 1
    assert broken.stdout.count("error[") == 1
    assert "add PipeBarrier<PIPE_MTE3>() before tiny_combine.cpp" in broken.stdout
    monkeypatch.setenv("FIXED", "1")
    fixed = cli_here("run", "-n", 4, "--chip", "A3", EXAMPLE / "job.py")
    assert fixed.returncode == 0, fixed.stdout


def test_a_rehearsal_builds_both_kernels_and_launches_nothing(tmp_path):
    operators = [[str(EXAMPLE), name] for name in ("tiny_dispatch", "tiny_combine")]
    (scenario := tmp_path / "builds.toml").write_text(
        f'program = "operator_driver"\nranks = 2\n[params]\nonly_builds = true\nexperts = 4\noperators = {operators}\n'
    )
    verdict = json.loads(cli_here("run", scenario, "--json").stdout)
    assert (verdict["findings"], verdict["statistics"]["launches"]) == ([], 0)
    assert [len(each["tiling_keys"]) for each in verdict["summary"]["coverage"].values()] == [1, 1]


def test_the_example_orders_rows_by_expert_and_source_and_takes_an_empty_rank():
    dispatch = cann.load(EXAMPLE, "tiny_dispatch")
    ids = [np.array([[3, 0], [2, 3]], np.int32), np.empty((0, 2), np.int32)]

    def main(rank):
        x = np.arange(len(ids[rank.id]), dtype=np.float16)[:, None].repeat(16, axis=1)
        group = {"group_ep": rank.world, "ep_world_size": 2, "ep_rank_id": rank.id}
        out = dispatch(rank, x=x, expert_ids=ids[rank.id], moe_expert_num=4, global_bs=4, **group)
        return {name: rank.to_host(pointer).tolist() for name, pointer in out.items()}

    result = commsim.run(main, ranks=2)
    assert result.ok, result.findings
    got = result.outputs[1]
    assert [row[0] for row in got["expand_x"][:3]] == [1, 0, 1]
    assert got["assist_info_for_combine"][:9] == [0, 1, 0, 0, 0, 0, 0, 1, 1]
    assert (got["expert_token_nums"], got["ep_recv_count"]) == ([1, 2], [1, 1, 3, 3])


def test_defaults_types_and_earlier_outputs(scale):
    def main(rank):
        first = scale(rank, x=X, outputs=Y)
        second = scale(rank, x=first["y"], factor=2, offsets=[-3], outputs={"y": np.zeros_like(X)})
        half = scale(rank, x=X.astype(np.float16), factor=1, outputs={"y": (X.shape, "fp16")})
        return [rank.to_host(each["y"]) for each in (first, second, half)]

    first, second, half = only_output(main)
    assert np.array_equal(first, X * 2.5 + 1)
    assert np.array_equal(second, first * 2 - 3)
    assert half.dtype == np.float16 and np.array_equal(half, X + 1)


def test_a_torch_tensor_is_an_input(scale):
    torch = pytest.importorskip("torch")
    y = only_output(lambda rank: rank.to_host(scale(rank, x=torch.from_numpy(X.T.copy()).T, outputs=Y)["y"]))
    assert np.array_equal(y, X * 2.5 + 1)


def test_operators_on_two_streams_need_an_event(scale):
    def main(rank):
        one, two = rank.stream(), rank.stream()
        first = scale(rank, one, x=X, outputs=Y)
        if rank.id == 0:
            two.wait(one.record())
        second = scale(rank, two, x=first["y"], outputs=Y)
        rank.synchronize()
        return rank.to_host(scale(rank, x=second["y"], outputs=Y)["y"])

    result = commsim.run(main, 2)
    assert np.array_equal(result.outputs[0], ((X * 2.5 + 1) * 2.5 + 1) * 2.5 + 1)
    assert ({each.ranks for each in result.findings}, "race" in kinds(result)) == ({(1,)}, True)


def test_the_tiling_has_the_figures_of_the_chip_in_the_layout_of_c(scale):
    tiling = only_output(lambda rank: scale.tiling(rank, x=X, outputs=Y), chip="910B3")
    assert (tiling.key, tiling.blocks, tiling.workspace) == (1, 2, (16 << 20) + 64)
    assert struct.unpack("<B7xf3h6xQ", tiling.data) == (40, 2.5, 1, 2, 0, 192 * 1024 - 256)


def test_a_template_key_a_list_and_an_output_in_place():
    sum_list = cann.load(REPOSITORY, "SumList")
    terms = [np.array([1, 2], np.int32), np.array([3, 4, 5], np.int32)]

    def main(rank):
        arguments = {"terms": terms, "times": np.array([10]), "total": np.array([7], np.int32)}
        with pytest.raises(cann.Refused, match="no ASCENDC_TPL_ARGS_SEL allows"):
            sum_list(rank, **arguments | {"times": np.array([100])})
        return sum_list.tiling(rank, **arguments).key, rank.to_host(sum_list(rank, **arguments)["total"]).item()

    assert only_output(main) == (3 | 1 << 8, 157)


def test_wrong_arguments_are_named_with_the_choices(scale):
    cases = {
        "has no input or attribute `factr`; did you mean `factor`?": {"x": X, "factr": 1},
        "needs `x`; it is Scale(x, unused=None, factor=2.5, offsets=[1, 2], mode='') -> y": {},
        "is float64, which its definition does not list; choose from float32, float16": {"x": X.astype(float)},
        "does not list with the types before it; choose from int32": {"x": X, "unused": np.zeros(1, np.int8)},
        "`factor` of Scale must be a number, but is 'big'": {"x": X, "factor": "big"},
        "`x` of Scale must be an array, but is of type list": {"x": [1.0]},
        "does not infer the shape of `y`; pass outputs=": {"x": X},
        "has no output `z`": {"x": X, "outputs": {"z": (1, np.float32)}},
        "`outputs` has 5 for `y`": {"x": X, "outputs": {"y": 5}},
    }
    for expected, (_, message) in zip(cases, errors_of(scale, cases.values()), strict=True):
        assert expected in message
    [(_, message)] = errors_of(scale, [{"x": X}], chip="A3")
    assert "defined for ascend910b, but the job runs on 910_9391; run with --chip A2" in message


def test_a_tiling_that_refuses_or_crashes_says_why_and_where(scale):
    lines = (REPOSITORY / "scale/op_host/scale.cpp").read_text().splitlines()
    line = {
        word: 1 + next(n for n, text in enumerate(lines) if f'"{word}"' in text)
        for word in ("null", "divide", "undefined")
    }
    modes = ["refuse", "null", "divide", "undefined", "matmul", "word", "3", "4"]
    refuse, null, divide, undefined, matmul, thrown, key, lacking = errors_of(
        scale, [{"x": X, "outputs": Y, "mode": m} for m in modes]
    )
    assert refuse[0] and "mode refuse is not welcome" in refuse[1]
    assert not null[0] and f"scale.cpp:{line['null']}: segmentation fault" in null[1]
    assert f"scale.cpp:{line['divide']}: a division by zero" in divide[1]
    assert "calls `shared::DefinedNowhere` at" in undefined[1] and f"scale.cpp:{line['undefined']}," in undefined[1]
    assert "matmul_tiling::MatmulApiTilingBase" in matmul[1]
    assert "crashes at" in thrown[1] and "invalid_argument" in thrown[1]
    assert "key 3 is compiled" in key[1]
    assert "chooses key 4" in lacking[1] and "only of 1, 2, 3" in lacking[1]


def test_a_refusal_is_exit_2_and_names_the_option_for_the_window():
    done = cli_here("run", "-n", 1, "--window-bytes", 1 << 20, Path(__file__).with_name("large_job.py"))
    assert done.returncode == 2
    assert "HCCL_BUFFSIZE is too small" in done.stderr and "--window-bytes" in done.stderr
    assert "Traceback" not in done.stderr


def test_matmul_is_refused_only_when_it_is_reached(scale):
    result = commsim.run(lambda rank: scale(rank, x=X, outputs=Y, mode="2") and None, ranks=1)
    assert kinds(result) == ["invalid"]
    assert "Matmul" in result.findings[0].message and "// refused" in sources(result.findings[0])[0]


def test_an_operator_may_ask_for_one_vector_core_beside_each_cube(tmp_path):
    copy = shutil.copytree(REPOSITORY, tmp_path / "copy")
    (copy / "scale/op_kernel/scale.cpp").write_text("""
        #include "kernel_operator.h"
        using namespace AscendC;
        extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR, GM_ADDR y, GM_ADDR, GM_ADDR) {
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
            ((__gm__ float*)y)[64 * GetBlockIdx() + 16 * (g_coreType == AIC)] = GetTaskRation();
        }""")
    scale = cann.load(copy / "scale")

    def main(rank):
        y = scale(rank, x=X, outputs=Y)["y"]
        return [rank.to_host(y + place, 1).item() for place in (0, 16, 64, 80)]

    assert only_output(main) == [1] * 4


def test_a_path_must_lead_to_one_operator(tmp_path):
    for path, name, expected in [
        (tmp_path, None, "there is no operator under"),
        (tmp_path / "gone", None, "does not exist"),
        (REPOSITORY, None, "pass `name`, one of Exchange, Scale, SumList"),
        (REPOSITORY, "Scal", "did you mean `Scale`"),
    ]:
        with pytest.raises(commsim.InputError, match=expected):
            cann.load(path, name)


def test_a_folder_that_was_listed_before_is_listed_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("commsim.frontends.cpp.host.repository._COARSEST_TICK_NS", 0)
    (host := tmp_path / "op_host").mkdir()
    (host / "loop").symlink_to("loop")
    for count, name in enumerate(("One", "Two"), 1):
        time.sleep(0.02)  # a tick of the file system's clock
        (host / f"{name}.cpp").write_text(f"OP_ADD({name});")
        with pytest.raises(commsim.InputError, match="no operator `Other`") as error:
            cann.load(tmp_path, "Other")
        assert sum(each in str(error.value) for each in ("One", "Two")) == count


def test_a_missing_header_is_named_with_its_line_and_a_change_is_seen(tmp_path):
    copy = shutil.copytree(REPOSITORY, tmp_path / "copy")
    (copy / "common/inc/shared_math.h").rename(tmp_path / "shared_math.h")
    with pytest.raises(commsim.InputError, match=r"scale.cpp:5:.*shared_math.h.*list its folder in `include`") as error:
        cann.load(copy / "scale")
    assert "\n" not in str(error.value)
    source = copy / "common/src/shared_math.cpp"
    for divisor in (64, 32):
        source.write_text(source.read_text().replace("/ 64", f"/ {divisor}"))
        scale = cann.load(copy / "scale", include=[tmp_path])
        assert only_output(lambda rank, scale=scale: scale.tiling(rank, x=X, outputs=Y).blocks) == 128 // divisor
    hiding = f'#include "{tmp_path}/shared_math.h"\n#define BlocksFor(count) BlocksFor(2 * (count))\n'
    (copy / "scale/op_host/shared_math.h").write_text(hiding)
    scale = cann.load(copy / "scale", include=[tmp_path])
    assert only_output(lambda rank: scale.tiling(rank, x=X, outputs=Y).blocks) == 8
    (copy / "scale/nearer.cpp").write_text(source.read_text().replace("/ 32", "/ 16"))
    scale = cann.load(copy / "scale", include=[tmp_path])
    assert only_output(lambda rank: scale.tiling(rank, x=X, outputs=Y).blocks) == 16
