"""Whether a release may have an object that exists already. Actions and plans share these rules."""

from collections.abc import Iterable

from helmspoke_agent.ownership.inventory import taken_by
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.names import CREATED_FOR
from helmspoke_core.assignment import Controls
from helmspoke_helm.manifests import ObjectRef, helm_owner, helm_ownership, metadata_map


def helm_accepts(live: Json, release: Key) -> bool:
    """Whether Helm takes an object into the release without `--take-ownership`."""
    wanted = helm_ownership(release)
    return all(pairs.items() <= metadata_map(live, part).items() for part, pairs in wanted.items())


def is_own_namespace(ref: ObjectRef, release: Key) -> bool:
    return (ref.api_version, ref.kind, ref.name) == ("v1", "Namespace", release.namespace)


def is_created_namespace(ref: ObjectRef, live: Json, release: Key) -> bool:
    """Whether `createNamespace` has made this object, for this release, and nobody has taken it."""
    created_for = metadata_map(live, "annotations").get(CREATED_FOR)
    return is_own_namespace(ref, release) and created_for == release.name and not helm_owner(live)


def is_ceded(ref: ObjectRef, live: Json, release: Key, had: Iterable[ObjectRef]) -> bool:
    """Whether another Helm release has an object that is among those which `release` has had."""
    return taken_by(live, release) is not None and any(ref[1:] == each[1:] for each in had)


def takes_back(owner: OwnerRecord | None, controls: Controls, take_ownership: bool) -> bool:
    """Only a forced action takes a ceded object back. Otherwise two releases would take turns."""
    return take_ownership and controls.force_at not in (None, owner.forced_at if owner else None)
