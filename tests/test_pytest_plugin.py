import os
import re
import subprocess
import sys

from kit import ROOT, cli

SUITE = """
import junk, racy, ring

def test_clean(commsim_check):
    result = commsim_check(ring.main, 3, schedules=9)
    assert [row[0] for row in result.outputs] == [2, 0, 1]
    assert result.schedules == [("early", 7), ("late", 7)]

def wrong_too(rank, word):
    print("a rank speaks")
    racy.main(rank)
    rank.mismatch("y", word)

def test_racy(commsim_check):
    commsim_check(wrong_too, 4, args=["off"], chip="A3", accept="mismatch:test_kernels.py:12:the golden is old")

def test_closure(commsim_check):
    commsim_check(lambda rank: 1 / 0)

def test_known(commsim_check):
    assert commsim_check(racy.main, accept="race:racy.py:25:mended in the next release").findings[0].accepted

def test_warned(commsim_check):
    commsim_check(junk.main, accept="race:racy.py:9:long gone")
"""


def test_the_fixture_fails_with_the_finding_and_a_run_to_replay(tmp_path):
    ring = (ROOT / "examples/ring.py").read_text()
    (tmp_path / "ring.py").write_text(ring)
    (tmp_path / "racy.py").write_text(ring.replace("cce.pipe_barrier(PIPE_MTE3)", "pass"))
    (tmp_path / "junk.py").write_text(re.sub("rank.to_device.*", "rank.empty(WIDTH, np.float32)", ring))
    (tmp_path / "test_kernels.py").write_text(SUITE)
    (tmp_path / "pytest.ini").write_text("[pytest]\ncommsim_seed = 7\n")
    options = ["-p", "commsim.pytest_plugin", "--commsim-schedules=2", f"--basetemp={tmp_path / 'temp'}"]
    options += ["-p", "xdist.plugin", "--dist=load", "--tx=popen"]  # so the summary must come from a worker
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=tmp_path, env=environment, capture_output=True, text=True
    ).stdout
    assert "2 failed, 3 passed" in output
    assert re.search(r"error\[race\].*\n.*\n +racy.py:25 ", output)
    assert output.count("a rank speaks\n") == 4 * 2  # the run that is saved is silent
    assert "commsim: 2 accepted findings" in output
    assert "test_known - race: mended in the next release" in output
    assert re.search(r"commsim: 1 warning =+\n.*test_warned - uninitialized", output)
    assert "test_warned - there is no race at racy.py:9 to accept" in output
    [saved] = set(re.findall(r"commsim replay (\S+)", output))  # and none for the closure
    replayed = cli("replay", saved)
    assert (replayed.returncode, "racy.py:25" in replayed.stdout) == (1, True)
    for words in ("4 ranks on 910_9391", "1 error, 1 accepted finding under schedule early (seed 7)", "are identical"):
        assert words in replayed.stdout


def test_loading_the_plugin_loads_no_engine():
    code = "import sys, commsim.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout
    ours = {name for name in loaded.split() if name.startswith(("commsim", "numpy"))}
    assert ours == {"commsim", "commsim.errors", "commsim.pytest_plugin"}
