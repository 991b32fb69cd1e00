"""Whole C++ programs, through `commsim run`."""

import json
from pathlib import Path

import pytest
from kit import SHARED, cli, cli_here, needs_shared

HERE = Path(__file__).parent
FAULTS = HERE / "host_faults.asc"


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    (folder / "headers").mkdir()
    (folder / "headers" / "from_the_option.h").write_text("constexpr int FROM_HEADER = 30;")
    sources = HERE / "launch_forms.asc", HERE / "further_source.cpp"
    options = "-Iheaders", "-D", "FROM_OPTION=4", "--chip", "950", "--out", "saved"
    done = cli("run", *sources, *options, "--", "-n", "{rank}of{ranks}", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, done.stdout.splitlines()


@pytest.mark.parametrize(
    "line",
    [
        "constructed 1", "default 6", "unnamed 3511", "float 5", "struct 15", "template 107", "elsewhere 34",
        "cubes 200", "mixed 204", "pairs 202", "vectors 2", "device 3", "devices 8", "used 1536", "cores 72",
        "context 1", "soc Ascend950PR_9599", "cube_cores 36", "ub 253952", "host_both 2", "half 2048",
        "arguments -n,0of1", "environment 0/1", "destroyed 1", "greeted 1", "random 2357136044",
    ],
)  # fmt: skip
def test_the_program_prints_it_once(forms, line):
    assert forms[1].count(line) == 1


def test_a_program_works_in_the_users_folder_and_its_saved_run_is_replayed(forms):
    assert (forms[0] / "written.txt").exists()
    again = cli("replay", "saved", cwd=forms[0])
    assert again.returncode == 0, again.stderr
    assert "arguments -n,0of1" in again.stdout


@pytest.fixture(scope="module")
def faults():
    """By the mistake's number."""
    found = {}
    for first, ranks in ((0, 24), (29, 7)):
        done = cli_here(FAULTS, "-n", ranks, "--json", "--instruction-limit", 20000, "--", first, "{rank}")
        assert done.returncode == 1, done.stderr
        found |= {first + rank: each for each in json.loads(done.stdout)["findings"] for rank in each["ranks"]}
    return found


@pytest.mark.parametrize(
    ("rank", "kind", "line", "words"),
    [
        (0, "invalid", "no device", "aclrtCreateStream is called before a device is chosen"),
        (1, "invalid", "device read", "host code touches table[124], which is in the device's memory"),
        (2, "invalid", "device memcpy", "which is in the device's memory"),
        (3, "out-of-bounds", "past device", "`dst` of aclrtMemcpy touches table[0:104], but `table` has 100"),
        (4, "out-of-bounds", "past pinned", "touches pinned[0:100], but `pinned` has 64"),
        (5, "out-of-bounds", "past destMax", "16 bytes, but its `destMax` is 8"),
        (6, "out-of-bounds", "null copy", "`dst` of aclrtMemcpy is a null pointer"),
        (
            7,
            "out-of-bounds",
            "set after free",
            "`devPtr` of aclrtMemset touches table[0:8], but `table` has been freed",
        ),
        (8, "out-of-bounds", "kernel", "`table` has been freed"),
        (9, "out-of-bounds", "freed twice", "aclrtFree is given `table`, which has been freed already"),
        (10, "invalid", "wrong free", "memory that aclrtMalloc did not allocate"),
        (11, "out-of-bounds", "pinned after free", "host code touches pinned[4], but `pinned` has been freed"),
        (12, "invalid", "old stream", "`stream` of <<<...>>> has been destroyed"),
        (13, "invalid", "no blocks", "`blocks` of <<<...>>>"),
        (14, "crash", "null", "null or wild pointer"),
        (15, "crash", "throw", "throws std::runtime_error: no input"),
        (16, "crash", "assert", "assertion `zero == 1`"),
        (17, "crash", "abort", "aborts"),
        (18, "crash", "recursion", "overflows its stack"),
        (19, "crash", "exit", "status 3"),
        (20, "crash", None, "status 4"),
        (21, "deadlock", "loop", "20000000 branches"),
        (22, "deadlock", "empty loop", "never ends"),
        (23, "deadlock", "pause", "waited for 1 s"),
        (
            29,
            "out-of-bounds",
            "past vector",
            "`src` of aclrtMemcpy touches bytes 4:84 of a block from `malloc` or `new`",
        ),
        (30, "out-of-bounds", "past calloc", "which has 20 bytes"),
        (31, "out-of-bounds", "past new", "written byte 24 of the block that is freed here, which has 20 bytes"),
        (32, "out-of-bounds", "past realloc", "written byte 8 "),
        (33, "deadlock", "loop with data", "60000000 branches"),
        (35, "out-of-bounds", "second of a line", "touches row#2[0:16], but `row#2` has 8"),
    ],
)
def test_a_mistake_of_the_host_is_a_finding_at_its_line(faults, rank, kind, line, words):
    finding = faults[rank]
    assert (finding["kind"], words in finding["message"]) == (kind, True), finding["message"]
    assert [site["source"].rpartition("// ")[2] for site in finding["sites"][:1]] == [line] * bool(line)
    assert finding["again"].endswith(" '{rank}'")


def test_long_work_on_much_data_and_a_block_that_a_library_enlarges_are_no_findings(faults):
    assert 34 not in faults


def test_a_host_that_launches_for_ever_is_stopped():
    done = cli_here(FAULTS, "--instruction-limit", 2000, "--", 24, 0)
    assert ("host was stopped after" in done.stdout, "// launches" in done.stdout) == (True, True), done.stdout


def test_a_file_is_written_though_a_kernel_fails(tmp_path):
    assert cli_here(FAULTS, "--", 27, 0, cwd=tmp_path).returncode == 1
    assert (tmp_path / "log.txt").read_text() == "before the fault"


@pytest.mark.parametrize(
    ("mistake", "line", "words"),
    [(28, "fork", "calls `fork`"), (25, "called", "called like a function"), (26, "second device", "devices 0 and 1")],
)
def test_what_cannot_be_run_is_refused_at_its_line(mistake, line, words):
    done = cli_here(FAULTS, "--", mistake, 0)
    number = next(n for n, text in enumerate(FAULTS.read_text().splitlines(), 1) if text.endswith(f"// {line}"))
    assert (done.returncode, f"host_faults.asc:{number}: " in done.stderr, words in done.stderr) == (2, True, True)


def test_a_program_with_no_kernel_has_its_own_lines_and_none_of_the_headers(tmp_path):
    (tmp_path / "plain.cpp").write_text('#include "acl/acl.h"\nint main() {\n  aclrtSetDevice(99); }')
    (finding,) = json.loads(cli_here("plain.cpp", "--json", cwd=tmp_path).stdout)["findings"]
    assert ("of aclrtSetDevice" in finding["message"], finding["sites"][0]["line"]) == (True, 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '#include "acl/acl.h"\nint main() {\n  aclrtMapMem(0); }',
            "bad.cpp:3:3: error: 'aclrtMapMem' was not",
        ),
        ("void gone();\nint main() { gone(); }", "`gone()` is used at"),
        ('#include "gone.h"', "list its folder in `-I`"),
        ("int other() { return 0; }", "has no `main`"),
        ("__global__ void k() {\n  gone(); }\nint main() { k<<<1>>>(); }", "bad.cpp:2:3: error: 'gone' was not"),
    ],
)
def test_a_program_that_cannot_be_built_is_bad_input(tmp_path, text, words):
    (tmp_path / "bad.cpp").write_text(text)
    done = cli_here("bad.cpp", cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((FAULTS, "7"), "go after `--`"),
        ((FAULTS, "-D", "1=2"), "-D 1=2: write NAME"),
        ((FAULTS, "-I", "nowhere"), "-I nowhere: there is no such folder"),
        ((FAULTS, "--set", "a=1"), "takes no --set"),
        (("moe-small", "-DA"), "-I and -D are for a C++ program"),
        (("moe-small", "more"), "unexpected argument `more`"),
        (("gone.asc",), "cannot read gone.asc"),
    ],
)
def test_bad_options_are_refused(arguments, words):
    done = cli_here("run", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


@needs_shared
@pytest.mark.slow
def test_the_vendors_vector_function_passes_and_races_without_its_first_barrier(tmp_path):
    text = (SHARED / "seeds" / "004-vector-function-add.txt").read_text()
    (tmp_path / "main.asc").write_text(text)
    (tmp_path / "racy.asc").write_text(text.replace("AscendC::PipeBarrier<PIPE_ALL>();", "", 1))
    done = cli("main.asc", "--chip", "950", cwd=tmp_path)
    assert (done.returncode, "Vector function add completed successfully!" in done.stdout) == (0, True)
    findings = json.loads(cli("racy.asc", "--chip", "950", "--json", cwd=tmp_path).stdout)["findings"]
    assert [(each["kind"], each["sites"][0]["line"]) for each in findings] == [("race", 118), ("race", 119)]
