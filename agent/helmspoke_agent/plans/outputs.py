"""Predicts a release's outputs. One that can't be known beforehand is left out."""

import asyncio
import contextlib
import re
from collections.abc import Mapping

from helmspoke_agent.cluster import field_outputs
from helmspoke_agent.cluster.outputs import key_of
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.drift import as_helm_applies
from helmspoke_agent.plans.censor import Censor
from helmspoke_agent.plans.dry_run import Outcome
from helmspoke_agent.plans.hiding import Hidden, Why, revealed
from helmspoke_agent.plans.templates import strings_in
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import DATA_KINDS
from helmspoke_core.api.release import Produced, ReleaseSpec
from helmspoke_core.cel.errors import ExpressionError
from helmspoke_core.faults import UserError
from helmspoke_core.kube.data import read_data
from helmspoke_helm.manifests import ObjectRef

Data = dict[str, bytes]

_SET_LATER = re.compile(r"\b(status|generation|resourceVersion|managedFields)\b")


def ref_of(produced: Produced, target: Target) -> ObjectRef:
    key = key_of(produced, target.release)
    return ObjectRef(produced.api_version or "v1", produced.kind, *key)


async def current(target: Target, spec: ReleaseSpec) -> dict[str, Data]:
    """The outputs as they are now."""
    found = {}
    for produced in spec.produces:
        with contextlib.suppress(UserError):
            if body := await target.get(ref_of(produced, target)):
                found[produced.name] = await _read(target, produced, body)
    return {name: data for name, data in found.items() if data}


async def predicted(
    target: Target,
    spec: ReleaseSpec,
    outcomes: Mapping[ObjectRef, Outcome],
    censor: Censor,
    *,
    may_export_changes: bool,
) -> dict[str, Data]:
    """The outputs after a deployment. `outcomes` are those of the produced objects."""
    found = {}
    for produced in spec.produces:
        if not (outcome := outcomes.get(ref_of(produced, target))) or not outcome.after:
            continue
        before = await _read(target, produced, outcome.before) if outcome.before else {}
        after = await _read(target, produced, outcome.after)
        if _is_made_at_run_time(produced, outcome, censor.rendered[outcome.ref], after):
            continue
        if after == before or (
            may_export_changes and await _is_confirmed(target, produced, outcome, censor, after)
        ):
            found[produced.name] = after
    return {name: data for name, data in found.items() if data}


def _is_made_at_run_time(produced: Produced, outcome: Outcome, rendered: Json, data: Data) -> bool:
    if produced.fields:
        changes = outcome.before is None or outcome.before.get("spec") != (outcome.after or {}).get(
            "spec"
        )
        return changes and any(map(_SET_LATER.search, produced.fields.values()))
    templated = _data_in(produced, rendered)
    # An empty key may be for a Job to fill, unless it has stayed empty so far.
    live = _data_in(produced, outcome.before) if outcome.before else {}
    return not all(templated.get(key) or live.get(key) == templated.get(key) == b"" for key in data)


async def _is_confirmed(
    target: Target, produced: Produced, outcome: Outcome, censor: Censor, data: Data
) -> bool:
    """Whether a new value is neither random nor, in a ConfigMap's copy, derived from a secret."""
    assert outcome.after
    if produced.copy_kind == "Secret":
        again = censor.witnesses.get(Why.VOLATILE, censor.rendered).get(outcome.ref, {})
        is_known = censor.witnesses.get(Why.SENSITIVE) != {}
        return is_known and bool(again) and _data_in(produced, again).items() >= data.items()
    reads_node_port = any("nodeport" in each.lower() for each in produced.fields.values())
    if reads_node_port and "nodePort" not in strings_in(censor.rendered[outcome.ref]):
        return False  # The dry run has picked a free one, and the real run would pick another.
    concealed = await asyncio.to_thread(censor.conceal, outcome.ref, outcome.after)
    return await _read(target, produced, _without_hidden(concealed)) == data


def _without_hidden(node: Json) -> Json:
    def visible(value: object) -> object:
        if isinstance(value, dict):
            return {
                k: visible(v)
                for k, v in value.items()
                if type(k) is str and not isinstance(v, Hidden)
            }
        if isinstance(value, list):
            return [None if isinstance(item, Hidden) else visible(item) for item in value]
        return revealed(value)

    return {key: visible(item) for key, item in node.items()}


async def _read(target: Target, produced: Produced, body: Json) -> Data:
    """The output that this object gives. It is empty unless it is complete, and may be exported."""
    if produced.kind == "Secret" and not target.cluster.settings.allow_secret_export:
        return {}
    if not produced.fields:
        data = _data_in(produced, body)
        is_complete = all(map(data.get, produced.keys)) and any(data.values())
        return {key: data[key] for key in produced.keys or data} if is_complete else {}
    cel, tenant = target.cluster.cel, target.hub_key.namespace
    try:
        return {
            name: field_outputs.as_text(
                await cel.evaluate(expression, body, tenant=tenant)
            ).encode()
            for name, expression in produced.fields.items()
        }
    except ExpressionError:
        return {}


def _data_in(produced: Produced, body: Json) -> Data:
    try:
        return read_data(DATA_KINDS[produced.kind], as_helm_applies(body, {}))
    except (AttributeError, TypeError, ValueError):  # The API server refuses such an object.
        return {}
