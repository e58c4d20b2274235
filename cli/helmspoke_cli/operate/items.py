"""An object on the hub, as commands see it.

Specs stay raw, so that an older command can still show what a newer hub accepts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Key, Kind, Meta
from helmspoke_core.api.status import CONNECTED, READY, STALLED, Condition, stored_condition
from helmspoke_core.faults import Reason

# Reasons that no status holds: they are what a command concludes.
NOT_OBSERVED = "NotObserved"
NOT_FOUND = "NotFound"
FORBIDDEN = "Forbidden"

_DEPENDABLE = {kind.name: kind for kind in (HELM_RELEASE, HELM_RELEASE_SET)}
_UNDER_WAY = (
    Reason.DEPENDENCY_NOT_READY,
    Reason.DEPENDENTS_REMAIN,
    Reason.OUTPUTS_PENDING,
    Reason.PROGRESSING,
    Reason.SOAKING,
    Reason.WAVE_BLOCKED,
    Reason.CLUSTER_OFFLINE,
    Reason.NOT_ENROLLED,
)


class Ref(NamedTuple):
    kind: Kind
    key: Key

    def __str__(self) -> str:
        return f"{self.kind.name} {self.key}"

    @property
    def argument(self) -> str:
        """How to name it to a command."""
        prefix = {HELM_RELEASE: "", HELM_RELEASE_SET: "set/", TARGET_CLUSTER: "cluster/"}
        name = prefix.get(self.kind, f"{self.kind.name.lower()}/") + self.key.name
        return f"-n {self.key.namespace} {name}" if self.key.namespace else name


@dataclass(frozen=True)
class Item:
    kind: Kind
    body: Json
    unread: Condition | None = None
    """Why there is only a name."""

    @classmethod
    def absent(cls, ref: Ref) -> Self:
        return cls._named(ref, "False", NOT_FOUND, f"{ref} does not exist")

    @classmethod
    def forbidden(cls, ref: Ref) -> Self:
        return cls._named(ref, "Unknown", FORBIDDEN, f"You may not read {ref}")

    @classmethod
    def _named(cls, ref: Ref, status: str, reason: str, message: str) -> Self:
        fields = {"type": READY, "status": status, "reason": reason, "message": message}
        return cls(ref.kind, ref.kind.body(ref.key), Condition.model_validate(fields))

    @cached_property
    def meta(self) -> Meta:
        return Meta.of(self.body)

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.meta.key)

    @property
    def spec(self) -> Json:
        return self.body.get("spec") or {}

    @property
    def status(self) -> Json:
        return self.body.get("status") or {}

    @property
    def cluster(self) -> str:
        return str(self.spec.get("cluster", ""))

    @property
    def parent(self) -> Ref | None:
        """The set that a release is a member of."""
        name = self.meta.labels.get(names.SET) if self.kind == HELM_RELEASE else None
        return Ref(HELM_RELEASE_SET, Key(self.meta.key.namespace, name)) if name else None

    @property
    def suspend_field(self) -> str:
        return "paused" if self.kind == HELM_RELEASE_SET else "suspend"

    @property
    def stopped(self) -> str:
        """The word for it when it is suspended."""
        return "paused" if self.kind == HELM_RELEASE_SET else "suspended"

    @property
    def suspended(self) -> bool:
        return bool(self.spec.get(self.suspend_field))

    def condition(self, type_: str) -> Condition | None:
        """None unless it describes the current generation."""
        found, generation = stored_condition(self.status, type_), self.meta.generation
        current = self.status.get("observedGeneration") == generation
        return found if found and current and found.observed_generation == generation else None

    @cached_property
    def ready(self) -> Condition:
        """Ready, or a cluster's Connected. What held for an earlier spec doesn't count."""
        found = self.unread or self.condition(CONNECTED if self.kind == TARGET_CLUSTER else READY)
        message = f"No hub has looked at generation {self.meta.generation} yet"
        return found or Condition(
            type=READY, status="Unknown", reason=NOT_OBSERVED, message=message
        )

    @property
    def stalled(self) -> Condition | None:
        found = self.condition(STALLED)
        return found if found and found.holds else None

    @property
    def failing(self) -> bool:
        """Not Ready, and not merely on its way or waiting for something else."""
        return self.ready.status == "False" and self.ready.reason not in _UNDER_WAY

    @property
    def request_pending(self) -> bool:
        asked = self.meta.annotations.get(names.REQUESTED_AT)
        return bool(asked) and asked != self.status.get("lastHandledReconcileAt")

    @property
    def waiting_for(self) -> Ref | None:
        kind, _, key = str(self.status.get("waitingFor", "")).partition(" ")
        namespace, _, name = key.partition("/")
        return Ref(_DEPENDABLE[kind], Key(namespace, name)) if kind in _DEPENDABLE else None

    @property
    def dependencies(self) -> dict[Ref, list[str]]:
        """Each with the outputs that are read from it. A set's vary by cluster: see its members."""
        spec = self.spec.get("template", {}).get("spec") or self.spec
        read = [entry for entry in spec.get("valuesFrom", ()) if entry["kind"] in _DEPENDABLE]
        found: dict[Ref, list[str]] = {}
        for entry in (*spec.get("dependsOn", ()), *read):
            key = Key(entry.get("namespace", self.meta.key.namespace), entry["name"])
            if "${" not in str(key):
                outputs = found.setdefault(
                    Ref(_DEPENDABLE[entry.get("kind", "HelmRelease")], key), []
                )
                if entry.get("output") not in (None, *outputs):
                    outputs.append(entry["output"])
        return found
