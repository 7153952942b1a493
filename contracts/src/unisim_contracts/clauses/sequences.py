"""A Hypothesis state machine over steps, resets, commits, randomization and reads."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from typing import Any

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from unisim import MODEL_FIELDS, InvalidRequestError
from unisim_contracts.checks import Violation
from unisim_contracts.clause import clause
from unisim_contracts.operations import ENTITY_PARTS, FAULTS, WRITES, Operation, Session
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
_ISOLATE = _operation("isolate", row=_ROW)
_CHANGE = st.one_of(
    _operation("reset", **_SELECTION),
    _operation(
        "commit",
        writes=st.lists(st.tuples(st.sampled_from(WRITES), _ROWS).map(list), max_size=4),
        wait=st.booleans(),
        **_SELECTION,
    ),
    _operation(
        "randomize",
        field=st.sampled_from(MODEL_FIELDS),
        operation=st.sampled_from(("abs", "scale", "add")),
        **_SELECTION,
    ),
    st.sampled_from(tuple(ENTITY_PARTS)).flatmap(_request),
    _operation("reject", fault=st.sampled_from(FAULTS), wait=st.booleans()),
    _operation("read"),
)


class _Machine(stateful.RuleBasedStateMachine):
    def __init__(self, subject: Subject, report: Callable[[Violation], None]) -> None:
        super().__init__()
        self._session, self._report = Session(subject), report
        self._done: list[Operation] = []

    def _apply(self, operation: Operation) -> None:
        self._done.append(operation)
        try:
            _apply(self._session, self._done)
        except Violation as violation:
            self._report(violation)
            raise

    @stateful.rule(operation=_STEP)
    def step(self, operation: Operation) -> None:
        self._apply(operation)

    @stateful.rule(operation=_CHANGE)
    def change(self, operation: Operation) -> None:
        self._apply(operation)

    # Hypothesis switches rules off at random. This one alone can show a changed future.
    @stateful.rule(operation=_CHANGE, step=_STEP, isolate=st.none() | _ISOLATE)
    def change_then_step(
        self, operation: Operation, step: Operation, isolate: Operation | None
    ) -> None:
        self._apply(operation)
        self._apply(step)
        if isolate is not None:
            self._apply(isolate)


def _apply(session: Session, sequence: list[Operation]) -> None:
    """Applies the last operation, and attaches the whole sequence to any failure."""
    try:
        session.apply(sequence[-1])
    except Exception as error:
        violation = error if isinstance(error, Violation) else Violation(f"It raised {error!r}")
        violation.sequence = json.dumps(sequence, separators=(",", ":"))
        if violation is error:
            raise
        raise violation from error


def parse_sequence(text: str) -> list[Operation]:
    """The operations in the text that a failure printed."""
    try:
        sequence = json.loads(text)
        for operation in sequence:
            arguments = dict(operation)
            inspect.signature(getattr(Session, "_" + arguments.pop("op"))).bind(None, **arguments)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InvalidRequestError(
            f"This is not a sequence of operations ({error}). Copy it whole from a failure."
        ) from None
    return list(sequence)


def replay(subject: Subject, sequence: list[Operation]) -> None:
    session = Session(subject)
    for count in range(1, len(sequence) + 1):
        _apply(session, sequence[:count])


@clause
def random_sequences(subject: Subject) -> None:
    """Any sequence of steps, resets, commits, randomization and reads keeps the contract."""
    subject.twin_tolerance  # noqa: B018  Builds the scenes now, so that a failure there is not shrunk.
    failures: list[Violation] = []
    settings = hypothesis.settings(
        max_examples=10 if subject.quick else 100,
        stateful_step_count=6 if subject.quick else 10,
        deadline=None,
        database=None,
        derandomize=False,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    machine = hypothesis.seed(subject.seed)(lambda: _Machine(subject, failures.append))
    try:
        stateful.run_state_machine_as_test(machine, settings=settings)
    except Exception:
        # The last is the smallest. A fault that outlives resets makes Hypothesis raise `Flaky`.
        if failures:
            raise failures[-1] from failures[-1].__cause__
        raise


CLAUSES = (random_sequences,)
