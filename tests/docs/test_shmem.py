"""The manual's examples are right, and race as their comments say."""

import re

import pytest
from kit import ROOT, kinds

import commsim

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "shmem.md").read_text(), re.DOTALL)


def run(source):
    names = {}
    exec(source, names)
    return commsim.run(names["main"], ranks=3)


@pytest.mark.parametrize(("number", "needed"), [(0, ", pred=[put]"), (1, "shmem.aclshmem_quiet()")])
def test_example(number, needed):
    result = run(EXAMPLES[number])
    assert result.findings == []
    assert [set(output.flat) for output in result.outputs] == [{2}, {0}, {1}]
    assert kinds(run(EXAMPLES[number].replace(needed, ""))) == ["race"]
