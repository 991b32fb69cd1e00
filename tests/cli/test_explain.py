import json
import re

import pytest
from kit import cli_here, kinds

import commsim

KINDS = ["crash", "invalid", "out-of-bounds", "misaligned", "event", "race", "deadlock", "uninitialized", "mismatch"]


@pytest.fixture(scope="module")
def examples():
    return {entry["kind"]: entry["example"] for entry in json.loads(cli_here("explain", "--json").stdout)["kinds"]}


def main_of(source):
    namespace = {"__name__": "example"}
    exec(source, namespace)
    return namespace["main"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_example_shows_its_kind(examples, kind):
    assert kinds(commsim.run(main_of(examples[kind]))) == [kind]


def test_the_mended_examples_are_clean(examples):
    mains = [main_of(re.sub(r"(?m)^( *).*  # fix: ", r"\1", examples[kind])) for kind in KINDS]
    assert kinds(commsim.run(lambda rank: [main(rank) for main in mains])) == []


def test_all_kinds_are_listed():
    assert [line.split()[0] for line in cli_here("explain").stdout.splitlines()] == KINDS


def test_the_explanation_holds_the_example_and_the_way_to_run_it(tmp_path):
    text, example = (
        cli_here("explain", "Out_Of_Bounds").stdout,
        cli_here("explain", "out-of-bounds", "--example").stdout,
    )
    assert "--window-bytes" in text
    assert all(line in text for line in example.splitlines())
    (tmp_path / "job.py").write_text(example)
    assert cli_here(tmp_path / "job.py").stdout.startswith("error[out-of-bounds]")


def test_an_unknown_kind_is_refused():
    done = cli_here("explain", "dedlock")
    assert (done.returncode, "`deadlock`" in done.stderr) == (2, True)
