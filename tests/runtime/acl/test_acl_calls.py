"""Streams, events and asynchronous copies in C++ programs."""

import json
from pathlib import Path

import pytest
from kit import cli_here

SOURCES = [Path(__file__).with_name(name) for name in ("acl_streams.asc", "second_library.asc")]
CASES = [
    (1, "race", "no synchronisation", "host can read `device`", "call aclrtSynchronizeStream for stream 1 before"),
    (2, "race", None, "on the default stream", "aclrtStreamWaitEvent on the default stream before"),
    (3, "race", "free", "`device` can be freed while core 0 on stream 1 still uses it", "aclrtSynchronizeStream"),
    (4, "race", "pinned read", "host can read `pinned` before stream 1's write", "aclrtSynchronizeStream"),
    (
        5,
        "race",
        "pinned write",
        "host can overwrite `pinned` while stream 1",
        "aclrtSynchronizeStream",
    ),
    (6, "race", "system call", "host can read `pinned`", "aclrtSynchronizeStream"),
    (7, "race", "ofstream", "host can read `pinned`", "aclrtSynchronizeStream"),
    (8, "race", "pinned free", "`pinned` can be freed while stream 1", "aclrtSynchronizeStream"),
    (9, "invalid", "device to file", "host code touches device[0]", "aclrtMemcpy"),
    (10, "invalid", "time", "that the host has not waited for", "aclrtSynchronizeEvent"),
    (11, "race", "captured upload", "`device`", "aclrtStreamWaitEvent"),
    (12, "invalid", "capture's end", "the last task of stream 2", "record an event"),
    (13, "race", "graph", "host can read `pinned`", "aclrtSynchronizeStream"),
    (14, "invalid", "captured wait", "aclrtSynchronizeStream asks for work that is being captured", "before"),
    (15, "invalid", "synchronous", "aclrtMemset is not allowed during a capture", "RELAXED"),
    (16, "invalid", "pageable", "not from aclrtMallocHost", "aclrtMallocHost"),
    (17, "race", "three downloads", "host can read `pinned`", "aclrtSynchronizeStream"),
]


def test_ordered_copies_and_launches_are_quiet_and_right():
    done = cli_here(*SOURCES, "--", 0)
    assert (done.returncode, " other orders" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.fixture(scope="module")
def findings():
    return json.loads(cli_here(*SOURCES, "-n", len(CASES) + 1, "--json", "--", "{rank}").stdout)["findings"]


@pytest.mark.parametrize(("rank", "kind", "mark", "message", "fix"), CASES)
def test_a_missing_wait_is_found_at_the_hosts_line(findings, rank, kind, mark, message, fix):
    own = [each for each in findings if rank in each["ranks"]]
    assert {each["kind"] for each in own} == {kind}, own
    assert (message in own[0]["message"], fix in own[0]["fix"]) == (True, True), own[0]
    assert mark is None or any(site["source"].endswith(f"// {mark}") for site in own[0]["sites"])
