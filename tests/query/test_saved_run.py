"""`commsim log` and `commsim.SavedRun`."""

import json

import numpy as np
import pytest
from kit import cli

import commsim
from commsim import cce, tileop


@pytest.fixture(scope="module")
def row(racy):
    return commsim.SavedRun(racy / "runs/job")


def fill(target, value, bursts=1, gap=0):
    words = cce.alloc_ub(8 * bursts, np.int32)
    for word in range(8 * bursts):
        words[word] = value
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.copy_ubuf_to_gm(target, words, 0, bursts, 1, 0, gap)
    cce.pipe_barrier(cce.PIPE_ALL)


def look(flag):
    seen = cce.alloc_ub(8, np.int32)
    with cce.polling():
        cce.copy_gm_to_ubuf(seen, flag, 0, 1, 1, 0, 0)
    cce.pipe_barrier(cce.PIPE_ALL)
    return seen[0]


def assorted(table, flag, floats):
    table, flag = (cce.map_virtual_addr(each, cce.get_rank_id()) for each in (table, flag))
    fill(table, 1, bursts=4)
    fill(table, 2, bursts=2, gap=1)  # words 0-7 and 16-23
    fill(cce.map_virtual_addr(cce.window(), cce.get_rank_id()).view(np.int32) + 24, 3)
    for value in (5, 5, 0):
        fill(flag, value)
        look(flag)
    staging = cce.alloc_ub(200, np.float32)
    tileop.dev_win_log_gm(floats, staging, 800, 64)
    tileop.dev_win_log_gm(floats + 100, staging, 8, 68)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    def main(rank):
        table = rank.world.alloc(32, np.int32)
        flag = rank.world.alloc(8, np.int32, name="[red]x\x1b[2J")
        rank.launch(assorted, table, flag, rank.to_device(np.arange(200, dtype=np.float32) + rank.id / 2))
        rank.launch(lambda: None, kind="cube")
        return rank.world.read_window("debug", np.float32, 216)

    folder = tmp_path_factory.mktemp("mixed")
    commsim.run(main, out=folder)
    return folder


def test_the_overview_names_flags_and_counts_traffic(racy):
    buffers = {each["name"]: each for each in json.loads(cli("log", racy / "runs/job", "--json").stdout)["buffers"]}
    assert [name for name, each in buffers.items() if each["is_flag"]] == ["ready"]
    traffic = [buffers["inbox"][key] for key in ("loads", "stores", "bytes_read", "bytes_written", "bytes_remote")]
    assert traffic == [4, 4, 1024, 1024, 1024]


def test_a_history_shows_the_store_and_the_poll_that_saw_it(racy):
    done = cli("log", racy / "runs/job", "--history", "ready[0]", "--owner", 2, "--json")
    *waiting, store, poll = json.loads(done.stdout)["records"]
    assert (store["kind"], store["rank"], store["line"], store["value"]) == ("store", 1, 19, [1])
    assert (poll["kind"], poll["rank"], poll["line"], poll["value"]) == ("poll", 2, 22, [1])
    assert poll["saw"] == store["number"]
    assert all((each["value"], each["saw"]) == ([0], None) for each in waiting)


def test_filters_agree_with_a_plain_scan(row):
    everything = row.records()[:]
    for filters, passes in [
        ({"rank": 1, "pipe": "pipe_mte3"}, lambda r: r.rank == 1 and r.pipe == "MTE3"),
        ({"core": "host"}, lambda r: r.core_kind == "host"),
        ({"core": 0, "kind": "acquire"}, lambda r: r.core_kind == "vector" and r.kind == "acquire"),
        ({"buffer": "inbox", "owner": 3}, lambda r: r.buffer == "inbox" and r.owner == 3),
        ({"bytes": (32, 33)}, lambda r: r.buffer in ("x", "y", "inbox")),
        ({"line": "job.py:14"}, lambda r: r.line == 14),
        ({"kind": "load"}, lambda r: r.kind in ("load", "poll")),
        ({"kind": "poll"}, lambda r: r.line == 22),
    ]:
        expected = list(filter(passes, everything))
        assert expected and row.records(**filters)[:] == expected


def test_clears_repeated_values_and_callers(mixed):
    run = commsim.SavedRun(mixed)
    first, seen, again, poll, clear, last = run.history("[red]x\x1b[2J[0]", owner=1)
    assert (again.note, poll.saw) == ("changed nothing", first.number)
    assert (clear.kind, last.value, last.saw) == ("clear", (0,), clear.number)
    assert [each.number for each in run.records(kind="clear", rank=1)] == [clear.number]
    assert [each.number for each in run.records(line=poll.callers[0].line, rank=1)] == [
        seen.number,
        poll.number,
        last.number,
    ]
    assert {each.core_kind for each in run.records(core="cube0")} == {"cube"}


def test_the_last_writer_follows_bursts_and_whole_window_pointers(mixed):
    run = commsim.SavedRun(mixed)
    writers = [run.last_writer("table", byte, owner=0)[0] for byte in (31, 32, 64, 127)]
    assert [each.buffer for each in writers] == ["table", "table", "table", "data_window"]
    assert [each.value[0] for each in writers[:3]] == [2, 1, 2]
    assert run.last_writer("table[0]", owner=0, before=writers[0].number)[0].value == (1,)
    assert run.last_writer("table[0]", before=0) == []
    assert [each.owner for each in run.last_writer("table[0]")] == [0, 1]


def test_why_gives_the_chain_or_its_gap(row):
    write, read = (site.record for site in row.findings[0].sites)
    gap = row.why(read, write)
    assert not gap.ordered
    assert [(link.source.line, link.target.line, link.holds) for link in gap.links] == [
        (14, 19, False),
        (19, 22, True),
        (22, 26, True),
    ]
    chain = row.why(read, write - 1)
    assert chain.ordered and all(link.holds for link in chain.links)
    assert [chain.first.line, *(link.target.line for link in chain.links)] == [12, 19, 22, 26]


def test_the_records_around_a_finding(row):
    near = row.around(row.findings[0], context=1)
    assert sorted(each.line for each in near) == [12, 14, 19, 22, 26, 28]
    assert sorted(each.line for each in near if "the finding's" in each.note) == [14, 26]


def test_what_dev_win_log_wrote(mixed):
    run = commsim.SavedRun(mixed)
    large, small = run.debug_writes("fp32", rank=1)
    assert (large.bytes, large.value) == ((64, 864), tuple(np.arange(200) + 0.5))
    assert (small.bytes, small.value) == ((68, 76), (100.5, 101.5))
    assert np.array_equal(run.debug_window(1, np.float32), run.outputs[1])
    assert (
        cli("log", mixed, "--debug", "--dtype", "float32", "--rank", 0, "--bytes", "64:80").stdout == "  0 100 101 3\n"
    )
    assert "  100.5 101.5\n" in cli("log", mixed, "--debug", "--dtype", "float32").stdout


def test_names_stay_text_in_the_terminal(mixed):
    for options in ([], ["--records"]):
        printed = cli("log", mixed, *options).stdout
        assert "[red]x\\x1b[2J" in printed and "\x1b" not in printed


def test_a_long_table_says_what_it_leaves_out(racy):
    lines = cli("log", racy / "runs/job", "--kind", "store", "--limit", 2).stdout.splitlines()
    assert len(lines) == 4 and "10 more" in lines[-1]


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda run: run.history("redy"), "did you mean `ready`"),
        (lambda run: run.history("ready[8]"), "beyond the buffer's 32 bytes"),
        (lambda run: run.history("ready[3:1]"), "no range"),
        (lambda run: run.last_writer("inbox", 256), "beyond"),
        (lambda run: run.records(rank=4), "no rank 4"),
        (lambda run: run.records(pipe="MTE4"), "no pipe"),
        (lambda run: run.records(core="x"), "names no core"),
        (lambda run: run.records(kind="stor"), "did you mean `store`"),
        (lambda run: run.records(line="jb.py:3"), "did you mean `job.py`"),
        (lambda run: run.why(0, 10**6), "no record 1000000"),
        (lambda run: run.debug_writes("flaot"), "no type of number"),
    ],
)
def test_a_bad_question_is_refused(row, ask, words):
    with pytest.raises(commsim.InputError, match=words):
        ask(row)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--debug", "--why", 1, 2], "different questions"),
        (["--before", 3], "--before goes with --last-writer"),
        (["--bytes", "8:4"], "half-open range"),
        (["--finding", 2], "no finding 2"),
    ],
)
def test_bad_options_are_refused(racy, options, words):
    done = cli("log", racy / "runs/job", *options)
    assert done.returncode == 2 and words in done.stderr
