"""The fields of `dependsOn` that only the hub's gate reads. No agent gets them."""

from helmspoke_core.api.base import Json
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.state.expressions import ExpressionKey, Outcome
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView

GATE_FIELDS = ("healthy", "readyExpr")


def without_gate_fields(spec: Json) -> Json:
    """A spec that an agent of any version can read, and whose digest ignores those fields."""
    if "dependsOn" not in spec:
        return spec
    entries = [{k: v for k, v in e.items() if k not in GATE_FIELDS} for e in spec["dependsOn"]]
    return spec | {"dependsOn": entries}


def check_syntax(view: HubView, release: Release) -> None:
    """Raise `Fault` if a `readyExpr` is known not to be CEL."""
    for index, entry in enumerate(release.spec.depends_on):
        key = ExpressionKey(release.key, entry.ready_expr)
        if entry.ready_expr and (answer := view.answer(key)) and answer.outcome is Outcome.INVALID:
            raise invalid_expression(index, answer.cause)


def invalid_expression(index: int, cause: str) -> Fault:
    return Fault(
        Reason.INVALID_CEL_EXPRESSION,
        f"dependsOn[{index}].readyExpr can't be used: {cause}. What is installed keeps running: "
        "correct the expression",
    )
