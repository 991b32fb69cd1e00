"""What the tests share: ways to run the product as its users do, and to read its findings."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the outside test data in ../shared is absent")


def cli(*arguments, cwd=None, env=None):
    command = [sys.executable, str(ROOT / "launch.py"), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


def kinds(result):
    return [str(finding.kind) for finding in result.findings]


def sources(finding):
    """The text of a finding's lines, for tests that mark the expected ones with a comment."""
    return [site.source for site in finding.sites]
