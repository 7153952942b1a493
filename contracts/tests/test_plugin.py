import pytest


@pytest.fixture(autouse=True)
def suite(tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(unisim_clause):\n    unisim_clause()\n")


@pytest.mark.slow
def test_each_clause_becomes_a_test_that_fails_with_the_report(register, shell, tmp_path):
    register("broken", adapter="gallery:RoundsGravityToTen")
    (tmp_path / "pytest.ini").write_text("[pytest]\nunisim_backend = broken\n")
    output = shell("pytest -k 'free-fall or joint-order'").stdout
    assert "1 failed, 1 passed" in output
    assert "unisim-conformance --backend broken --device cpu --clause free-fall" in output


@pytest.mark.slow
def test_no_backend_is_chosen_implicitly(shell):
    done = shell("pytest -k free-fall")
    assert done.returncode == 1
    assert "Pass --unisim-backend NAME" in done.stdout


def test_loading_the_plugin_imports_neither_torch_nor_an_engine(shell):
    code = "import sys, unisim_contracts.plugin; print(*{'torch', 'mujoco'} & set(sys.modules))"
    assert shell(f'python -c "{code}"').stdout == "\n"
