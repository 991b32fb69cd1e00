"""The examples of docs/cube.md run."""

import re
import shlex

import pytest
from kit import ROOT, cli

PAGE = (ROOT / "docs" / "cube.md").read_text()


def test_the_job():
    (source,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {"__name__": "example"}
    exec(source, names)
    assert names["result"].outputs[0].shape == (20, 10)


@pytest.mark.parametrize("command", re.findall(r"^commsim (run .*)$", PAGE, re.MULTILINE))
def test_command(command):
    done = cli(*shlex.split(command))
    assert done.returncode == 0, done.stdout + done.stderr
