"""The README and the pages that belong to no one unit: their examples run, and no link is dead."""

import re
import shlex
import subprocess
import sys

import pytest
from kit import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_first_kernel_runs_and_needs_its_barrier(tmp_path):
    (example,) = blocks("docs/kernels.md", "python")
    (tmp_path / "job.py").write_text(example)
    subprocess.run([sys.executable, tmp_path / "job.py"], check=True)
    (tmp_path / "job.py").write_text(example.replace("rank.barrier()", "pass"))
    assert "error[race]" in cli("run", "-n", 3, tmp_path / "job.py").stdout


@pytest.mark.parametrize("page", ["README.md", "docs/first-steps.md", "docs/programs.md"])
def test_console_blocks_show_what_the_commands_print(page, tmp_path):
    """A shown line must be printed; `...` stands for any that are left out."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = [step for block in blocks(page, "console") for step in block.split("$ ")[1:]]
    assert steps
    for command, *shown in map(str.splitlines, steps):
        if command.startswith("commsim "):
            printed = cli(*shlex.split(command)[1:], cwd=tmp_path).stdout.splitlines()
            assert [line for line in shown if line not in [*printed, "..."]] == [], command
        else:
            subprocess.run(command, shell=True, cwd=tmp_path, check=True)
