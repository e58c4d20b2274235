"""The results of `readyExpr`s. Decisions can't wait, so expressions are evaluated beside them.

A decision reads the last answer to a question. If there is none for the present inputs, it returns
the question, its controller requests it, and the answer wakes the decision again.
"""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.cel import ErrorKind, Evaluator, ExpressionError, Unavailable
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.tracker import Input, Tracker

_RETRY_UNAVAILABLE_SECONDS = 5


class ExpressionKey(NamedTuple):
    """One expression of one release. Without a dependency, it stands for the check of syntax."""

    release: Key
    expression: str
    dependency: Ref | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """An expression to evaluate on one version of its inputs."""

    key: ExpressionKey
    generation: int = 0
    """The generation of the release that has the expression."""
    version: object = None
    """Two questions with equal generations and versions have the same variables."""
    variables: Callable[[], Json] = field(default=dict, compare=False, repr=False)
    """Builds the variables. They can be large, so that is put off until the evaluation."""


class Outcome(Enum):
    """What an expression gave."""

    TRUE = auto()
    """For a check of syntax: it is valid."""
    FALSE = auto()
    NO_RESULT = auto()
    """It may give one later, for example when a missing field appears."""
    INVALID = auto()
    """It is not CEL, is not boolean, or is too costly."""


@dataclass(frozen=True, slots=True)
class Answer:
    """The outcome for one version of an expression's inputs."""

    generation: int
    version: object
    outcome: Outcome
    cause: str = ""
    """Why there is no boolean. It quotes no data."""

    def is_for(self, question: Question) -> bool:
        return (self.generation, self.version) == (question.generation, question.version)


_ANSWER = Input[ExpressionKey]("the answer to an expression")


class Expressions:
    """Stores the last answer for each expression that a decision reads, and evaluates new ones.

    Each namespace has its own queue, with at most one question for each of its expressions.
    """

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._answers: dict[ExpressionKey, Answer] = {}
        self._asked: dict[str, dict[ExpressionKey, Question]] = {}
        self._evaluator = Evaluator()
        self._namespaces = WorkQueue("evaluating", self._answer_next)
        tracker.on_unused(_ANSWER, self._drop)

    def last_answer(self, key: ExpressionKey) -> Answer | None:
        """The newest answer, which may be for older inputs. It never starts an evaluation."""
        self._tracker.read(_ANSWER, key)
        return self._answers.get(key)

    def request(self, questions: Iterable[Question]) -> None:
        """Evaluate expressions whose answers a subscriber has just tried to read."""
        for question in questions:
            namespace = question.key.release.namespace
            asked = self._asked.setdefault(namespace, {})
            if asked.get(question.key) != question:
                asked[question.key] = question
                self._namespaces.add(namespace)

    async def run(self) -> None:
        async with contextlib.aclosing(self._evaluator):
            await self._namespaces.run()

    def _drop(self, key: ExpressionKey) -> None:
        self._answers.pop(key, None)
        self._asked.get(key.release.namespace, {}).pop(key, None)

    async def _answer_next(self, namespace: str) -> float | None:
        if not (asked := self._asked.get(namespace)):
            self._asked.pop(namespace, None)
            return None
        key, question = next(iter(asked.items()))
        delay = 0
        try:
            outcome, cause = await self._evaluate(question)
        except Unavailable as error:
            outcome, cause, delay = Outcome.NO_RESULT, error.message, _RETRY_UNAVAILABLE_SECONDS
        if newest := asked.pop(key, None):  # Otherwise nobody reads it any more.
            if delay or newest != question:
                asked[key] = newest
            self._answers[key] = Answer(question.generation, question.version, outcome, cause)
            self._tracker.changed(_ANSWER, key)
        return delay

    async def _evaluate(self, question: Question) -> tuple[Outcome, str]:
        (release, expression, dependency), cel = question.key, self._evaluator
        try:
            if dependency is None:
                await cel.check(expression, tenant=release.namespace)
                return Outcome.TRUE, ""
            result = await cel.evaluate(expression, question.variables(), tenant=release.namespace)
        except Unavailable:
            raise
        except ExpressionError as error:
            may_pass = error.kind is ErrorKind.FAILED
            return Outcome.NO_RESULT if may_pass else Outcome.INVALID, error.message
        if not isinstance(result, bool):
            return Outcome.INVALID, "the expression's result is not true or false"
        return Outcome.TRUE if result else Outcome.FALSE, ""
