"""Each page is followed from top to bottom, as a reader would in a fresh checkout."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from kit import ROOT, cli, cli_here, git

PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
WRITTEN = [name for name, text in PAGES.items() if "This page is generated" not in text[:200]]
BLOCK = re.compile(r"(?ms)(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```")
TYPED = re.compile(r"(?m)^(\(rank [^)]*\) )(.*)\n")
FRAGMENTS = ("CONTRIBUTING.md", "docs/concepts/memory-model.md")  # whose Python has tests of its own
TRANSLATION = "README.zh.md"


def perform(command, typed=""):
    program, *arguments = shlex.split(command, comments=True)
    if program == "commsim":
        is_own_process = typed or arguments[0] == "doctor" or any(each.endswith(".asc") for each in arguments)
        return cli(*arguments, typed=typed) if is_own_process else cli_here(*arguments)
    if program == "make":  # `.ci/run` runs them in earnest
        return subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, capture_output=True, text=True)
    python = shlex.quote(sys.executable)
    start = {"python": python, "pytest": f"{python} -m pytest -p commsim.pytest_plugin"}.get(program, program)
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(start + command[len(program) :], shell=True, env=environment, capture_output=True, text=True)


def check_console(text):
    """`...` stands for any text, and the end of the output may be left out."""
    for step in re.split(r"(?m)^\$ ", text)[1:]:
        command, _, shown = step.partition("\n")
        done = perform(command, "".join(f"{line}\n" for _, line in TYPED.findall(shown)))
        expected = TYPED.sub(r"\1", shown).replace("\n...\n", "\n...").removeprefix("...\n")
        start = "..." * shown.startswith("...")
        assert doctest.OutputChecker().check_output(f"{start}{expected}...", done.stdout, doctest.ELLIPSIS), done
        assert done.returncode == bool(re.search(r"(?m)(^|\) )error\[", done.stdout)), done


@pytest.mark.parametrize("page", [name for name in WRITTEN if name != TRANSLATION and BLOCK.search(PAGES[name])])
def test_the_examples_do_what_the_page_says(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    git("init", cwd=tmp_path)
    monkeypatch.chdir(tmp_path)
    for name, language, text in BLOCK.findall(PAGES[page]):
        if language == "console":
            check_console(text)
        elif language == "sh":
            for line in text.splitlines():
                assert (done := perform(line)).returncode == ("exits with 1" in line), done
        elif language == "pycon":
            assert not doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", "", 0)).failed
        elif language == "diff":
            old, new = ("".join(x[1:] for x in text.splitlines(True) if x[0] != sign) for sign in "+-")
            (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        elif name:
            (tmp_path / name).write_text(text)
        elif language == "python" and page not in FRAGMENTS:
            (tmp_path / "example.py").write_text(text)
            subprocess.run([sys.executable, "example.py"], check=True, timeout=120)
        else:
            assert language == "text" or page in FRAGMENTS


def test_the_translation_has_the_commands_that_are_tested():
    def commands(*pages):
        return [re.sub(" +# .*", "", text) for page in pages for _, _, text in BLOCK.findall(PAGES[page])]

    assert commands(TRANSLATION) == commands("README.md", "docs/tutorial/first-steps.md")


def test_the_first_kernel_needs_its_barrier(tmp_path):
    _, _, job = BLOCK.findall(PAGES["docs/how-to/write-a-python-kernel.md"])[0]
    (tmp_path / "job.py").write_text(job.replace("rank.barrier()", "pass"))
    assert "error[race]" in cli_here("run", "-n", 3, tmp_path / "job.py").stdout


@pytest.mark.parametrize("page", [name for name in PAGES if not name.startswith("docs/")])
def test_links_lead_somewhere(page):
    """`make docs` checks those of the site."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (ROOT / path).exists()
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(path or page, ""))
        assert anchor in {"", *(re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings)}


def test_the_index_lists_every_page():
    pages = [name.removeprefix("docs/") for name in PAGES if name.count("/") == 2]
    assert pages and [name for name in pages if f"({name})" not in PAGES["docs/index.md"]] == []


def test_the_manual_is_short():
    manual = [name for name in WRITTEN if name not in ("CHANGELOG.md", TRANSLATION)]
    assert sum(len(PAGES[name].split()) for name in manual) <= 18_000
