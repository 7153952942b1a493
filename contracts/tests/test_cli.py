import json
import re
import sys

import pytest
import torch

from unisim_contracts.clauses import CLAUSES
from unisim_contracts.cli import main

ONE_CLAUSE = ["--backend", "mujoco", "--clause", "free-fall"]


def refusal(capsys, *arguments):
    assert main(arguments) == 2
    return capsys.readouterr().err


def test_the_list_names_every_clause(capsys):
    assert main(["--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(CLAUSES)


def test_each_chosen_clause_gets_one_line(capsys):
    assert main([*ONE_CLAUSE, "--clause", "imu"]) == 0
    lines = capsys.readouterr().out.splitlines()[1:-1]
    assert [line.split()[:2] for line in lines] == [
        ["Compatible", "free-fall"],
        ["Compatible", "imu"],
    ]


@pytest.mark.slow
def test_an_unknown_backend_gives_a_hint_and_no_traceback(shell):
    done = shell("unisim-conformance --backend mujoko")
    assert done.returncode == 2
    assert done.stderr == "error: There is no backend 'mujoko'. Did you mean 'mujoco'?\n"


def test_a_missing_engine_gives_its_install_command(register, capsys):
    register("absent", modules=("no_such_engine",), install_hint="pip install no-such-engine")
    assert "pip install no-such-engine" in refusal(capsys, "--backend", "absent")


def test_a_cuda_engine_does_not_fall_back_to_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("unisim.TensorPlatformProfile.is_installed", lambda self: True)
    assert "Pass --device cpu" in refusal(capsys, "--backend", "mjwarp")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--clause", "free-fal"], "Did you mean 'free-fall'?"),
        (["--device", "tpu"], "not a device"),
        (["--python", "no/such/python"], "does not run as Python"),
        (["--seed", "-1"], "must not be negative"),
        (["--replay", "[{"], "not a sequence of operations"),
        (["--replay", '[{"op": "step"}]'], "not a sequence of operations"),
        (["--expect", "no-such-file.json"], "Cannot read the result"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(arguments, message, capsys):
    assert message in refusal(capsys, "--backend", "mujoco", *arguments)


@pytest.mark.parametrize("clause", ["random-sequences", "selected-reset"])
@pytest.mark.slow
def test_a_failure_prints_values_and_a_command_that_replays_it(clause, register, shell, capsys):
    register("broken", adapter="gallery:SortsRowsButNotTheirValues")
    assert main(["--backend", "broken", "--clause", clause, "--seed", "3"]) == 1
    report = capsys.readouterr().out
    values = re.search(r"expected: \[.*\n +actual: +\[.*", report).group()
    if clause == "random-sequences":
        (shrunk,) = map(json.loads, re.findall(r"^ +(\{.*\})$", report, re.M))
        assert (shrunk["op"], len(shrunk["rows"])) == ("reset", 2)

    command = re.search(r"replay: +(.*)", report).group(1)
    replayed = shell(command)
    assert replayed.returncode == 1
    assert values in replayed.stdout
    assert shell(command.replace("broken", "mujoco")).returncode == 0


def test_an_adapter_that_raises_fails_its_clause_and_the_rest_still_run(register, capsys):
    register("crashing", adapter="gallery:OverflowsWithoutNamingTheSetting")
    assert main(["--backend", "crashing", "--clause", "free-fall", "--clause", "imu"]) == 1
    report = capsys.readouterr().out
    assert report.count("CapacityError: Buffer full.") == 2


@pytest.mark.slow
def test_a_failure_in_a_worker_is_replayed_in_that_worker(register, capsys):
    register("crashing", adapter="gallery:OverflowsWithoutNamingTheSetting")
    clause = ["--clause", "contact-overflow"]
    assert main(["--backend", "crashing", "--python", sys.executable, *clause]) == 1
    report = capsys.readouterr().out
    assert "crashing in a worker" in report and f"--python {sys.executable} " in report
    assert "but says: Buffer full." in report


def test_a_run_that_disagrees_with_the_stored_result_fails(tmp_path, capsys):
    path = tmp_path / "results" / "mujoco.json"
    assert main([*ONE_CLAUSE, "--json", str(path)]) == 0
    assert list(path.parent.iterdir()) == [path]
    assert main([*ONE_CLAUSE, "--expect", str(path)]) == 0

    path.write_text(path.read_text().replace("Compatible", "Unsupported"))
    assert main([*ONE_CLAUSE, "--expect", str(path)]) == 1
    assert "free-fall: stored" in capsys.readouterr().out
