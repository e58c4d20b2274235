"""Converts one Flux source to a Helmspoke source that behaves the same."""

import copy
from dataclasses import dataclass

from helmspoke_cli.migrate.flux_fields import (
    drop_unverifiable,
    fit,
    is_valid,
    own_metadata,
    section,
)
from helmspoke_cli.migrate.plan import Notes, Severity
from helmspoke_core.api.base import Json
from helmspoke_core.api.release import SourceKey
from helmspoke_core.api.sources import SECRET_FIELDS, SOURCE_SPECS


@dataclass
class ConvertedSource:
    """A Flux source during conversion. Its `spec` is empty if it can't be converted."""

    key: SourceKey
    notes: Notes
    metadata: Json
    spec: Json

    @property
    def secret_refs(self) -> list[Json]:
        return [ref for path in SECRET_FIELDS.values() if (ref := section(self.spec, *path))]


def convert_source(source: SourceKey, body: Json, suffix: str, notes: Notes) -> ConvertedSource:
    spec = copy.deepcopy(section(body, "spec"))
    metadata = own_metadata(body, source.key.name + suffix, source.key.namespace, notes)
    _settle_identity(source, spec, notes)
    if spec.pop("gitImplementation", None):
        notes.add(Severity.DIFFERS, ("spec", "gitImplementation"), "dropped: agents run git itself")
    if source.kind == "OCIRepository":
        drop_unverifiable(spec, notes, ("spec",))
    if spec.get("suspend"):
        text = (
            "Flux stays on the revision that it last fetched, but an agent starts from the newest: "
            "put that revision in the pins of each release"
        )
        notes.add(Severity.SUSPENDED, ("spec", "suspend"), text)
    spec = fit(SOURCE_SPECS[source.kind], spec, notes)
    if source.kind == "GitRepository" and not spec.get("ref"):
        spec["ref"] = {"branch": "master"}
    valid = is_valid(SOURCE_SPECS[source.kind], spec, notes) and not notes.has(Severity.LEFT_OUT)
    return ConvertedSource(source, notes, metadata, spec if valid else {})


def _settle_identity(source: SourceKey, spec: Json, notes: Notes) -> None:
    """Keep a cloud `provider` and `serviceAccountName`, and say whose identity is now used."""
    is_index = source.kind == "HelmRepository" and not str(spec.get("url")).startswith("oci://")
    if spec.get("provider") in ("", "generic") or is_index:  # Flux ignores it for an index.
        spec.pop("provider", None)
    provider, account = spec.get("provider"), spec.get("serviceAccountName")
    if source.kind in ("GitRepository", "Bucket") and provider in (None, "github"):
        spec.pop("serviceAccountName", None)  # There it only ever names a cloud identity.
    elif account:
        text = (
            f"Flux found {account} in the namespace {source.key.namespace}, and an agent looks in "
            "each release's target namespace: it must exist there, with the same rights"
        )
        notes.add(Severity.DIFFERS, ("spec", "serviceAccountName"), text)
    elif provider and not spec.get("secretRef"):
        text = (
            f"Flux used the {provider} identity of source-controller. Give the same rights to the "
            "agent's ServiceAccount or, for a confined release, to that release's account"
        )
        notes.add(Severity.DIFFERS, ("spec", "provider"), text)
