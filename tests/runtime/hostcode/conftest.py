import subprocess
import sys
from textwrap import dedent

import pytest
from kit import ROOT, cli


class Folder:
    """A user's folder, with the ring example in it."""

    def __init__(self, path):
        self.path = path
        self.write(ring=(ROOT / "examples" / "ring.py").read_text())

    def write(self, **modules):
        for name, source in modules.items():
            (self.path / f"{name}.py").write_text(dedent(source))

    def run(self, job, *options):
        self.write(job=job)
        return cli("run", "job.py", *options, cwd=self.path)

    def script(self, source):
        self.write(script=source)
        command = [sys.executable, "script.py"]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def lines(self, name):
        return sorted((self.path / name).read_text().splitlines())


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
