"""One of the hub's objects as a client sees it: a release, a set, a cluster or a source."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import (
    CUSTOM_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    TARGET_CLUSTER,
    Key,
    Kind,
    Meta,
    Ref,
)
from helmspoke_core.api.references import Dependencies, dependencies_in, fan_ins_in, membership_of
from helmspoke_core.api.release import Dependency, ValuesFrom
from helmspoke_core.api.status import (
    CONNECTED,
    HEALTHY,
    READY,
    STALLED,
    Condition,
    Failing,
    counts_as_ready,
    current_condition,
    stored_condition,
)
from helmspoke_core.faults import Reason
from helmspoke_core.reasons import ClientReason, reason_info

_DEPENDENCY_KINDS = (HELM_RELEASE.name, HELM_RELEASE_SET.name)
_ARGUMENT_PREFIXES = {
    HELM_RELEASE.name: "",
    HELM_RELEASE_SET.name: "set/",
    TARGET_CLUSTER.name: "cluster/",
}


def command_argument(ref: Ref) -> str:
    """The arguments that name an object to a `helmspoke` command, such as `-n apps set/web`."""
    name = _ARGUMENT_PREFIXES.get(ref.kind, f"{ref.kind.lower()}/") + ref.key.name
    return f"-n {ref.key.namespace} {name}" if ref.key.namespace else name


@dataclass(frozen=True)
class HubObject:
    """One version of an object, or a placeholder for an object that could not be read.

    The spec and status stay as JSON, so that an older client can still show what a newer hub
    accepts. What is derived from them is computed once, so `body` must not be changed.
    """

    kind: Kind
    body: Json
    unread: Condition | None = None
    """For a placeholder: why the object could not be read. `body` then has only its name."""
    orphaned: bool = False
    """It is a child that its set no longer manages. Only `reader.mark_orphans` finds that out."""
    namesake: Ref | None = None
    """For an absent dependency: the release or set that has its name, but the other kind."""

    @classmethod
    def absent(cls, ref: Ref) -> Self:
        """A placeholder for an object that does not exist."""
        return cls._placeholder(ref, "False", ClientReason.NOT_FOUND, f"{ref} does not exist")

    @classmethod
    def mistaken(cls, ref: Ref, namesake: Ref) -> Self:
        """A placeholder for a dependency that was named with the wrong kind."""
        message = f"{ref} does not exist, but a {namesake.kind} has that name"
        absent = cls._placeholder(ref, "False", ClientReason.NOT_FOUND, message)
        return replace(absent, namesake=namesake)

    @classmethod
    def forbidden(cls, ref: Ref, why: str = "") -> Self:
        """A placeholder for an object that the user may not read, whether or not it exists."""
        message = why or f"You may not read {ref}"
        return cls._placeholder(ref, "Unknown", ClientReason.FORBIDDEN, message)

    @classmethod
    def _placeholder(
        cls, ref: Ref, status: Literal["False", "Unknown"], reason: ClientReason, message: str
    ) -> Self:
        kind = CUSTOM_KINDS[ref.kind]
        unread = Condition(type=READY, status=status, reason=reason.value, message=message)
        return cls(kind, kind.body(ref.key), unread)

    @cached_property
    def meta(self) -> Meta:
        return Meta.of(self.body)

    @cached_property
    def ref(self) -> Ref:
        return Ref(self.kind.name, self.meta.key)

    @property
    def spec(self) -> Json:
        return self.body.get("spec") or {}

    @property
    def status(self) -> Json:
        return self.body.get("status") or {}

    @property
    def release_spec(self) -> Json:
        """A release's spec, or the one in a set's template."""
        return self.spec.get("template", {}).get("spec") or self.spec

    @cached_property
    def cluster(self) -> str:
        """The name of a release's cluster. It is empty for any other kind."""
        return str(self.spec.get("cluster", ""))

    @property
    def cluster_ref(self) -> Ref:
        return Ref(TARGET_CLUSTER.name, Key("", self.cluster))

    @cached_property
    def parent(self) -> Ref | None:
        """The set that a release is a child of."""
        if self.kind == HELM_RELEASE and (found := membership_of(self.meta, self.cluster or None)):
            return Ref(HELM_RELEASE_SET.name, found.set_key)
        return None

    @property
    def suspend_field(self) -> str:
        """The field of the spec that stops changes to this kind."""
        return "paused" if self.kind == HELM_RELEASE_SET else "suspend"

    @property
    def suspended(self) -> bool:
        """Whether it is suspended or, for a set, paused."""
        return bool(self.spec.get(self.suspend_field))

    @property
    def deployed(self) -> Json | None:
        """The Helm revision of a release that is deployed. After a failure, it is an older one."""
        history = self.status.get("history", ()) if self.kind == HELM_RELEASE else ()
        return next((each for each in history if each["status"] == "deployed"), None)

    @property
    def last_change(self) -> str | None:
        """When Helm last changed a release, or a set's last rollout or rollback ended.

        Unlike the time of `ready`, a check that finds nothing to do leaves it as it is.
        """
        latest: Json = next(iter(self.status.get("history", ())), {})
        return latest.get("lastDeployed" if self.kind == HELM_RELEASE else "finished")

    def condition(self, type_: str) -> Condition | None:
        """A condition, or None unless it describes the current generation."""
        return current_condition(self.status, self.meta.generation, type_)

    @cached_property
    def ready(self) -> Condition:
        """The Ready condition, or a cluster's Connected condition, for the current generation."""
        found = self.unread or self.condition(CONNECTED if self.kind == TARGET_CLUSTER else READY)
        return found or Condition(
            type=READY,
            status="Unknown",
            reason=ClientReason.NOT_OBSERVED.value,
            message=f"No hub has looked at generation {self.meta.generation} yet",
        )

    @property
    def state(self) -> str:
        """One word for its readiness: `Ready`, `Connected`, or the reason why it is not."""
        return self.ready.type if self.ready.holds else self.cause.reason

    @cached_property
    def cause(self) -> Condition:
        """The condition that best explains its state. That is `ready`, except in two cases.

        During a retry it is the last failure. If it is Ready and degraded, it is `health`.
        """
        if self.ready.holds:
            return self.health if self.health and self.degraded else self.ready
        retrying = self.ready.reason in (Reason.PROGRESSING, Reason.PROGRESSING_WITH_RETRY)
        if not (retrying and self.attempts):
            return self.ready
        return Condition(
            type=READY,
            status="False",
            reason=self.attempts.reason,
            message=self.attempts.message,
            last_transition_time=self.attempts.since,
        )

    @cached_property
    def attempts(self) -> Failing | None:
        """The failed attempts that keep it from being Ready. For a set: those of one cluster."""
        if self.ready.holds or self.meta.deleting:
            return None
        if self.kind == HELM_RELEASE_SET:
            first = next(iter(self.blocking_failures), {})
            return Failing.model_validate(first) if {"since", "attempt"} <= first.keys() else None
        # After an edit, status keeps the failures of the old spec until the agent reports again.
        is_current = self.status.get("lastAttemptedGeneration") == self.meta.generation
        if not (is_current and "failing" in self.status):
            return None
        failing = Failing.model_validate(self.status["failing"])
        return failing if failing.explains(self.ready) else None

    @property
    def blocking_failures(self) -> list[Json]:
        """The entries of a set's `status.failures` that its Ready condition is about."""
        status, reason = self.status, self.ready.reason
        # A release has a field of that name too, which is a number.
        failures = status.get("failures", ()) if self.kind == HELM_RELEASE_SET else ()
        if reason != Reason.ROLLOUT_FAILED:
            return [each for each in failures if each["reason"] == reason]
        return [
            each
            for each in failures
            if each.get("revision") in (None, status.get("revision"))
            and each["cluster"] not in status.get("failingBefore", ())
        ]

    @cached_property
    def health(self) -> Condition | None:
        """The health of what is running, or None if status doesn't say or is out of date.

        While an edit has yet to reach the cluster, it describes an earlier generation. A set has
        no Healthy condition in its status, so this one is made from its counts.
        """
        status = self.status
        if self.condition(READY) is None or self.health_disabled:
            return None
        if self.kind != HELM_RELEASE_SET:
            return stored_condition(status, HEALTHY)
        if "healthy" not in status:
            return None
        healthy, total = status["healthy"], status.get("clusters", 0)
        if degraded := status.get("degraded"):
            message = f"Degraded on {degraded} of {total} clusters"
            return Condition.of(HEALTHY, False, Reason.DEGRADED, message)
        message = f"Healthy on {healthy} of {total} clusters"
        if healthy >= max(total - status.get("offline", 0) - status.get("suspended", 0), 1):
            return Condition.of(HEALTHY, True, Reason.WORKLOADS_READY, message)
        return Condition.of(HEALTHY, None, Reason.PROGRESSING, message)

    @property
    def health_disabled(self) -> bool:
        return bool(self.release_spec.get("health", {}).get("disabled"))

    @property
    def degraded(self) -> bool:
        """Whether its workloads are known to be unhealthy. It can be Ready all the same."""
        return self.health is not None and self.health.status == "False"

    @property
    def counts_as_ready(self) -> bool:
        """Whether it is Ready, or is an offline release that the hub still counts as Ready."""
        return self.ready.holds or counts_as_ready(self.status, self.meta.generation)

    @property
    def stalled(self) -> Condition | None:
        """The Stalled condition, if it is true."""
        found = self.condition(STALLED)
        return found if found and found.holds else None

    @property
    def failing(self) -> bool:
        """Whether it is not Ready for a reason other than work in progress or waiting."""
        return self.ready.status == "False" and not reason_info(self.ready.reason).waiting

    @property
    def troubled(self) -> bool:
        """Whether it is failing, is retrying after a failure, or is Ready but degraded."""
        return self.cause.status == "False" and not reason_info(self.cause.reason).waiting

    @property
    def request_pending(self) -> bool:
        """Whether a reconcile request has been made and is not yet handled."""
        requested = self.meta.annotations.get(names.REQUESTED_AT)
        return bool(requested) and requested != self.status.get("lastHandledReconcileAt")

    @cached_property
    def waiting_for(self) -> Ref | None:
        """The dependency or dependent that `status.waitingFor` names."""
        kind, _, key = str(self.status.get("waitingFor", "")).partition(" ")
        namespace, _, name = key.partition("/")
        return Ref(kind, Key(namespace, name)) if kind in _DEPENDENCY_KINDS else None

    @cached_property
    def dependencies(self) -> Dependencies:
        """What a release, or a set's template, depends on.

        A dependency that a template names with a variable is left out, because it differs from
        cluster to cluster. The set's children have it.
        """
        spec = self.release_spec
        # The entries are not validated: they may have variables, or fields of a newer version.
        entries = [ValuesFrom.model_construct(**entry) for entry in spec.get("valuesFrom", ())]
        found = dependencies_in(
            (Dependency.model_construct(**entry) for entry in spec.get("dependsOn", ())),
            entries,
            self.meta.key.namespace,
        )
        for ref, outputs in fan_ins_in(entries, self.meta.key.namespace).items():
            if ref not in (self.ref, self.parent):  # A set doesn't wait for its own outputs.
                found[ref] = outputs
        return {
            ref: outputs
            for ref, outputs in found.items()
            if ref.kind in _DEPENDENCY_KINDS and "${" not in str(ref.key)
        }
