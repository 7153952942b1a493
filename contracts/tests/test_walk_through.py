"""Follows the page for outside authors, with the files and commands that it prints."""

import os
import re
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-backend.md"


@pytest.mark.slow
def test_an_outside_adapter_is_listed_trains_and_conforms(tmp_path, shell, monkeypatch):
    text = PAGE.read_text()
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", text, re.M | re.S):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    script = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S))
    install, listing, train, check, tests = script.splitlines()

    def run(command):
        done = shell(command)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    site = tmp_path / "site"
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    run(f"{install} --python {sys.executable} --target {site}")

    header, *tasks = (line.split() for line in run(listing).splitlines() if line)
    assert header[-1] == "plain"
    assert next(row for row in tasks if row[0] == "cartpole")[-1] == "ready"

    run(train)
    assert '"plain"' in (tmp_path / "runs" / "plain" / "run_config.json").read_text()

    report = run(check)
    assert re.search(r"^Compatible +randomize-body-mass", report, re.M)
    assert re.search(r"^Unsupported +randomize-gravity", report, re.M)
    assert " 0 failed" in report

    assert re.search(r"\d+ passed, \d+ skipped", run(tests))
