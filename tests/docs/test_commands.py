"""The examples in the manual's pages on the command line."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from kit import ROOT, cli_here


@pytest.mark.parametrize("page", ["checking-operators", "command-line", "findings", "routing", "scenarios"])
def test_every_command_succeeds(tmp_path, page):
    text = (ROOT / f"docs/{page}.md").read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, content in re.findall(r"(?ms)^`([\w.]+)`:\n\n```\w+\n(.*?)^```", text):
        (tmp_path / name).write_text(content)
    commands = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text)).splitlines()
    assert commands
    for program, *arguments in map(shlex.split, commands):
        if program == "commsim":
            done = cli_here(*arguments, cwd=tmp_path)
        else:
            command = [sys.executable, "-m", program, "-p", "commsim.pytest_plugin", *arguments]
            environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_finding_shown_is_what_commsim_prints(tmp_path):
    (tmp_path / "ring.py").write_text(re.sub("cce.pipe_barrier.*", "pass", (ROOT / "examples/ring.py").read_text()))
    [shown, hang] = re.findall(r"(?ms)^```text\n(.*?)^```", (ROOT / "docs/findings.md").read_text())
    assert cli_here("-n", 4, "ring.py", cwd=tmp_path).stdout.startswith(shown)
    assert set(hang.splitlines()) - {"..."} <= set(cli_here("bugs/dropped-route").stdout.splitlines())
