import re

from kit import ROOT


def test_the_examples_are_the_projects_own_code():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.DOTALL)
    source = "".join(path.read_text("utf-8") for path in (ROOT / "commsim").rglob("*.py"))
    assert examples and [each for each in examples if each not in source] == []
