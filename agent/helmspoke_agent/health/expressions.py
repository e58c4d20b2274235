"""A release's `healthCheckExprs`, which take the place of the built-in rules for some kinds."""

from collections.abc import Iterator, Sequence

from helmspoke_agent.health import fields, rules
from helmspoke_agent.health.verdict import CURRENT, State, Verdict, failed, in_progress
from helmspoke_core.api.base import Json
from helmspoke_core.api.health import HealthCheck
from helmspoke_core.cel import ErrorKind, Evaluator, ExpressionError, Unavailable
from helmspoke_core.faults import Fault, Reason, UserError


def check_for(checks: Sequence[HealthCheck], api_version: str, kind: str) -> HealthCheck | None:
    """The entry for a kind. One that names the kind beats one for the whole group."""
    group = fields.group_of(api_version)
    by_kind = {check.kind: check for check in checks if check.group == group}
    return by_kind.get(kind) or by_kind.get("")


class Judge:
    """Judges the objects of one release: by its expressions, or else by the built-in rules."""

    def __init__(self, checks: Sequence[HealthCheck], cel: Evaluator, tenant: str) -> None:
        self._checks = checks
        self._cel = cel
        self._tenant = tenant

    async def validate(self) -> None:
        """Raise a `Fault` for the first entry that can't be used on any object."""
        first_for: dict[tuple[str, str], int] = {}
        for index, check in enumerate(self._checks):
            where = f"spec.healthCheckExprs[{index}]"
            if (first := first_for.setdefault((check.group, check.kind), index)) != index:
                raise _invalid(
                    f"{where} is for the same group and kind as entry {first}: remove one"
                )
            if not check.current.strip():
                raise _invalid(f"{where}.current is empty: say when the object is healthy")
            for name, expression, _ in _steps(check):
                try:
                    await self._cel.check(expression, tenant=self._tenant)
                except Unavailable as error:
                    raise UserError(error.message) from None
                except ExpressionError as error:
                    raise _invalid(f"{where}.{name}: {error.message}. Correct it") from None

    def check_for(self, api_version: str, kind: str) -> HealthCheck | None:
        return check_for(self._checks, api_version, kind)

    async def __call__(self, body: Json) -> Verdict:
        """Raises `UserError` if expressions can't be evaluated at the moment."""
        if (check := self.check_for(body["apiVersion"], body["kind"])) is None:
            return rules.judge(body)
        if "deletionTimestamp" in body["metadata"]:
            return Verdict(State.TERMINATING, fields.deletion(body["metadata"]))
        observed = fields.as_dict(body.get("status")).get("observedGeneration")
        if fields.is_integer(observed) and observed != body["metadata"].get("generation", observed):
            return rules.NOT_SEEN
        where = f"healthCheckExprs[{self._checks.index(check)}]"
        for name, expression, outcome in _steps(check):
            try:
                result = await self._cel.evaluate(expression, body, tenant=self._tenant)
            except Unavailable as error:
                raise UserError(error.message) from None
            except ExpressionError as error:
                # A field that is missing may be one that the object's controller has yet to write.
                verdict = in_progress if error.kind is ErrorKind.FAILED else failed
                return verdict(f"{where}.{name} can't be evaluated: {error.message}")
            if not isinstance(result, bool):
                return failed(f"{where}.{name} must give true or false: correct it")
            if result:
                is_current = outcome is State.CURRENT
                return CURRENT if is_current else Verdict(outcome, f"{where}.{name} is true")
        return in_progress(f"{where}.current is false")


def _steps(check: HealthCheck) -> Iterator[tuple[str, str, State]]:
    """The expressions that are set, in the order of their evaluation."""
    steps = (
        ("inProgress", check.in_progress, State.IN_PROGRESS),
        ("failed", check.failed, State.FAILED),
        ("current", check.current, State.CURRENT),
    )
    return (step for step in steps if step[1])


def _invalid(message: str) -> Fault:
    return Fault(Reason.INVALID_CEL_EXPRESSION, message)
