import re
import runpy

from kit import ROOT

import commsim


def test_the_job(tmp_path, monkeypatch):
    [job] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "operators.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "job.py").write_text(job)
    monkeypatch.chdir(ROOT)
    result = commsim.run(runpy.run_path(str(tmp_path / "job.py"))["main"], 2)
    assert result.ok, result.findings
