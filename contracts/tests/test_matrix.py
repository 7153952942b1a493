import json
import shutil
from pathlib import Path

import pytest

from unisim_contracts.matrix import main

RESULTS = Path(__file__).parents[1] / "results"
PAGE = Path(__file__).parents[2] / "docs" / "support-matrix.md"


@pytest.fixture
def folder(tmp_path):
    """A copy of the results, with a page that is up to date."""
    copy = Path(shutil.copytree(RESULTS, tmp_path / "results"))
    assert run(copy) == 0
    return copy


def run(folder, *arguments):
    return main(["--results", str(folder), "--output", str(folder / "page.md"), *arguments])


def edit(folder, change):
    path = folder / "mujoco-cpu.json"
    result = json.loads(path.read_text())
    change(result)
    path.write_text(json.dumps(result))


def row(folder, title):
    lines = (folder / "page.md").read_text().splitlines()
    return next(line for line in lines if line.startswith(f"| {title} |")).split(" | ")


def test_the_published_matrix_is_not_stale():
    assert main(["--results", str(RESULTS), "--output", str(PAGE), "--check"]) == 0


def test_a_changed_result_makes_the_page_stale_until_it_is_written_again(folder):
    edit(folder, lambda result: result["clauses"]["repeatability"].update(status="Adapted"))
    assert run(folder, "--check") == 1
    assert row(folder, "Repeats bit for bit on cpu")[1] == "Yes"
    assert run(folder) == run(folder, "--check") == 0
    assert row(folder, "Repeats bit for bit on cpu")[1] == "No"


def test_a_device_with_no_result_is_not_run(folder):
    for path in folder.glob("mujoco-*cpu.json"):
        path.unlink()
    run(folder)
    assert row(folder, "Conformance on cpu")[1].startswith("Not run: ")
    assert "`mujoco` on CPU" not in (folder / "page.md").read_text()


def test_a_run_in_a_worker_has_a_column_of_its_own(folder):
    result = json.loads((folder / "mujoco-cpu.json").read_text())
    result["versions"]["worker_python"] = "3.99"
    (folder / "mujoco-worker-cpu.json").write_text(json.dumps(result))
    assert run(folder) == 0
    assert row(folder, "Clause")[1:3] == ["`mujoco` on CPU", "`mujoco` on CPU, in a worker"]
    assert "3.99" in row(folder, "Conformance in a worker")[1]
    assert "3.99" not in row(folder, "Conformance on cpu")[1]


def test_all_ten_backends_show_and_isaac_says_why_it_is_not_run(folder):
    names, cells = row(folder, "")[1:], row(folder, "Conformance on cuda")[1:]
    assert len(names) == 10
    reasons = [cell for name, cell in zip(names, cells, strict=True) if "isaac" in name]
    assert [cell.startswith("Not run: it needs an NVIDIA") for cell in reasons] == [True, True]


def test_another_installed_backend_does_not_change_the_page(folder, register):
    register("outside", adapter="sound:DeclaresSome")
    assert run(folder, "--check") == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda result: result["clauses"].pop("imu"),
            "does not match the suite in the clauses imu",
        ),
        (lambda result: result["clauses"]["imu"].update(status="Failed"), "has failed"),
        (lambda result: result.update(format_version=2), "not a result of format 1"),
        (lambda result: result.update(backend="mjwarp"), "a second run of mjwarp"),
    ],
)
def test_a_result_that_cannot_back_the_page_is_refused(folder, change, message, capsys):
    edit(folder, change)
    assert run(folder) == 2
    assert message in capsys.readouterr().err
