"""commsim as pip installs it, away from the checkout."""

import json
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
from kit import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]
PACKAGES = {"commsim": "commsim", "ranks": "commsim/ranks", "scenarios": "commsim/scenarios"}


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_sources(folder):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md"):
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


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_commsim_is_whole_and_runs(tmp_path, source):
    sources, offline = tmp_path / "sources", ["--no-deps", "--no-index", "--no-build-isolation"]
    files, packages = copy_sources(sources), environment(tmp_path / "env")
    if source == "wheel":
        call(*PIP, "wheel", *offline, sources, cwd=tmp_path)
        [requirement] = tmp_path.glob("commsim-*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Add the sources"]):
            call(*git, *command, cwd=sources)
        requirement = f"git+{sources.as_uri()}"
    programs = tmp_path / "env/bin"
    call(
        programs / "python",
        *PIP[1:],
        "install",
        *offline,
        "--ignore-installed",
        "--no-compile",
        requirement,
        cwd=tmp_path,
    )
    shutil.rmtree(sources)
    assert [file for file in files if not (packages / file).exists()] == []
    report = json.loads(call(programs / "commsim", "run", "moe-small", "--json", cwd=tmp_path))
    assert (report["ok"], sum(report["summary"]["received_rows"]) > 0) == (True, True)
    assert "--commsim-schedules" in call(programs / "python", "-m", "pytest", "--help", cwd=tmp_path)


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
