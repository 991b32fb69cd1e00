"""Compiling, the cache, and bad input."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from kit import ROOT, cli

import commsim
from commsim import cce, native

JOB = """
import numpy as np
from commsim import native

def main(rank):
    out = rank.zeros(1, np.int32)
    rank.launch(native.load("kernel.cpp").{}, out)
    print("value", rank.to_host(out)[0])
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def storing(value, before=""):
    return f'{before}\nextern "C" __global__ __aicore__ void store(__gm__ int32_t* out) {{ *out = {value}; }}\n'


def stored(*modules):
    def main(rank):
        outs = [rank.zeros(1, np.int32) for _ in modules]
        for module, out in zip(modules, outs, strict=True):
            rank.launch(module.store, out)
        return [rank.to_host(out)[0] for out in outs]

    return commsim.run(main, 1).outputs[0]


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Counts how often g++ compiles a source of the user's."""
    log = write(tmp_path / "log", "")
    script = f'#!/bin/sh\ncase "$*" in *kernel.cpp*-MF*) echo >> "{log}";; esac\nexec {shutil.which("g++")} "$@"\n'
    write(tmp_path / "bin/g++", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return lambda: len(log.read_text())


def test_ranks_compile_once_and_a_later_run_not_at_all(tmp_path, compilations):
    write(tmp_path / "kernel.cpp", storing("min(7, BLOCK_SIZE)"))
    write(tmp_path / "job.py", JOB.format("store"))
    assert cli("job.py", "-n", 4, cwd=tmp_path).stdout.count("value 7") == 4
    os.utime(tmp_path / "kernel.cpp", (0, 0))
    native.load(tmp_path / "kernel.cpp")
    assert compilations() == 1


def test_whatever_a_build_was_made_from_counts(tmp_path):
    text = storing("A + B + C", '#include <a.h>\n#define NAMED "b.h"\n#include NAMED')
    source, folders = write(tmp_path / "kernel.cpp", text), [tmp_path / "first", tmp_path / "second"]
    folders[0].mkdir()
    write(tmp_path / "second/a.h", "#define A 1")
    write(tmp_path / "b.h", "#define B 10")
    modules = [native.load(source, folders, {"C": 100})]
    for header, definition in (("first/a.h", "#define A 2"), ("b.h", "#define B 20")):
        write(tmp_path / header, definition)
        modules.append(native.load(source, folders, {"C": 100}))
    assert stored(*modules, native.load(source, folders, {"C": "2 * 100"})) == [111, 112, 122, 222]


@pytest.mark.parametrize("name", ["cstdint", "bits/types.h", "commsim/prelude.h", "named.h"])
def test_a_new_file_that_hides_a_header_is_compiled_and_so_is_its_edit(tmp_path, name):
    """Only commsim's headers name the first and the third, only the system's the second, and only a macro the last."""
    text = storing("VALUE", "#define TEXT(x) #x\n#include TEXT(named.h)\n#ifndef VALUE\n#define VALUE 1\n#endif")
    source, folders = write(tmp_path / "kernel.cpp", text), [tmp_path / "first", tmp_path / "second"]
    folders[0].mkdir()
    write(tmp_path / "second/named.h", "")
    modules = [native.load(source, folders)]
    for value in (2, 3) if name == "bits/types.h" else (2,):
        write(folders[0] / name, f"#define VALUE {value}\n#include_next <{name}>\n")
        modules.append(native.load(source, folders))
    assert stored(*modules) == [1, 2, 3][: len(modules)]


@pytest.mark.parametrize(
    "ending", ["kill -KILL $$", "echo 'g++: fatal error: Terminated signal terminated program cc1plus' >&2; exit 1"]
)
def test_whoever_waits_for_a_compiler_that_is_killed_builds_for_itself(tmp_path, monkeypatch, ending):
    source, pipe = write(tmp_path / "kernel.cpp", storing(7)), tmp_path / "pipe"
    os.mkfifo(pipe)
    once = f'case "$*" in *kernel.cpp*-MF*) if [ -e "{pipe}" ]; then cat "{pipe}"; rm "{pipe}"; {ending}; fi;; esac'
    write(tmp_path / "bin/g++", f'#!/bin/sh\n{once}\nexec {shutil.which("g++")} "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(native.load, source)
        with open(pipe, "w"):  # the first compiler now runs
            second = pool.submit(native.load, source)
            while not re.search(rf"-> FLOCK +\w+ +\w+ +{os.getpid()} ", Path("/proc/locks").read_text()):
                assert not second.done()
    with pytest.raises(commsim.InputError, match=r"`g\+\+` was ended"):
        first.result()
    assert stored(second.result()) == [7]


def test_a_header_that_is_saved_during_a_build_is_compiled_next_time(tmp_path, monkeypatch):
    source = write(tmp_path / "kernel.cpp", storing("B", '#define NAMED "b.h"\n#include NAMED'))
    header, saved = write(tmp_path / "b.h", "#define B 1"), write(tmp_path / "saved", "#define B 2")
    save = f'case "$*" in *kernel.cpp*-MF*) [ ! -e "{saved}" ] || mv "{saved}" "{header}";; esac'
    write(tmp_path / "bin/g++", f'#!/bin/sh\n{shutil.which("g++")} "$@" || exit\n{save}\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    assert stored(native.load(source), native.load(source)) == [1, 2]


def test_an_edit_of_a_header_that_only_the_environment_leads_to_is_compiled(tmp_path, monkeypatch):
    source, header = write(tmp_path / "kernel.cpp", storing("B", "#include <b.h>")), tmp_path / "elsewhere/b.h"
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(header.parent))
    write(header, "#define B 1")
    first = native.load(source)
    write(header, "#define B 2")
    assert stored(first, native.load(source)) == [1, 2]


def test_a_lost_or_damaged_build_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("COMMSIM_CACHE", str(tmp_path / "cache"))
    module = native.load(write(tmp_path / "kernel.cpp", storing(7)))
    [library] = tmp_path.rglob("*.so")
    library.write_bytes(b"cut short")
    native.load(tmp_path / "kernel.cpp")
    assert library.stat().st_size > 1000
    shutil.rmtree(tmp_path / "cache")
    assert stored(module) == [7]


def test_odd_paths_and_a_windows_file_keep_their_lines(tmp_path):
    folder = tmp_path / 'it\'s a "dir" $(touch x) #1; é'
    header = write(folder / "inc lude/wild.h", "\ufeff// 注释\r\ninline int wild() {\r\n return *(int*)8;\r\n}\r\n")
    source = write(folder / "-my kernel.cce", storing("wild()", '#include "wild.h"'))
    module = native.load(source, include=[header.parent])
    [site] = commsim.run(lambda rank: rank.launch(module.store, rank.zeros(1, np.int32)), 1).findings[0].sites
    assert (site.file, site.line, site.source) == (str(header), 3, "return *(int*)8;")
    assert [(each.file, each.line) for each in site.callers] == [(str(source), 2)]


def test_a_gbk_source_is_shown_and_its_headers_are_a_saved_run_s_inputs(tmp_path):
    write(tmp_path / "kernel.cpp", storing("out[FAR]", '#include "far.h" // 注释').encode("gbk"))
    header = write(tmp_path / "far.h", "#define FAR 8")
    job = JOB.replace('native.load("kernel.cpp")', "kernels").replace(
        "def ", 'kernels = native.load("kernel.cpp")\ndef '
    )
    write(
        tmp_path / "job.py",
        job.format("store") + 'import commsim\nif __name__ == "__main__": commsim.run(main, out="run")',
    )
    subprocess.run([sys.executable, "job.py"], cwd=tmp_path, check=True)
    write(header, "#define FAR 9")
    replayed = json.loads(cli("replay", "run", "--json", cwd=tmp_path).stdout)
    assert replayed["replay"]["changed"] == [str(header)]
    assert replayed["findings"][0]["sites"][0]["source"].endswith("{ *out = out[FAR]; }")


def test_each_kind_of_core_gets_its_own_branch(tmp_path):
    text = "#ifdef __DAV_C220_CUBE__\n" + storing(1) + "#else\n" + storing("2 + block_idx") + "#endif"
    module = native.load(write(tmp_path / "kernel.cpp", text))

    def main(rank):
        out = rank.zeros(1, np.int32)
        rank.launch(module.store, out, kind=("cube", "vector")[rank.id])
        return rank.to_host(out)[0]

    assert commsim.run(main).outputs == [1, 2]


def test_cpp_has_every_instruction_and_constant_of_python(tmp_path):
    python_only = {"alloc", "alloc_ub", "get_rank_id", "get_rank_num", "map_virtual_addr", "pointer", "polling"}
    names = {name for name in dir(cce) if name[0].isalpha()} - python_only - {"Pipe", "is_950", "subroutine", "window"}
    checks = [
        f"static_assert({name} == {value:d});" if isinstance(value := getattr(cce, name), int) else f"using ::{name};"
        for name in sorted(names)
    ]
    assert len(checks) > 200
    assert dir(native.load(write(tmp_path / "all.cpp", "\n".join(["namespace all {", *checks, "}"])))) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (storing("1 1; nor this"), r"kernel.cpp:2:\d+: error: expected ';'"),
        (storing("SoftMax(out)"), "`SoftMax` belongs to the high-level library of activations"),
        ('#include "tensor_api/tensor.h"', "belongs to the Tensor API, which commsim does not model"),
        (storing("vfrobnicate(out)"), "`vfrobnicate` is the vendor's, then commsim lacks it"),
        (storing(1, '#include "absent.h"'), "absent.h: No such file or directory; list its folder in `include`"),
        (storing("__sync_fetch_and_add(out, 1)"), "an atomic of C[+][+] is used at .*kernel.cpp:2"),
        (storing("elsewhere()", "int elsewhere();"), r"`elsewhere\(\)` is used at .*kernel.cpp:2"),
        (
            '#include "kernel_operator.h"\nusing namespace AscendC;'
            "void f() { LocalMemAllocator<>().Alloc<TPosition::A1, int>(8); }",
            r"this position lies in another memory.* \(for the call at .*kernel.cpp:2\)",
        ),
    ],
)
def test_a_source_that_does_not_build_is_refused_with_the_first_error(tmp_path, text, message):
    with pytest.raises(commsim.InputError, match=message):
        native.load(write(tmp_path / "kernel.cpp", text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "absent.cpp"}, "absent.cpp does not exist"),
        ({"path": ROOT}, "is no file"),
        ({"include": ["absent"]}, "absent, which is no folder"),
        ({"defines": {"A -o x": 1}}, "a macro has a C name"),
        ({"defines": ["A"]}, "must be a dict"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(commsim.InputError, match=message):
        native.load(**{"path": ROOT / "examples/cpp/pass_row.cpp", **options})


@pytest.mark.parametrize(
    ("text", "kernel", "has_compiler", "message"),
    [
        (storing("oops"), "store", True, "'oops' was not declared"),
        (storing(1), "stor", True, 'no `extern "C"` kernel `stor`; did you mean `store`?'),
        (storing(1), "store", False, "there is no `g++` on PATH"),
    ],
)
def test_bad_input_inside_main_is_reported_once(tmp_path, text, kernel, has_compiler, message):
    write(tmp_path / "kernel.cpp", text)
    write(tmp_path / "job.py", JOB.format(kernel))
    environment = None if has_compiler else {**os.environ, "PATH": str(Path(sys.executable).parent)}
    done = cli("job.py", "-n", 4, cwd=tmp_path, env=environment)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count(message) == 1 and "Traceback" not in done.stderr


def test_the_example_races_is_saved_and_is_mended(tmp_path):
    job, run = ROOT / "examples/cpp/job.py", tmp_path / "run"
    [race] = json.loads(cli(job, "-n", 4, "--json", "--out", run).stdout)["findings"]
    assert [Path(site["file"]).name for site in race["sites"]] == ["pass_row.cpp"] * 2
    assert race["fix"].startswith("add pipe_barrier(PIPE_MTE3)")
    replayed = cli("replay", run, "--json")
    assert replayed.returncode == 1 and json.loads(replayed.stdout)["findings"][0]["sites"] == race["sites"]
    assert cli("report", run).returncode == 0 and "OnRank(context, inbox, next)" in (run / "report.html").read_text()
    assert cli(job, "-n", 4, env={**os.environ, "FIXED": "1"}).returncode == 0
