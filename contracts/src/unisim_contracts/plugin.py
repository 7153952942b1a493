"""A pytest plugin: a test that takes `unisim_clause` runs once for each clause.

Every pytest run in the environment loads this module, so it imports the suite only when used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from unisim_contracts.runner import Conformance


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("unisim", "conformance of a unisim backend")
    for name, meaning in (("backend", "the backend to check"), ("device", "cpu, cuda or cuda:N")):
        group.addoption(f"--unisim-{name}", help=meaning)
        parser.addini(f"unisim_{name}", meaning)
    group.addoption("--unisim-seed", type=int, default=0, help="the seed of every random case")
    group.addoption("--unisim-full", action="store_true", help="more random cases than --quick")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "unisim_clause" in metafunc.fixturenames:
        from unisim_contracts.clauses import CLAUSES

        metafunc.parametrize("unisim_clause", list(CLAUSES), indirect=True)


@pytest.fixture(scope="session")
def unisim_conformance(pytestconfig: pytest.Config) -> Iterator[Conformance]:
    """The suite, aimed at the configured backend. Override it to check an unregistered profile."""
    from unisim import UnisimError
    from unisim_contracts.runner import Conformance

    backend, device = (
        pytestconfig.getoption(name) or pytestconfig.getini(name) or None
        for name in ("unisim_backend", "unisim_device")
    )
    if backend is None:
        pytest.fail("Pass --unisim-backend NAME, or set unisim_backend.", pytrace=False)
    seed, full = (pytestconfig.getoption(name) for name in ("unisim_seed", "unisim_full"))
    try:
        suite = Conformance(backend, device, seed, quick=not full)
    except UnisimError as error:
        message = str(error).replace("--device", "--unisim-device")
        raise pytest.fail.Exception(message, pytrace=False) from None
    with suite:
        yield suite


@pytest.fixture
def unisim_clause(
    request: pytest.FixtureRequest, unisim_conformance: Conformance
) -> Callable[[], None]:
    """Call it to run one clause. One that the backend does not declare skips, with the reason."""
    from unisim_contracts.clause import Status

    def run() -> None:
        outcome = unisim_conformance.run(request.param)
        if outcome.status is Status.FAILED:
            pytest.fail(outcome.note, pytrace=False)
        if outcome.status is Status.UNSUPPORTED:
            pytest.skip(outcome.note)

    return run
