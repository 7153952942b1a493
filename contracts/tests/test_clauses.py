import json

import pytest
from gallery import GALLERY, RestoresRoughly
from sound import (
    DeclaresNothing,
    DeclaresSome,
    KeepsTracesOfRandomization,
    RoundsDifferentlyEachRun,
)

from unisim import STRUCTURE_FIELDS
from unisim_contracts.clause import Status
from unisim_contracts.clauses import CLAUSES
from unisim_contracts.runner import Conformance


def run_all(backend):
    with Conformance(backend, quick=True) as suite:
        outcomes = {name: suite.run(name) for name in CLAUSES}
    failures = [f"{o.clause}: {o.note}" for o in outcomes.values() if o.status is Status.FAILED]
    assert not failures, "\n".join(failures)
    return outcomes


def having(status, outcomes):
    return {name for name, outcome in outcomes.items() if outcome.status is status}


@pytest.mark.slow
def test_mujoco_passes_and_lacks_nothing():
    assert not having(Status.UNSUPPORTED, run_all("mujoco"))


@pytest.mark.parametrize(("adapter", "clause"), GALLERY, ids=[a.__name__ for a, _ in GALLERY])
@pytest.mark.slow
def test_a_broken_adapter_is_caught_by_the_clause_that_names_its_fault(adapter, clause, profile_of):
    # Twenty sequences may miss a fault that takes a rare pair of operations.
    with Conformance(profile_of(adapter), quick=clause != "random-sequences") as suite:
        outcome = suite.run(clause)
    assert outcome.status is Status.FAILED
    assert not outcome.crashed, outcome.note


def test_every_clause_is_shown_to_catch_a_fault():
    assert {clause for _, clause in GALLERY} == set(CLAUSES)


@pytest.mark.slow
def test_an_adapter_that_declares_nothing_is_still_checked_on_the_rest(profile_of):
    outcomes = run_all(profile_of(DeclaresNothing))
    lacking = having(Status.UNSUPPORTED, outcomes)
    assert {"variants", "height-field-contact", "resting-weight", "randomize-gravity"} <= lacking
    assert not {"slope-friction", "reset-isolation", "random-sequences", "checkpoints"} & lacking
    assert all(outcomes[name].note for name in lacking)


@pytest.mark.slow
def test_partial_declarations_are_checked_as_far_as_they_go(profile_of):
    outcomes = run_all(profile_of(DeclaresSome))
    assert having(Status.UNSUPPORTED, outcomes) == {
        "contact-mindist",
        "contact-maxforce",
        "variants",
        "pushes",
        "external-wrenches",
        *(f"randomize-{field.replace('_', '-')}" for field in STRUCTURE_FIELDS),
    }
    assert outcomes["forces-after-reset"].status is Status.ADAPTED
    assert outcomes["randomize-gravity"].note == "At init."


@pytest.mark.slow
def test_an_engine_that_does_not_repeat_bit_for_bit_passes_and_is_reported(profile_of):
    outcomes = run_all(profile_of(RoundsDifferentlyEachRun))
    assert outcomes["repeatability"].status is Status.ADAPTED


def test_checkpoints_that_are_declared_inexact_pass_and_are_reported(profile_of):
    with Conformance(profile_of(RestoresRoughly), quick=True) as suite:
        assert suite.run("checkpoints").status is Status.ADAPTED


def test_only_a_field_that_is_declared_inexact_may_leave_a_trace(profile_of):
    write = {"op": "randomize", "rows": [4], "mask": False, "seed": 1, "operation": "scale"}
    then = [{"op": "step", "substeps": 3, "seed": 2}, {"op": "isolate", "row": 4}]
    with Conformance(profile_of(KeepsTracesOfRandomization), quick=True) as suite:
        for field, status in (("body_inertia", Status.COMPATIBLE), ("body_mass", Status.FAILED)):
            outcome = suite.replay(json.dumps([write | {"field": field}, *then]))
            assert outcome.status is status and not outcome.crashed, outcome.note
