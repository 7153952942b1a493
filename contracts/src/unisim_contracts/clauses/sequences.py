"""A Hypothesis state machine over steps, resets, commits, randomization and reads."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator
from typing import Any

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from unisim import MODEL_FIELDS, InvalidRequestError
from unisim_contracts.checks import Violation
from unisim_contracts.clause import Finding, Status, clause
from unisim_contracts.operations import ENTITY_PARTS, FAULTS, OPERATIONS, WRITES, Operation, Session
from unisim_contracts.scenes import NUM_ROWS
from unisim_contracts.subject import Subject

_ROW = st.integers(0, NUM_ROWS - 1)
_ROWS = st.one_of(
    _ROW.map(lambda row: [row]),
    st.lists(_ROW, unique=True),
    st.permutations(range(NUM_ROWS)),
)
_SEED = st.integers(0, 999)
_SELECTION = {"rows": _ROWS, "mask": st.booleans(), "seed": _SEED}


def _operation(name: str, **arguments: st.SearchStrategy[Any]) -> st.SearchStrategy[Operation]:
    return st.fixed_dictionaries({"op": st.just(name), **arguments})


def _request(entity: str) -> st.SearchStrategy[Operation]:
    parts = st.lists(st.sampled_from(ENTITY_PARTS[entity]), unique=True)
    return _operation(
        "request", entity=st.just(entity), parts=parts, restore=st.booleans(), **_SELECTION
    )


_STEP = _operation("step", substeps=st.integers(1, 4), seed=_SEED)
_WRITES = st.lists(st.tuples(st.sampled_from(WRITES), _ROWS).map(list), min_size=1, max_size=4)
# Only a step and then a run of one environment alone can show that its future was changed.
_THEN = st.one_of(st.just(()), st.tuples(_STEP), st.tuples(_STEP, _operation("isolate", row=_ROW)))


def _rule(name: str, operations: st.SearchStrategy[Operation]) -> Any:
    def apply(machine: _Machine, operation: Operation, then: tuple[Operation, ...]) -> None:
        for each in (operation, *then):
            machine.apply(each)

    apply.__name__ = name
    return stateful.rule(operation=operations, then=_THEN)(apply)


class _Machine(stateful.RuleBasedStateMachine):
    reset = _rule("reset", _operation("reset", **_SELECTION))
    commit = _rule("commit", _operation("commit", writes=_WRITES, wait=st.booleans(), **_SELECTION))
    randomize = _rule(
        "randomize",
        _operation(
            "randomize",
            field=st.sampled_from(MODEL_FIELDS),
            operation=st.sampled_from(("abs", "scale", "add")),
            **_SELECTION,
        ),
    )
    request = _rule("request", st.sampled_from(tuple(ENTITY_PARTS)).flatmap(_request))
    leave = _rule(
        "leave",
        _STEP
        | _operation("read")
        | _operation("reject", fault=st.sampled_from(FAULTS), wait=st.booleans()),
    )

    def __init__(self, subject: Subject, failures: list[Violation]) -> None:
        super().__init__()
        self._session, self._failures = Session(subject), failures
        self._sequence: list[Operation] = []

    def apply(self, operation: Operation) -> None:
        self._sequence.append(operation)
        try:
            _apply(self._session, self._sequence)
        except Violation as violation:
            self._failures.append(violation)
            raise


def _apply(session: Session, sequence: list[Operation]) -> None:
    """Applies the last operation, and attaches the whole sequence to any failure."""
    try:
        session.apply(sequence[-1])
    except Exception as error:
        violation = error if isinstance(error, Violation) else Violation(f"It raised {error!r}")
        violation.sequence = list(sequence)
        if violation is error:
            raise
        raise violation from error


def parse_sequence(text: str) -> list[Operation]:
    """The operations in the text that a failure printed."""
    try:
        sequence = json.loads(text)
        for operation in sequence:
            arguments = dict(operation)
            inspect.signature(OPERATIONS[arguments.pop("op")]).bind(None, **arguments)
    except (ValueError, TypeError, KeyError) as error:
        raise InvalidRequestError(
            f"This is not a sequence of operations ({error!r}). Copy it whole from a failure."
        ) from None
    return list(sequence)


def replay(subject: Subject, sequence: list[Operation]) -> None:
    session = Session(subject)
    for count in range(1, len(sequence) + 1):
        _apply(session, sequence[:count])


def _smaller(sequence: list[Operation]) -> Iterator[list[Operation]]:
    """Sequences with less in them, those that drop the most first."""
    for start in range(len(sequence) - 1, 1, -1):
        yield sequence[start:]
    for i in range(len(sequence) - 1):
        yield sequence[:i] + sequence[i + 1 :]
    for i, operation in enumerate(sequence):
        for name, value in operation.items():
            for j in range(len(value) if isinstance(value, list) else 0):
                simpler = operation | {name: value[:j] + value[j + 1 :]}
                yield [*sequence[:i], simpler, *sequence[i + 1 :]]


def _shrink(subject: Subject, failure: Violation) -> Violation:
    """A failure from which no operation, environment or write can be dropped.

    Hypothesis's own shrinker makes thousands of runs, which a slow engine cannot afford.
    """
    while True:
        for candidate in _smaller(failure.sequence or []):
            try:
                replay(subject, candidate)
            except Violation as violation:
                failure = violation
                break
        else:
            return failure


@clause
def random_sequences(subject: Subject) -> Finding | None:
    """Any sequence of steps, resets, commits, randomization and reads keeps the contract."""
    subject.twin_tolerance  # noqa: B018  Builds the scenes now, so that a failure there is not shrunk.
    failures: list[Violation] = []
    settings = hypothesis.settings(
        max_examples=20 if subject.quick else 200,
        stateful_step_count=8 if subject.quick else 12,
        deadline=None,
        database=None,
        derandomize=False,
        phases=(hypothesis.Phase.generate,),
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    machine: Any = hypothesis.seed(subject.seed)(lambda: _Machine(subject, failures))
    try:
        stateful.run_state_machine_as_test(machine, settings=settings)
    except Exception:
        # Not only `Violation`: a fault that outlives resets makes Hypothesis raise `Flaky`.
        if not failures:
            raise
    if failures:
        raise _shrink(subject, failures[0])
    if inexact := " or ".join(sorted(subject.declared.get_dr_capabilities().inexact)):
        return Finding(Status.ADAPTED, f"A write of {inexact} leaves rounding in its environment.")
    return None


CLAUSES = (random_sequences,)
