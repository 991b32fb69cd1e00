"""The mutation harness itself, on the ring example."""

import importlib.util

import kit
import mutation
import pytest


def load(path):
    spec = importlib.util.spec_from_file_location("kernels_under_test", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def ring(tmp_path):
    """With one barrier too many."""
    text = (kit.ROOT / "examples" / "ring.py").read_text()
    path = tmp_path / "ring.py"
    path.write_text(text.replace("    arrived = False\n", "    arrived = False\n    cce.pipe_barrier(PIPE_MTE2)\n"))
    return load(path)


def test_a_flag_pair_a_helper_call_and_a_wait_are_one_removal_each(ring):
    found = mutation.removals([ring], calls=["order"])
    assert len(found[0].lines) == 2
    assert [each.source.split("(")[0].split(" ")[0] for each in found] == [
        *("cce.set_flag", "order", "order", "cce.pipe_barrier"),
        *("cce.pipe_barrier", "while", "order", "order"),
    ]


def test_only_the_needless_barrier_survives(ring):
    (survivor,) = mutation.survivors([ring], [mutation.Job(ring.main)], schedules=["early"])
    assert survivor.source == "cce.pipe_barrier(PIPE_MTE2)"
