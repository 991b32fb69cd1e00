import json
import tomllib

import pytest
from kit import ROOT, cli, cli_here

PROGRAM = """
from typing import Any
import msgspec
import numpy as np
import commsim

class Params(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    size: int = 1
    extra: Any = None

    def __post_init__(self):
        if self.size < 0:
            raise commsim.InputError("`size` must not be negative")

def prepare(params, setup):
    return {"per_size": 8 // params.size, "extra": params.extra, "folder": setup.folder.name,
            "window_bytes": setup.window_bytes, "chip": setup.chip.name}

def main(rank, plan):
    return rank.id * plan["per_size"]

def summarize(plan, outputs):
    return {**plan, "outputs": np.array(outputs), "many": list(range(100))}
"""
SCENARIO = 'program = "mine.py"\nranks = 3\nchip = 950\nwindow_bytes = "1.5 MiB"\nseed = 4\n[params]\nsize = 2\n'


@pytest.fixture
def scenario(tmp_path):
    def write(text):
        (tmp_path / "mine.py").write_text(PROGRAM)
        (tmp_path / "s.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "s.toml"

    return write


def test_a_scenario_gives_settings_and_parameters(scenario, tmp_path):
    report = json.loads(cli_here(scenario("\ufeff" + SCENARIO.replace("\n", "\r\n")), "--json").stdout)
    expected = {"outputs": [0, 4, 8], "folder": tmp_path.name, "window_bytes": 1536 << 10, "chip": "950PR_9599"}
    assert expected.items() <= report["summary"].items()
    assert report["schedules"] == [{"schedule": "early", "seed": 4}]


def test_options_override_it_and_a_module_can_be_its_program(scenario):
    path = scenario(SCENARIO.replace("mine.py", "mine"))
    lines = [
        line.split() for line in cli_here(path, "--set", "size=1", "--set", "ranks=2", "--seed", 0).stdout.splitlines()
    ]
    assert ["outputs", "0,", "8"] in lines
    assert ["window", "bytes", "1.5", "MiB"] in lines
    assert "many 100 values from 0 to 99, mean 49.5" in map(" ".join, lines)
    assert lines[-1][-2:] == ["(seed", "0)"]


def test_set_takes_values_as_people_type_them(tmp_path):
    typed = {
        "8": 8,
        "1.5": 1.5,
        "True": True,
        "fp16": "fp16",
        '"8"': "8",
        "[3, 0, 7]": [3, 0, 7],
        "3,0,7": [3, 0, 7],
        "[a, b]": ["a", "b"],
        "2024-01-02": "2024-01-02",
        "my routes/a.csv": "my routes/a.csv",
        "skewed:alpha=1.2,drop=0.1": "skewed:alpha=1.2,drop=0.1",
    }
    (tmp_path / "job.py").write_text("import json\ndef main(rank, **params): print(json.dumps(params))")
    options = [f"--set=k{number}={text}" for number, text in enumerate(typed)]
    done = cli(tmp_path / "job.py", "-n", 1, *options, "--set=gone=1", "--set=gone=", "--set=params.ranks=9")
    assert list(json.loads(done.stdout.splitlines()[0]).values()) == [*typed.values(), 9]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SCENARIO.replace("ranks", "rnaks"), ["`rnaks`", "`ranks`"]),
        (SCENARIO.replace("size", "sise"), ["`sise`", "`size`"]),
        (SCENARIO.replace("[params]\n", ""), ["`size`", "[params]"]),
        (SCENARIO + "schedule = 'late'", ["`schedule`", "above [params]"]),
        (SCENARIO.replace("size = 2", "size = 'big'"), ["`size`", "'big'", "int"]),
        (SCENARIO.replace("size = 2", "size = -1"), ["must not be negative"]),
        (SCENARIO.replace("size = 2", "size = 0"), ["ZeroDivisionError", "mine.py:"]),
        (SCENARIO.replace("ranks = 3", "ranks = 10000"), ["`ranks`", "768"]),
        (SCENARIO.replace("mine.py", "vector-ad"), ["`vector-add`"]),
        ('program = ""', ["`program`"]),
        ("ranks = 2", ["`program`"]),
        ("program = moe", ["line 1"]),
        (SCENARIO.encode("utf-16"), ["UTF-8"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_scenario_is_refused_by_name(scenario, text, words):
    done = cli_here(scenario(text))
    assert (done.returncode, done.stdout) == (2, "")
    assert [word for word in ["s.toml", *words] if word not in done.stderr] == []
    assert "Traceback" not in done.stderr


def test_list_describes_every_shipped_scenario():
    entries = json.loads(cli_here("list", "--json").stdout)["scenarios"]
    assert len(entries) == len(list((ROOT / "scenarios").rglob("*.toml"))) > 0
    assert [line.split(None, 1) for line in cli_here("list").stdout.splitlines()] == [
        [entry["name"], entry["description"]] for entry in entries
    ]
    for entry in entries:
        with open(entry["file"], "rb") as file:
            assert "program" in tomllib.load(file)


def test_an_unknown_name_gets_the_nearest():
    done = cli_here("run", "vector-ad")
    assert (done.returncode, "did you mean `vector-add`?" in done.stderr) == (2, True)
