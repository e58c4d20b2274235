"""Which sources a release uses, and the query, with credentials, for each of them."""

from collections.abc import Mapping
from dataclasses import dataclass

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.sources.query import Credentials, Query
from helmspoke_core.api.base import seconds
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.release import ReleaseSpec, SourceKey
from helmspoke_core.api.sources import SecretRef
from helmspoke_core.assignment import Controls, Desired, Source, address_of, selector_of
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import decode, read_data


@dataclass(frozen=True, slots=True)
class SourceUse:
    """One source, as one release uses it."""

    source: Source
    chart: str
    version: str
    """`chart` and `version` select from a `HelmRepository`. Other kinds ignore them."""
    interval: float
    """The seconds between polls."""
    pin: str | None
    """The revision that `spec.pins` fixes the source at."""

    @property
    def selector(self) -> str:
        """A digest of the address, ref and range. A source revision is valid for one selector."""
        return selector_of(self.source.key, self.source.spec, self.chart, self.version)


def source_uses(desired: Desired, namespace: str) -> dict[SourceKey, SourceUse]:
    """The sources of a release whose HelmRelease is in `namespace`."""
    spec = desired.spec
    pins = {SourceKey(pin.kind, pin.key(namespace)): pin.revision for pin in spec.pins}
    uses = {}
    for source in desired.sources:
        chart, version, interval = "", "*", source.parsed.interval
        if spec.chart and source.key == spec.chart_source(namespace):
            interval = spec.chart.spec.interval or interval
            if source.kind == "HelmRepository":
                chart, version = spec.chart.spec.chart, spec.chart.spec.version or "*"
        uses[source.key] = SourceUse(
            source, chart, version, seconds(interval), pins.get(source.key)
        )
    return uses


def secret_refs(use: SourceUse, spec: ReleaseSpec) -> dict[str, SecretRef]:
    refs = use.source.parsed.secret_refs()
    if verify := spec.chart_verification_key(use.source.key):
        refs["verify"] = verify
    return refs


async def query_for(use: SourceUse, spec: ReleaseSpec, controls: Controls, target: Target) -> Query:
    """The query for a source, with its credentials from the hub or from the target cluster."""
    source, name = use.source.parsed, str(use.source.key)
    sent = controls.credentials.get(name)
    from_hub = sent.roles if sent and sent.address == address_of(source) else {}
    roles: dict[str, Mapping[str, bytes]] = {}
    for role, ref in secret_refs(use, spec).items():
        if ref.location == "Target":
            roles[role] = await _secret_in_target(target, ref, name)
        else:
            roles[role] = decode(from_hub.get(role, {}))
        if not roles[role]:  # A Secret with no keys must not turn verification off.
            message = f"Secret {ref.name}, which {name} needs, is empty: fill it"
            raise Fault(Reason.SOURCE_NOT_READY, message)
    return Query(name, source, Credentials(**roles), use.chart, use.version)


async def _secret_in_target(target: Target, ref: SecretRef, source: str) -> dict[str, bytes]:
    key = Key(target.release.namespace, ref.name)
    if body := await target.kube.get(SECRET, key):
        return read_data(SECRET, body)
    raise Fault(
        Reason.SOURCE_NOT_READY,
        f"Secret {key}, which {source} needs, does not exist in the target cluster: create it",
    )
