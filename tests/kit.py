"""What the tests share: ways to run the product as its users do, and to read its findings."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the outside test data in ../shared is absent")


def cli(*arguments, cwd=None, env=None, typed=None):
    command = [sys.executable, str(ROOT / "launch.py"), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, input=typed, capture_output=True, text=True, timeout=300)


def cli_here(*arguments, cwd=None):
    """`cli` at half the cost: the hub and the ranks are real processes, but the command runs in this one.

    What ranks print is not caught.
    """
    from commsim.cli import main

    command = ["commsim", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        with (
            contextlib.chdir(cwd or "."),
            mock.patch.multiple(sys, argv=command, stdout=out, stderr=err),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, int(ended.value.code), out.read(), err.read())


def kinds(result):
    return [str(finding.kind) for finding in result.findings]


def sources(finding):
    """The text of a finding's lines, for tests that mark the expected ones with a comment."""
    return [site.source for site in finding.sites]


def git(*arguments, cwd):
    subprocess.run(["git", *arguments], cwd=cwd, check=True, capture_output=True)
