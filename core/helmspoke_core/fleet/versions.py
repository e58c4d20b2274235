"""The version of a release that is really deployed, and the one that is wanted."""

from dataclasses import dataclass

from helmspoke_core.api.base import Json
from helmspoke_core.fleet.history import short_revision
from helmspoke_core.fleet.objects import HubObject


@dataclass(frozen=True, slots=True)
class Chart:
    """A release's chart, as Helm's history has it."""

    name: str
    deployed: str | None
    """The version that is deployed. None: no install has succeeded."""
    wanted: str | None
    """Another version that is being deployed, or has failed."""


def chart_of(release: HubObject) -> Chart | None:
    """None until Helm has made a revision."""
    if not (latest := next(iter(release.status.get("history", ())), None)):
        return None
    deployed = release.deployed
    version = deployed["chartVersion"] if deployed else None
    wanted = release.status.get("lastAttemptedRevision", latest["chartVersion"])
    is_settled = wanted == version or (release.ready.holds and deployed)
    return Chart((deployed or latest)["chartName"], version, None if is_settled else wanted)


def running_version(release: HubObject) -> str:
    """The chart's version or, for manifests, the short source revision. Empty: nothing runs."""
    if not (deployed := release.deployed):
        return ""
    if "manifests" not in release.spec:
        return str(deployed["chartVersion"])
    # A commit that changes no object makes no Helm revision, yet the release is in sync with it.
    source: Json = next(iter(release.status.get("sources", ())), {})
    in_sync = source.get("revision") if release.counts_as_ready else None
    return short_revision(in_sync or deployed.get("appVersion") or deployed["chartVersion"])
