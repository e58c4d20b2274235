"""Converts one Flux source to a Helmspoke source that behaves the same."""

import copy
from dataclasses import dataclass

from helmspoke_cli.migrate.flux_fields import (
    drop_unverifiable,
    fit,
    is_valid,
    note_unfinished,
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


def convert_source(source: SourceKey, body: Json, suffix: str) -> ConvertedSource:
    notes, spec = Notes(str(source)), copy.deepcopy(section(body, "spec"))
    metadata = own_metadata(body, source.key.name + suffix, source.key.namespace, notes)
    if (provider := spec.pop("provider", None)) not in (None, "", "generic"):
        text = f"{provider} is dropped: put a credential in a Secret, and name it in secretRef"
        notes.add(Severity.SUSPENDED, ("spec", "provider"), text)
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
    note_unfinished(body, notes)
    spec = fit(SOURCE_SPECS[source.kind], spec, notes)
    if source.kind == "GitRepository" and not spec.get("ref"):
        spec["ref"] = {"branch": "master"}
    valid = is_valid(SOURCE_SPECS[source.kind], spec, notes) and not notes.has(Severity.LEFT_OUT)
    return ConvertedSource(source, notes, metadata, spec if valid else {})
