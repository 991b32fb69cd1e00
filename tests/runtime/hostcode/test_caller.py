"""The ranks run the code that the caller holds, or the run is refused."""

import importlib
import sys
import time
from unittest import mock

import numpy as np
import pytest
from commsim.ranks import erf
from kit import kinds

import commsim
from commsim import cce

SOURCE = """
import ctypes, dataclasses, enum, functools, threading, typing
from os import environ
from random import random
import msgspec

LIMIT = 1
TABLE = {"limit": 1, "libc": ctypes.CDLL(None)}

class Mode(enum.Enum):
    ON = 1

class Pair(typing.NamedTuple):
    left: int = 1

class Record(msgspec.Struct):
    size: int = 1

@dataclasses.dataclass(slots=True)
class Plain:
    size: int = 1

class Config:
    limit = 1
    def __init__(self):
        self.size, self.wake = 1, threading.Condition()
    def method(self):
        return 1

CONFIG = Config()

def helper():
    return 1

@functools.cache
def remembered():
    return 1

def count():
    global LIMIT
    LIMIT += 0
    parts = LIMIT, TABLE["limit"], TABLE["libc"].abs(1), Config.limit, CONFIG.size, CONFIG.method(), helper()
    return sum(parts) + remembered() + Mode.ON.value + Pair().left + Record().size + Plain().size
"""


@pytest.fixture
def held(folder, monkeypatch):
    folder.write(held_module=SOURCE, held_outer="from held_module import count")
    monkeypatch.syspath_prepend(folder.path)
    importlib.import_module("held_outer")
    yield sys.modules["held_module"]
    del sys.modules["held_module"], sys.modules["held_outer"]


PATCHES = {
    "nothing": lambda patch, held: None,
    "a constant": lambda patch, held: patch.setattr(held, "LIMIT", 5),
    "an item beside one that cannot be pickled": lambda patch, held: patch.setitem(held.TABLE, "limit", 5),
    "a class's constant": lambda patch, held: patch.setattr(held.Config, "limit", 5),
    "a method": lambda patch, held: patch.setattr(held.Config, "method", lambda self: 5),
    "an object's attribute": lambda patch, held: patch.setattr(held.CONFIG, "size", 5),
    "a function": lambda patch, held: patch.setattr(held, "helper", lambda: 5),
    "a function's code": lambda patch, held: patch.setattr(held.helper, "__code__", (lambda: 5).__code__),
}


@pytest.mark.parametrize("name", PATCHES)
def test_a_patched_module_is_the_patched_one_in_the_ranks(held, monkeypatch, name):
    PATCHES[name](monkeypatch, held)
    assert commsim.run(lambda rank: held.count()).outputs == [12 if name == "nothing" else 16] * 2


def imports_late(rank):
    from held_outer import count

    return count()


def imports_by_name(rank):
    return importlib.import_module("held_module").count()


@pytest.mark.parametrize("main", [imports_late, imports_by_name])
def test_so_is_one_that_main_imports(held, monkeypatch, main):
    monkeypatch.setattr(held, "LIMIT", 5)
    assert commsim.run(main, 1).outputs == [16]


def test_a_module_whose_name_is_computed_is_refused_if_it_was_changed(held, monkeypatch):
    def main(rank, name):
        return importlib.import_module(name).count()

    assert commsim.run(main, 1, args=["held_module"]).outputs == [12]
    monkeypatch.setattr(held, "LIMIT", 5)
    with pytest.raises(commsim.InputError, match=r"`LIMIT`.*import held_module"):
        commsim.run(main, 1, args=["held_module"])


def test_an_edit_that_the_caller_has_not_loaded_is_not_run(held, folder):
    folder.write(held_module=SOURCE.replace("return 1", "return 100"))
    assert commsim.run(lambda rank: held.count(), 1).outputs == [12]


def test_a_deleted_name_is_gone(held, monkeypatch):
    monkeypatch.delattr(held, "helper")
    assert "NameError" in commsim.run(lambda rank: held.count(), 1).findings[0].message


def test_a_mock_stands_in_for_a_function(held):
    with mock.patch.object(held, "helper", return_value=5), mock.patch("time.sleep", return_value="slept"):
        assert commsim.run(lambda rank: (held.count(), time.sleep(999)), 1).outputs == [(16, "slept")]


def test_what_cannot_be_sent_is_refused_by_name(held, monkeypatch):
    numbers = (number for number in range(9))
    monkeypatch.setattr(held, "helper", lambda: next(numbers))
    with pytest.raises(commsim.InputError, match=r"held_module\.helper"):
        commsim.run(lambda rank: held.count())


def test_objects_of_a_held_class_come_back_as_such(held):
    outputs = commsim.run(lambda rank: (held.Mode.ON, held.Record(3), held.Plain(4)), 1).outputs
    assert outputs == [(held.Mode.ON, held.Record(3), held.Plain(4))]


def test_a_patched_instruction_makes_the_race(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder.path)
    monkeypatch.delitem(sys.modules, "ring", raising=False)
    ring = importlib.import_module("ring")
    try:
        assert commsim.run(lambda rank: ring.main(rank)).ok
        monkeypatch.setattr(cce, "pipe_barrier", lambda pipe: None)
        assert kinds(commsim.run(lambda rank: ring.main(rank))) == ["race"]
    finally:
        del sys.modules["ring"]


def test_a_shipped_program_and_a_librarys_constant_can_be_patched(monkeypatch):
    monkeypatch.setattr(erf, "prepare", 5)
    monkeypatch.setattr(np, "pi", 3)
    assert commsim.run(lambda rank: (erf.prepare, np.pi), 1).outputs == [(5, 3)]


def test_what_a_script_sets_up_at_its_top_works_in_main(folder):
    folder.write(helper="NOTES = open('notes.txt', 'w')")
    printed = folder.script("""
        import logging, threading
        from concurrent.futures import ThreadPoolExecutor
        import commsim, helper

        logging.basicConfig(filename="log.txt", level=logging.INFO, format="%(message)s!")
        POOL, LOCK, OUT = ThreadPoolExecutor(2), threading.Lock(), open("out.txt", "w")
        POOL.submit(print, "before", file=OUT).result()
        print("before", file=helper.NOTES, flush=True)

        def main(rank):
            with LOCK:
                logging.info("rank %d", rank.id)
                print("rank", rank.id, file=OUT)
                print("rank", rank.id, file=helper.NOTES)
            return POOL.submit(abs, -rank.id).result()

        print(commsim.run(main).outputs)
        print("after", file=OUT)
        print("after", file=helper.NOTES)
    """)
    assert printed == "[0, 1]\n"
    assert folder.lines("out.txt") == folder.lines("notes.txt") == ["after", "before", "rank 0", "rank 1"]
    assert folder.lines("log.txt") == ["rank 0!", "rank 1!"]


def test_the_default_dtype_of_torch_is_the_callers():
    torch = pytest.importorskip("torch")
    torch.set_default_dtype(torch.float64)
    try:
        assert commsim.run(lambda rank: torch.zeros(1).element_size(), 1).outputs == [8]
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_module_does_not_bring_the_rest_of_its_package_but_sees_what_was_patched_there(tmp_path, monkeypatch):
    (part := tmp_path / "suite" / "part").mkdir(parents=True)
    (part / "modules.py").write_text("import sys\ndef loaded():\n    return [*sys.modules]\n")
    (part / "limits.py").write_text("def limit():\n    from suite import LIMIT\n    return LIMIT\n")
    monkeypatch.syspath_prepend(tmp_path)
    loaded = importlib.import_module("suite.part.modules").loaded
    limit = importlib.import_module("suite.part.limits").limit
    in_the_rank = commsim.run(lambda rank: loaded(), 1).outputs[0]
    assert "suite.part.modules" in in_the_rank
    assert "suite.part.limits" not in in_the_rank
    monkeypatch.setattr(sys.modules["suite"], "LIMIT", 7, raising=False)
    assert commsim.run(lambda rank: limit(), 1).outputs == [7]


def test_of_the_shipped_programs_only_those_are_sent_that_the_job_names(monkeypatch):
    importlib.import_module("commsim.ranks.vector_add")
    monkeypatch.setattr(erf, "MARK", 7, raising=False)

    def main(rank):
        return commsim.ranks.erf.MARK, hasattr(commsim.ranks, "vector_add")

    assert commsim.run(main, 1).outputs == [(7, False)]
