"""`commsim doctor`."""

import json
import os
import resource
import subprocess
import sys

from kit import ROOT


def doctor(environment, limits=()):
    def limit():
        for kind, value in limits:
            resource.setrlimit(kind, (value, value))

    command = [sys.executable, ROOT / "launch.py", "doctor", "--json"]
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, preexec_fn=limit)
    checks = json.loads(done.stdout)["checks"]
    return done.returncode, {each["name"]: (each["state"], each["cure"]) for each in checks if each["state"] != "ok"}


def test_each_lack_has_its_cure():
    status, told = doctor({"PATH": ""}, [(resource.RLIMIT_FSIZE, 1 << 30), (resource.RLIMIT_NOFILE, 100)])
    assert (status, told["jobs"][0], told["compiler"][0], told["open files"][0]) == (1, "lack", "lack", "note")
    for name, cure in {"jobs": "ulimit -f", "compiler": "install g++", "open files": "ulimit -n", "gdb": "gdb"}.items():
        assert cure in told[name][1]


def test_a_cache_that_cannot_be_written():
    status, told = doctor({"COMMSIM_CACHE": os.devnull})
    assert (status, told["cache"]) == (1, ("lack", "set COMMSIM_CACHE to another folder"))
