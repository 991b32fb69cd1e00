"""`--sarif`."""

import json

import pytest
from kit import ROOT, cli


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "my kernels").mkdir()
    ring = (ROOT / "examples" / "ring.py").read_text()
    (tmp_path / "my kernels" / "racy.py").write_text(ring.replace("cce.pipe_barrier(PIPE_MTE3)", "pass"))
    return tmp_path / "my kernels"


def test_a_race_stands_at_its_lines_relative_to_the_checkout(checkout):
    done = cli("racy.py", "--sarif", "found.sarif", "--json", cwd=checkout)
    (finding,), document = json.loads(done.stdout)["findings"], json.loads((checkout / "found.sarif").read_text())
    (result,) = document["runs"][0]["results"]
    assert (done.returncode, document["version"], result["ruleId"], result["level"]) == (1, "2.1.0", "race", "error")
    assert finding["fix"] in result["message"]["text"]
    places = [each["physicalLocation"] for each in result["locations"] + result["relatedLocations"]]
    assert {each["artifactLocation"]["uri"] for each in places} == {"my%20kernels/racy.py"}
    assert [each["region"]["startLine"] for each in places[1:]] == [site["line"] for site in finding["sites"]]

    accepted = f"race:racy.py:{finding['sites'][0]['line']}:known"
    assert cli("racy.py", "--sarif", "found.sarif", "--accept", accepted, cwd=checkout).returncode == 0
    (result,) = json.loads((checkout / "found.sarif").read_text())["runs"][0]["results"]
    assert result["suppressions"][0]["justification"] == "known"


@pytest.mark.parametrize(("name", "told"), [("racy.py", "would overwrite"), ("absent/a.sarif", "folder that exists")])
def test_a_file_that_must_not_or_cannot_be_written_is_refused(checkout, name, told):
    before = (checkout / "racy.py").read_text()
    done = cli("racy.py", "--sarif", name, cwd=checkout)
    assert (done.returncode, told in done.stderr, (checkout / "racy.py").read_text()) == (2, True, before)
