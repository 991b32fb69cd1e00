"""The manual's walk-through, run as it is written; and the format's page, held to the code."""

import doctest
import re
import shlex

from kit import ROOT, cli

from commsim.log.records import RECORD

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILES = {"python": "gather.py", "toml": "faulty.toml"}


def test_the_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall((ROOT / "docs/window-logs.md").read_text())
    assert {language for language, _ in blocks} == {"python", "toml", "console", "diff", "pycon"}
    for language, text in blocks:
        if language in FILES:
            (tmp_path / FILES[language]).write_text(text)
        elif language == "diff":
            old, new = ("".join(x[1:] for x in text.splitlines(True) if x[0] != sign) for sign in "+-")
            (tmp_path / "gather.py").write_text((tmp_path / "gather.py").read_text().replace(old, new))
        elif language == "pycon":
            assert not doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", "", 0)).failed
        else:
            for command, expected in re.findall(r"^\$ commsim (.*)\n((?:[^$].*\n|\n)*)", text, re.MULTILINE):
                printed = cli(*shlex.split(command), cwd=tmp_path).stdout
                assert doctest.OutputChecker().check_output(expected + "...", printed, doctest.ELLIPSIS), printed


def test_the_documented_record_is_the_real_one():
    rows = re.findall(
        r"^\| `(\w+)` \| `(?:(\d+) x )?([iu]\d)` \|", (ROOT / "docs/saved-run-format.md").read_text(), re.M
    )
    assert [(name, f"<{kind}", (int(count),) if count else ()) for name, count, kind in rows] == RECORD
