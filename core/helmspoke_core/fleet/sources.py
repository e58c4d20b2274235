"""Sources as a client shows them: where one is, what it follows, and who uses which revision."""

import re
from dataclasses import dataclass
from functools import lru_cache

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import (
    GIT_REPOSITORY,
    HELM_REPOSITORY,
    OCI_REPOSITORY,
    SOURCE_KINDS,
    Key,
    Ref,
)
from helmspoke_core.fleet.history import short_revision
from helmspoke_core.fleet.objects import HubObject

_REF_FIELDS = {
    GIT_REPOSITORY.name: (("commit", "name", "tag", "semver", "branch"), "the default branch"),
    OCI_REPOSITORY.name: (("digest", "semver", "tag"), "tag latest"),
}
"""For each kind: the fields of `ref`, of which the first that is set wins, and the default."""


@dataclass(frozen=True, slots=True)
class Use:
    """What one release has of one source."""

    revision: str = ""
    """Shortened, and for a `HelmRepository` with the chart's name. Empty: not fetched yet."""
    newest: str = ""
    """A newer revision that its agent has seen."""
    pinned: bool = False


_UNFETCHED = Use()


def address_without_login(source: HubObject) -> str:
    """A source's address without its user, password, query and fragment, which may be secret."""
    spec = source.spec
    scheme, separator, rest = str(spec.get("url") or spec.get("endpoint", "")).partition("://")
    if not separator:
        scheme, rest = "", scheme
    # No URL parser is used: it would take a password with a bare `/`, `?` or `#` for the host.
    login, _, place = rest.rpartition("@")
    if "?" in login or "#" in login:
        place = "…"
    elif "/" in login:
        place = f"…@{place}"
    address = scheme + separator + re.split(r"[?#]", place)[0]
    return f"{address.rstrip('/')}/{spec['bucketName']}" if "bucketName" in spec else address


def followed_ref(source: HubObject) -> str:
    """What a source follows, such as `branch main`. It is empty if there is no choice."""
    if source.kind.name not in _REF_FIELDS:
        return f"prefix {prefix}" if (prefix := source.spec.get("prefix")) else ""
    fields, default = _REF_FIELDS[source.kind.name]
    ref = source.spec.get("ref") or {}
    chosen = (f"{field} {short_revision(ref[field])}" for field in fields if ref.get(field))
    return next(chosen, default).removeprefix("name ")


def sources_used(item: HubObject) -> dict[Ref, Use]:
    """The sources that a release, or a set's template, names for its chart, manifests or values."""
    spec, namespace = item.release_spec, item.meta.key.namespace
    chart = spec.get("chart", {}).get("spec", {})
    named = [chart.get("sourceRef"), spec.get("chartRef")]
    named += [spec.get("manifests", {}).get("sourceRef"), *spec.get("valuesRef", ())]
    uses = {_ref(e, namespace): _UNFETCHED for e in named if e and e.get("kind") in SOURCE_KINDS}
    for each in item.status.get("sources", ()):
        if (ref := _ref(each, namespace)) in uses and each.get("revision"):
            name = chart.get("chart", "") if ref.kind == HELM_REPOSITORY.name else ""
            uses[ref] = _use(
                name, each["revision"], each.get("newest", ""), bool(each.get("pinned"))
            )
    return uses


def _ref(entry: Json, namespace: str) -> Ref:
    return Ref(entry["kind"], Key(entry.get("namespace") or namespace, entry.get("name", "")))


@lru_cache(maxsize=1024)  # The children of a set have the same.
def _use(chart: str, revision: str, newest: str, pinned: bool) -> Use:
    return Use(f"{chart} {short_revision(revision)}".lstrip(), short_revision(newest), pinned)
