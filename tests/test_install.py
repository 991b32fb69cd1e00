"""commsim as pip installs it, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from kit import ROOT, git

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]
BUILD_FILES = ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md")
OBJECTS = "build/engine"
PACKAGES = {"commsim": "commsim", "ranks": "commsim/ranks", "scenarios": "commsim/scenarios"}


def call(*command, cwd, status=0, **variables):
    environment = {**os.environ, **variables}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def copy_sources(folder):
    """Returns the files that an install must have."""
    for name in (*PACKAGES, "engine"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info", "*.so"))
    for name in BUILD_FILES:
        shutil.copy(ROOT / name, folder)
    return {
        Path(home, path.relative_to(folder / name))
        for name, home in PACKAGES.items()
        for path in (folder / name).rglob("*")
        if path.is_file()
    }


def environment(folder):
    """A new environment that borrows this one's libraries, but not its editable commsim. No network is needed."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "borrowed.pth").write_text("\n".join(entry for entry in sys.path if entry.endswith("-packages")))
    return packages


def as_wheel(sources):
    if (ROOT / OBJECTS).is_dir():  # so that nothing is compiled again
        shutil.copytree(ROOT / OBJECTS, sources / OBJECTS)
    call(*PIP, "wheel", *OFFLINE, ".", cwd=sources)
    return next(sources.glob("commsim-*.whl"))


def as_sdist(sources):
    call(sys.executable, "-c", "from setuptools.build_meta import build_sdist; build_sdist('.')", cwd=sources)
    return next(sources.glob("commsim-*.tar.gz"))


def as_git_url(sources):
    for command in (["init"], ["add", "."], ["commit", "-m", "Add the sources"]):
        git("-c", "user.name=test", "-c", "user.email=test@localhost", *command, cwd=sources)
    return f"git+{sources.as_uri()}"


@pytest.mark.parametrize(
    ("packed", "has_operator"),
    [
        (as_wheel, False),
        *(pytest.param(each, True, marks=pytest.mark.slow) for each in (as_wheel, as_sdist, as_git_url)),
    ],
)
def test_an_installed_commsim_is_whole_and_runs(tmp_path, packed, has_operator):
    sources, programs = tmp_path / "sources", tmp_path / "env/bin"
    files, packages = copy_sources(sources), environment(tmp_path / "env")
    options = [*OFFLINE, "--ignore-installed", "--no-compile"]
    call(programs / "python", *PIP[1:], "install", *options, packed(sources), cwd=tmp_path)
    shutil.rmtree(sources)
    assert [file for file in files if not (packages / file).exists()] == []
    without_compiler = call(programs / "commsim", "run", "moe-small", "--json", cwd=tmp_path, PATH="")
    report = json.loads(without_compiler.stdout)
    assert (report["ok"], sum(report["summary"]["received_rows"]) > 0) == (True, True)
    assert "--commsim-schedules" in call(programs / "python", "-m", "pytest", "--help", cwd=tmp_path).stdout
    if has_operator:
        shutil.copytree(ROOT / "examples/moe_operators", tmp_path / "operators")
        checked = call(programs / "commsim", "check", "-n", 2, "operators", "--no-fixes", cwd=tmp_path, status=1)
        assert "error[race]: rank 0 can read `data_window`" in checked.stdout


def test_only_what_has_changed_is_compiled(tmp_path):
    def build():
        before = {path.stem: path.stat().st_mtime_ns for path in tmp_path.rglob("*.o")}
        call(sys.executable, ROOT / "setup.py", "build_ext", cwd=tmp_path)
        return {path.stem for path in tmp_path.rglob("*.o") if path.stat().st_mtime_ns != before.get(path.stem)}

    (tmp_path / "engine").mkdir()
    for name, text in {"user.cpp": '#include "header.h"', "other.cpp": "", "header.h": ""}.items():
        (tmp_path / "engine" / name).write_text(text)
    assert build() == {"user", "other"}
    (tmp_path / "engine/header.h").write_text("int changed;")
    assert build() == {"user"}


def test_the_lack_of_a_compiler_is_told_in_one_line(tmp_path):
    [line] = call(
        sys.executable, ROOT / "setup.py", "-q", "build_ext", cwd=tmp_path, status=1, PATH=""
    ).stderr.splitlines()
    assert "needs a C++ compiler" in line and "install g++" in line


def test_a_checkout_that_is_not_built_says_so(tmp_path):
    copy_sources(tmp_path)
    [line] = call(sys.executable, "-m", "commsim", "moe-small", cwd=tmp_path, status=2).stderr.splitlines()
    assert "make install" in line


def test_every_library_that_is_imported_is_declared():
    """A test's environment has more libraries than a user's, and would hide one that is not."""

    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}

    imported = set()
    for path in [*(ROOT / "commsim").rglob("*.py"), *(ROOT / "ranks").rglob("*.py")]:
        for line in re.findall(
            r"(?m)^ *(?:import [\w.]+(?: as \w+)?(?:  #.*)?$|from \w[\w.]* import )", path.read_text()
        ):
            imported.add(line.split()[1].partition(".")[0])
    project, homes = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"], metadata.packages_distributions()
    extras = project["optional-dependencies"]
    declared = names([*project["dependencies"], *extras["dask"], *extras["torch"]])
    declared |= {"markupsafe", "pytest"}  # Jinja's own string type, and the plugin's host
    libraries = imported - sys.stdlib_module_names - {*PACKAGES}
    assert {"numpy", "click"} < libraries
    assert [module for module in libraries if not names(homes.get(module, [module])) & declared] == []
