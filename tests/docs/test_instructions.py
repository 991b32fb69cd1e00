import re
import runpy
import subprocess
import sys

import pytest
from kit import ROOT

from commsim import cce


def test_the_reference_is_current_and_complete():
    generator = runpy.run_path(str(ROOT / "tools" / "instruction_reference.py"))
    page = generator["PAGE"].read_text(encoding="utf-8")
    assert page == generator["page"](), "run `python tools/instruction_reference.py`"
    public = {name for name in dir(cce) if name[0].isalpha()}
    assert public - set(re.findall(r"(?:^|`)(\w+)[`(]", page, re.MULTILINE)) == set()
    assert [name for name in public if callable(each := getattr(cce, name)) and not each.__doc__] == []


@pytest.mark.parametrize("page", ["vector.md", "tileop.md", "erf.md"])
def test_the_example_runs(page, tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(example)
    subprocess.run([sys.executable, tmp_path / "example.py"], check=True, timeout=120)
