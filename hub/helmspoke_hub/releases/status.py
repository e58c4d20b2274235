"""Composes a release's status from the hub's Ready condition and the agent's findings."""

from collections.abc import Sequence

from helmspoke_core.api import status as api
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.status import Condition, Observed
from helmspoke_core.faults import Reason
from helmspoke_core.report import Findings
from helmspoke_hub.state.objects import Release
from helmspoke_hub.writes.conditions import as_stored, with_progress

_AGENTS_CONDITIONS = (api.RELEASED, api.TEST_SUCCESS, api.REMEDIATED, api.HEALTHY, api.DRIFTED)
_AGENTS_FIELDS = {field.alias or name for name, field in Observed.model_fields.items()}


def compose(
    release: Release,
    ready: Condition,
    now: float,
    *,
    findings: Findings | None = None,
    others: Sequence[Condition] = (),
    outputs: list[Json] | None = None,
    ready_digest: str | None = None,
    waiting_for: Ref | None = None,
) -> Json:
    """The whole status. Without `findings`, it keeps what the agent reported last."""
    old = release.status
    kept = {name: value for name, value in old.items() if name in _AGENTS_FIELDS}
    if findings:
        reported, observed = findings.conditions, findings.observed.as_json()
        if findings.ready.reason == Reason.PROGRESSING and "storageDriver" not in observed:
            # The agent has restarted, and has not read Helm's history yet.
            observed = kept | observed
    else:
        reported = tuple(map(Condition.model_validate, old.get("conditions", ())))
        observed = kept
    from_agent = findings is not None and findings.ready == ready
    stalled = api.find(reported, api.STALLED) if from_agent else None
    agents = filter(None, (api.find(reported, type_) for type_ in _AGENTS_CONDITIONS))
    conditions = [*with_progress(ready, stalled, retried=from_agent), *agents, *others]
    hubs_fields = {
        "outputs": outputs,
        "readyDigest": ready_digest,
        "waitingFor": waiting_for and str(waiting_for),
    }
    return {
        **observed,
        **{name: value for name, value in hubs_fields.items() if value},
        "observedGeneration": release.meta.generation,
        "conditions": as_stored(conditions, release.meta.generation, old, now),
    }
