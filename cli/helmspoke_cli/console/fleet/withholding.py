"""Removes what may be secret from an object, and what a cluster says of other namespaces."""

from collections.abc import Callable, Iterator

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, SOURCE_KINDS, Kind
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import address_without_login

_FIELDS_WITH_VALUES = ("values", "valuesYAML", "postRenderers", "commonMetadata")
_OWN_ANNOTATIONS = ("helmspoke.io/", "meta.helm.sh/")
"""Other tools, such as kubectl and kapp, copy a whole object into an annotation of theirs."""
_EVERY_NAMESPACE = "*"


def without_secrets(kind: Kind, body: Json) -> Json:
    """An object with no values, patches, logins or foreign annotations. No page can leak those."""
    spec = dict(body.get("spec") or {})
    if kind == HELM_RELEASE:
        spec = _emptied(spec)
    elif kind == HELM_RELEASE_SET:
        if "template" in spec:
            spec["template"] = {"spec": _emptied(spec["template"].get("spec") or {})}
        if "overrides" in spec:
            spec["overrides"] = [_emptied(each) for each in spec["overrides"]]
    elif kind.name in SOURCE_KINDS:
        for field in spec.keys() & {"url", "endpoint"}:
            address = address_without_login(HubObject(kind, {"spec": {"url": spec[field]}}))
            spec[field] = address.replace("@", "")  # Else a page would shorten it once more.
    elif "vars" in spec:  # A set's template puts them into values.
        spec["vars"] = dict.fromkeys(spec["vars"], "")
    return body | {"metadata": _metadata(body["metadata"]), "spec": spec}


def _emptied(spec: Json) -> Json:
    """The fields stay, so that a page can say that they are set."""
    return spec | {field: type(spec[field])() for field in _FIELDS_WITH_VALUES if field in spec}


def _metadata(metadata: Json) -> Json:
    kept = {k: v for k, v in metadata.items() if k not in ("managedFields", "annotations")}
    annotations = metadata.get("annotations") or {}
    own = {name: text for name, text in annotations.items() if name.startswith(_OWN_ANNOTATIONS)}
    return kept | {"annotations": own} if own else kept


def orphans_of(cluster: Json) -> Iterator[str]:
    """The releases, as `namespace/name`, that a cluster runs and that the hub doesn't have."""
    for agent in cluster.get("status", {}).get("agents", ()):
        yield from agent.get("orphaned", ())


def namespace_of(orphan: str) -> str:
    return orphan.partition("/")[0]


def namespaces_named(cluster: Json) -> set[str]:
    """The namespaces that may deploy to a cluster, or have an orphan there."""
    allowed = {entry["namespace"] for entry in cluster["spec"].get("access", ())}
    return (allowed | set(map(namespace_of, orphans_of(cluster)))) - {_EVERY_NAMESPACE}


def narrowed(cluster: Json, sees: Callable[[str], bool]) -> Json:
    """A cluster that names and counts only the namespaces that a user `sees`."""

    def narrow(agent: Json) -> Json:
        rest = {k: v for k, v in agent.items() if k not in ("orphaned", "orphanedCount")}
        own = [each for each in agent.get("orphaned", ()) if sees(namespace_of(each))]
        return rest | {"orphaned": own, "orphanedCount": len(own)} if own else rest

    spec, status = cluster["spec"], cluster.get("status", {})
    access = [
        entry
        for entry in spec.get("access", ())
        if entry["namespace"] == _EVERY_NAMESPACE or sees(entry["namespace"])
    ]
    return cluster | {
        "metadata": {k: v for k, v in cluster["metadata"].items() if k != "resourceVersion"},
        "spec": spec | {"access": access},
        "status": status | {"agents": [narrow(each) for each in status.get("agents", ())]},
    }
