"""The jobs that compile ahead of a sweep."""

import os
import subprocess
from functools import partial

import pytest

from commsim.cli.rehearsals import rehearsals
from commsim.runtime.settings import Settings
from commsim.scenario.request import Task


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="rehearsals need a spare core")
def test_ctrl_c_ends_a_rehearsal_and_its_compiler(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    compiler = partial(subprocess.run, ["sh", "-c", 'exec sleep 100 > "$0"', pipe])
    with pytest.raises(KeyboardInterrupt), rehearsals() as rehearse:
        started = rehearse({"shape": Task(compiler, Settings(ranks=1))})
        output = pipe.open()  # which returns once the compiler runs
        raise KeyboardInterrupt
    with output:
        assert started["shape"].done() and output.read() == ""
