"""What a job sets up at import works in `main`, and ranks end as Python programs do."""

import gzip
import json
import logging
import signal
import weakref
import zipfile
from textwrap import dedent

import numpy as np
import pytest
from kit import cli
from steps import World, on, put, wait

import commsim

WRITER = """
import atexit, gzip, logging, logging.handlers, os, time, zipfile
import numpy as np
from commsim import cce

TOP = open("top.txt", "w")
TOP.write("header\\n")
logging.root.addHandler(logging.handlers.MemoryHandler(99, target=logging.FileHandler("log.txt")))
logging.warning("import")
SEEN = []
atexit.register(lambda: print("atexit", *SEEN, file=TOP))

def main(rank):
    global archive, packed
    SEEN.append(rank.id)
    TOP.write(f"rank {rank.id}\\n")
    logging.warning("rank %d", rank.id)
    archive, packed = zipfile.ZipFile(f"{rank.id}.zip", "w"), gzip.open(f"{rank.id}.gz", "wt")
    archive.writestr("member", "zipped")
    packed.write("packed")
    with open(f"{rank.id}.txt", "w") as own:
        own.write("own")
        rank.barrier()
        try:
            END
        finally:
            own.write(" finally")
"""
ENDS = {
    "returns": ("pass", 0),
    "another raises": ("1 / rank.id; rank.barrier()", 1),
    "a kernel faults": ("rank.launch(lambda: cce.alloc_ub(1 << 20, np.int32))", 1),
    "hangs": ("rank.launch(lambda: cce.wait_flag(cce.PIPE_V, cce.PIPE_S, 0))", 1),
    "is refused": ("__import__('commsim.native').native.load('absent.cpp')", 2),
    "another raises while this one sleeps": ("1 / rank.id; time.sleep(999)", 1),
}


@pytest.mark.parametrize(("end", "status"), ENDS.values(), ids=ENDS)
def test_nothing_that_was_written_is_lost_or_doubled(folder, end, status):
    done = folder.run(WRITER.replace("END", end))
    assert done.returncode == status, done.stderr
    assert folder.lines("top.txt") == ["atexit 0", "atexit 1", "header", "rank 0", "rank 1"]
    assert folder.lines("log.txt") == ["import", "rank 0", "rank 1"]
    for rank in (0, 1):
        assert folder.lines(f"{rank}.txt") == ["own finally"]
        assert gzip.decompress((folder.path / f"{rank}.gz").read_bytes()) == b"packed"
        assert zipfile.Path(folder.path / f"{rank}.zip", "member").read_text() == "zipped"


def test_a_rank_ends_in_order_when_another_is_killed(folder):
    done = folder.run(WRITER.replace("END", "time.sleep(999) if rank.id else os._exit(7)"))
    assert "rank 0 exited with status 7" in done.stdout
    assert folder.lines("top.txt") == ["atexit 1", "header", "rank 1"]
    assert folder.lines("1.txt") == ["own finally"]


def test_only_a_rank_that_will_not_stop_is_killed(folder):
    done = folder.run("""
        import atexit, time
        def slowly(file):
            for second in range(12):
                time.sleep(1)
                print(second, file=file, flush=True)
        def main(rank):
            file = open(f"{rank.id}.txt", "w")
            file.write("begun\\n")
            atexit.register(slowly if rank.id else lambda file: time.sleep(999), file)
    """)
    assert done.returncode == 0
    assert done.stdout.count("did not exit") == done.stdout.count("warning[crash]: rank 0 did not exit") == 1
    assert (len(folder.lines("0.txt")), len(folder.lines("1.txt"))) == (1, 13)


def test_a_file_that_cannot_be_written_is_reported(folder):
    done = folder.run("def main(rank):\n    global out\n    out = open('/dev/full', 'w')\n    out.write('x')", "-n", 1)
    assert (done.returncode, "cannot write /dev/full: No space left" in done.stdout) == (1, True)


def test_each_rank_reads_an_open_file_from_where_the_import_stopped(folder):
    (folder.path / "data.txt").write_text("head\n" + "x" * 50_000)
    job = "DATA = open('data.txt')\nDATA.readline()\ndef main(rank): return len(DATA.read())"
    assert list(json.loads(folder.run(job, "--json").stdout)["summary"].values()) == ["50000"] * 2


def test_temporary_folders_of_the_import_outlast_all_runs_and_then_go(folder):
    folder.write(
        job="""
        import atexit, os, shutil, tempfile
        FIRST, SECOND = tempfile.TemporaryDirectory(dir=".", prefix="made"), tempfile.mkdtemp(dir=".", prefix="made")
        atexit.register(shutil.rmtree, SECOND)
        def main(rank):
            assert os.path.isdir(FIRST.name) and os.path.isdir(SECOND)
    """
    )
    done = cli("explore", "job.py", "--schedules", 3, cwd=folder.path)
    assert (done.returncode, done.stderr, list(folder.path.glob("made*"))) == (0, "", [])


POOLS = {
    "executor": "from concurrent.futures import ThreadPoolExecutor as Pool",
    "multiprocessing": "from multiprocessing.pool import ThreadPool as Pool",
}


@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_a_pool_that_the_import_has_used_works_in_main(folder, pool):
    folder.write(helper=f"{pool}\nPOOL = Pool(2)\nlist(POOL.map(abs, range(8)))")
    job = """
        import atexit, helper, ring
        atexit.register(print, "atexit")
        def main(rank):
            ring.main(rank)
            return sum(helper.POOL.map(abs, range(-4, 0)))
    """
    done = folder.run(job)
    assert (done.returncode, done.stdout.count("returned  10"), done.stdout.count("atexit")) == (0, 2, 2)


def test_a_job_without_threads_is_imported_once(folder):
    assert folder.run("print('imported')\ndef main(rank): pass").stdout.count("imported") == 1


@pytest.mark.parametrize("wait", ["thread.join()", "pass"])
def test_an_exception_that_ends_a_thread_is_a_crash(folder, wait):
    job = f"""
        import threading, time
        def work():
            time.sleep(0.2)
            raise KeyError("lost")
        def main(rank):
            thread = threading.Thread(target=work)
            thread.start()
            {wait}
    """
    (finding,) = json.loads(folder.run(job, "--json").stdout)["findings"]
    assert (finding["kind"], finding["severity"], finding["ranks"]) == ("crash", "error", [0, 1])
    assert finding["sites"][0]["source"] == 'raise KeyError("lost")'


@pytest.mark.parametrize(
    "start",
    ["ThreadPoolExecutor().submit(ring.main, rank).exception()", "Timer(0.2, ring.main, [rank]).start()"],
)
def test_a_launch_from_another_thread_is_refused_even_if_nobody_sees_the_error(folder, start):
    job = """
        import ring
        from concurrent.futures import ThreadPoolExecutor
        from threading import Timer
        def main(rank):
    """
    done = folder.run(f"{dedent(job)}    {start}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "ring.py:" in done.stderr and "from another thread" in done.stderr


def test_replays_do_not_see_what_finalizers_and_logging_handlers_do_at_the_exit():
    class Lines(logging.Handler):
        def __init__(self):
            super().__init__()
            self.lines = []

        def emit(self, record):
            self.lines.append(record)

        def close(self):
            self.lines = None

    def main(rank):
        w, table = World(rank), np.ones(1 << 19, np.int32)  # too large to be put back
        if rank.id:
            weakref.finalize(w, table.fill, 0)
        else:
            logging.getLogger("kernel").addHandler(Lines())

        def kernel():
            logging.getLogger("kernel").warning("%d", 1 // int(table[0]))
            put(on(w.flags, w.right), 1)
            wait(on(w.flags, w.me))

        rank.launch(kernel)

    result = commsim.run(main, 2)
    assert not result.findings and "repeated" not in str(result), str(result)


def test_a_signal_at_the_exit_does_not_cost_the_replays():
    def main(rank):
        w = World(rank)
        rank.launch(lambda: (put(on(w.flags, w.right), 1), wait(on(w.flags, w.me))))
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)

    result = commsim.run(main, 4)
    assert not result.findings and "repeated" not in str(result), str(result)
