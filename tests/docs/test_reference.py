import re
import subprocess
import sys

import pytest
from kit import ROOT

import commsim
from commsim import cce

EXAMPLES = sorted((ROOT / "examples/python").glob("*.py"))


def test_the_generated_pages_are_current():
    stale = (
        "from tools.reference import pages; print(*(p.name for p, t in pages().items() if p.read_text('utf-8') != t))"
    )
    assert subprocess.check_output([sys.executable, "-c", stale], cwd=ROOT, text=True).split() == [], "make reference"


def test_every_instruction_is_described():
    page = (ROOT / "docs/reference/instructions.md").read_text("utf-8")
    public = {name for name in dir(cce) if name[0].isalpha()}
    assert public - set(re.findall(r"(?:^|`)(\w+)[`(]", page, re.MULTILINE)) == set()
    assert [name for name in public if callable(each := getattr(cce, name)) and not each.__doc__] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_passes_its_own_check(example):
    assert "    assert " in example.read_text().partition('if __name__ == "__main__":')[2]
    subprocess.run([sys.executable, example], check=True, timeout=120)


@pytest.mark.parametrize(
    ("name", "needed"), [("shmem_tensors", ", pred=[put]"), ("aclshmem", "shmem.aclshmem_quiet()")]
)
def test_an_example_races_as_its_comment_says(name, needed):
    names = {"__name__": "example"}
    exec((ROOT / f"examples/python/{name}.py").read_text().replace(needed, ""), names)
    assert [str(each.kind) for each in commsim.run(names["main"], ranks=3).findings] == ["race"]
