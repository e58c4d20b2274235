"""Reads the outputs that have `fields`: CEL expressions over any object in the target cluster."""

import contextlib
import json
from collections.abc import Iterator

from helmspoke_agent.cluster.outputs import key_of
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.kinds import Kind
from helmspoke_core.api.release import Produced, ReleaseSpec
from helmspoke_core.cel import ErrorKind, ExpressionError, Unavailable
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError

MAX_FIELD_BYTES = 32 * 2**10
"""A longer value could not be searched for secrets in full."""


async def check(target: Target, spec: ReleaseSpec) -> None:
    """Raise `Fault` for an output that could never be read, whatever is deployed."""
    for produced in spec.produces:
        if produced.fields and produced.kind.lower() in ("secret", "secrets"):
            raise Fault(
                Reason.ACCESS_DENIED,
                f"Output {produced.name} reads fields of a Secret, and its copy would be a "
                "ConfigMap: remove fields, and export the Secret itself with keys",
            )
        for name, expression in produced.fields.items():
            with _as_fault(produced, name):
                await target.cluster.cel.check(expression, tenant=target.hub_key.namespace)


async def kind_of(target: Target, produced: Produced) -> Kind:
    """The kind of an output's object. Raises `Fault` while the cluster does not serve it."""
    api_version = produced.api_version or ""
    if kind := await target.cluster.discovery.kind(api_version, produced.kind):
        return kind
    raise Fault(
        Reason.OUTPUTS_PENDING,
        f"Waiting for the kind {produced.kind} of {api_version}, which the cluster does not "
        f"serve: install its CRD, or correct the output {produced.name}",
    )


async def read(
    target: Target, produced: Produced, kind: Kind, secrets: Secrets
) -> dict[str, bytes]:
    """The value of each field. Raises `Fault` for the first that has none that may be exported."""
    key = key_of(produced, target.release)
    what = f"{kind.name} {key if kind.namespaced else key.name}"
    try:
        body = await target.kube.get(kind, key)
    except KubeError as error:
        if error.status != 403:
            raise
        raise Fault(
            Reason.ACCESS_DENIED,
            f"The release's account may not get {what}, which it produces: grant the account "
            "that right in the target cluster",
        ) from None
    if body is None:
        raise Fault(
            Reason.OUTPUTS_PENDING,
            f"Waiting for {what}, which does not exist: the chart, or a Job or operator of it, "
            "must create it",
        )
    data, tenant = {}, target.hub_key.namespace
    for name, expression in sorted(produced.fields.items()):
        with _as_fault(produced, name, what):
            text = as_text(await target.cluster.cel.evaluate(expression, body, tenant=tenant))
        data[name] = text.encode()
        if len(data[name]) > MAX_FIELD_BYTES:
            problem = f"exceeds {MAX_FIELD_BYTES >> 10} KiB: export less"
        elif await secrets.occur_in(text):
            problem = (
                "contains a value that the release read from a Secret, and its copy would be a "
                "ConfigMap: export it in a Secret, or take that value from a ConfigMap"
            )
        else:
            continue
        raise Fault(Reason.OUTPUTS_PENDING, f"Field {name} of {what} {problem}")
    return data


def as_text(result: object) -> str:
    """A scalar as a ConfigMap holds it. Raises `ExpressionError` for any other result."""
    match result:
        case str():
            return result
        case float() if result.is_integer() and abs(result) < 2**53:
            return str(int(result))
        case bool() | int() | float():
            return json.dumps(result)
    found = "null" if result is None else "a list" if isinstance(result, list) else "a map"
    raise ExpressionError(
        ErrorKind.FAILED, f"the result is {found}, and not a string, number or boolean"
    )


@contextlib.contextmanager
def _as_fault(produced: Produced, name: str, what: str = "") -> Iterator[None]:
    """Turn the error of the field `name` into a `Fault`. `what` names the object."""
    try:
        yield
    except Unavailable as error:
        raise Fault(Reason.RECONCILE_ERROR, f"{error.message}: see the agent's log") from None
    except ExpressionError as error:
        if error.kind is ErrorKind.FAILED:
            raise Fault(
                Reason.OUTPUTS_PENDING,
                f"Waiting for field {name} of {what}: {error.message}. If the object is complete, "
                "correct the expression",
            ) from None
        raise Fault(
            Reason.INVALID_CEL_EXPRESSION,
            f"Field {name} of the output {produced.name} can't be used: {error.message}. Correct "
            "it in produces",
        ) from None
