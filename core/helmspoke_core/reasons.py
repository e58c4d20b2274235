"""The one table of status reasons: the class, meaning and remedy of each.

The hub classifies conditions with it, `helmspoke why` takes its advice from it, and
`make generate` writes docs/reasons.md from it. To add a reason, add a member to `faults.Reason`
and a row here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum

from helmspoke_core.faults import Reason


class ClientReason(StrEnum):
    """A reason that no status holds. The read model concludes it about an object."""

    NOT_OBSERVED = "NotObserved"
    NOT_FOUND = "NotFound"
    FORBIDDEN = "Forbidden"


class Category(Enum):
    """The class of a reason: whether something is wrong, and whether retrying can fix it."""

    HEALTHY = "Healthy"
    """Nothing is wrong."""
    WAITING = "Waiting"
    """Work is under way, or the object waits for something else. It has not failed."""
    FAILING = "Failing"
    """Something failed or is in the way. Work continues when a retry succeeds or the cause ends."""
    STALLED = "Stalled"
    """It needs a person, because no retry can fix it. The hub also sets `Stalled=True`."""


@dataclass(frozen=True, slots=True)
class ReasonInfo:
    """One row of the table. `meaning` and `remedy` are Markdown, with links relative to docs/."""

    category: Category
    meaning: str
    remedy: str = "None"
    advice: str = "Do as the message says"
    """The remedy as `why` gives it for one object. `fleet.diagnosis.remedy` fills in the fields."""

    # Each of these three says "this is no failure" to one reader. They are narrower than
    # `Category.WAITING` on purpose. For example, an offline cluster is only waiting, but it
    # deserves a Warning Event, and its outputs may be out of date.
    normal_event: bool = False
    """The Event for `Ready=False` is of type Normal, and not Warning."""
    outputs_stay_current: bool = False
    """Releases that read this release's outputs are not marked `InputsStale`."""
    spares_rollout: bool = False
    """A child with `Ready=False` does not count as a failure in its set's rollout."""

    rollout_under_way: bool = False
    """A set with this reason is moving through its waves."""
    retried_within_a_minute: bool = False
    """The agent retries by itself, although status gives no `nextRetry`."""
    blocks_requests: bool = False
    """The hub rejects the spec itself, so a reconcile request may never reach an agent."""

    @property
    def waiting(self) -> bool:
        return self.category is Category.WAITING

    @property
    def stalls(self) -> bool:
        return self.category is Category.STALLED


_FIX_INPUT = "Fix what the message names. The change is noticed by itself"
_FIX_HELM = "Fix the chart, the values or the cluster. To retry at once: helmspoke reconcile {it}"
_FIX_AND_RESET = "Fix the cause, then: helmspoke reconcile --reset {it}"
_EDIT_SPEC = "Correct the spec: kubectl edit {resource}"
_WAIT = "None needed. To wait for it: helmspoke wait {it}"

_BEFORE_THE_AGENT_ACTS = {
    Reason.CLUSTER_NOT_FOUND: ReasonInfo(
        Category.FAILING,
        "`spec.cluster` names no `TargetCluster`",
        "Run `helmspoke cluster add NAME`",
        advice="Add it: helmspoke cluster add {cluster}. If the name is wrong, "
        "delete this release and create it anew",
    ),
    Reason.CLUSTER_OFFLINE: ReasonInfo(
        Category.WAITING,
        "The agent is not connected. What is installed keeps running",
        "Check the agent's log and its route to the hub",
        advice="On that cluster: kubectl logs -n helmspoke-agent deploy/helmspoke-agent",
    ),
    Reason.ACCESS_DENIED: ReasonInfo(
        Category.STALLED,
        "The namespace may not use the cluster or read an input, or the release's account lacks a "
        "right in the target cluster. If the agent finds the denial, it retries, and the release "
        "is not stalled",
        "Add the namespace to `spec.access` or `helmspoke.io/share-with`, or grant the right. "
        "See [tenancy.md](tenancy.md)",
    ),
    Reason.INVALID_SPEC: ReasonInfo(
        Category.STALLED,
        "The spec passed admission but can't be used",
        "Correct the field that the message names",
        advice=_EDIT_SPEC,
        blocks_requests=True,
    ),
    Reason.INVALID_CEL_EXPRESSION: ReasonInfo(
        Category.STALLED,
        "An expression in `healthCheckExprs`, `readyExpr` or `produces` can't be used",
        "Correct the expression that the message names",
        advice=_EDIT_SPEC,
    ),
    Reason.AGENT_TOO_OLD: ReasonInfo(
        Category.STALLED,
        "The release uses a feature that the cluster's agent does not have. On `Ready`: the hub "
        "sends it no new spec. On `AgentOutdated`: it is deployed without that feature",
        "Upgrade the agent",
        advice="Upgrade the agent. To see its version: helmspoke get clusters",
    ),
    Reason.UNSUPPORTED_FIELD: ReasonInfo(
        Category.FAILING,
        "The agent received a field that it is too old to know",
        "Upgrade the agent, or remove the field",
    ),
    Reason.DEPENDENCY_NOT_READY: ReasonInfo(
        Category.WAITING,
        "A dependency is missing, is not Ready for its current spec and inputs, or doesn't meet "
        "the entry's `healthy` or `readyExpr`",
        "Wait, or fix the dependency that `status.waitingFor` names",
        normal_event=True,
        outputs_stay_current=True,
        spares_rollout=True,
    ),
    Reason.DEPENDENCY_CYCLE: ReasonInfo(
        Category.STALLED,
        "Releases depend on each other",
        "Remove one of the dependencies that the message lists",
        advice="See the cycle, and remove one dependency: helmspoke graph {it}",
        blocks_requests=True,
    ),
    Reason.HELD_AFTER_RESTORE: ReasonInfo(
        Category.FAILING,
        "The spec differs from what is running, and comes from a restored or recreated object",
        "If you want this spec, edit it or run `helmspoke reconcile`. See [backup.md](backup.md)",
        advice="If this spec is the one that you want: helmspoke reconcile {it}",
    ),
    Reason.SUSPENDED: ReasonInfo(
        Category.FAILING,
        "A change or a deletion waits, because the release or its cluster is suspended",
        "Resume the release or the cluster",
        advice="helmspoke resume {suspended}",
        spares_rollout=True,
    ),
}

_INPUTS_AND_OUTPUTS = {
    Reason.SOURCE_NOT_READY: ReasonInfo(
        Category.FAILING,
        "A source is missing, can't be reached, or has no such ref or version",
        "Check its address, ref and credentials from the target cluster. "
        "See [sources.md](sources.md)",
        advice=_FIX_INPUT,
    ),
    Reason.ARTIFACT_FAILED: ReasonInfo(
        Category.FAILING,
        "The agent fetched the source, but can't use its content",
        "Correct the path, the chart or the artifact, as the message says",
        advice="Fix the source. To retry at once: helmspoke reconcile {it}",
        retried_within_a_minute=True,
    ),
    Reason.VALUES_ERROR: ReasonInfo(
        Category.FAILING,
        "A values input is missing or can't be read. Nothing was changed",
        "Create or correct the input, or mark it `optional`. See [values.md](values.md)",
        advice=_FIX_INPUT,
    ),
    Reason.DECRYPTION_FAILED: ReasonInfo(
        Category.FAILING,
        "A file is encrypted with SOPS, and the key is missing or wrong, or the file is damaged. "
        "Nothing was changed",
        "Set `decryption`, or correct its Secret or the file. See [sops.md](sops.md)",
        advice=_FIX_INPUT,
    ),
    Reason.OUTPUTS_PENDING: ReasonInfo(
        Category.WAITING,
        "An object under `produces` is missing, lacks a key or a field, or may not be exported",
        "Make the chart fill the object. For a Secret, run the agent with `--allow-secret-export`",
        advice="Have the chart, or what it runs, fill those keys in the target",
        normal_event=True,
        spares_rollout=True,
    ),
    Reason.OUTPUT_CONFLICT: ReasonInfo(
        Category.FAILING,
        "Another object on the hub has the name of an output's copy",
        "Choose another name with `as`, or delete that object",
    ),
}

_HELMS_RELEASE = {
    Reason.ADOPTION_REQUIRED: ReasonInfo(
        Category.FAILING,
        "A Helm release of this name exists, and Helmspoke didn't install it",
        "Set `adopt: true`. The message says whether adopting will upgrade the release",
        advice="To take it over: kubectl patch {resource} --type=merge -p '{adopt}'",
    ),
    Reason.RELEASE_CONFLICT: ReasonInfo(
        Category.FAILING,
        "Another `HelmRelease` owns the Helm release",
        "Use another `releaseName`. Or delete the other `HelmRelease` with "
        "`deletionPolicy: Orphan`, and then adopt the Helm release",
    ),
    Reason.PENDING_RELEASE: ReasonInfo(
        Category.FAILING,
        "Someone else's Helm command has locked the Helm release",
        "Wait. If that command has died, annotate the release with `helmspoke.io/forceAt`",
        advice="If no one is running Helm on it: helmspoke reconcile --force {it}",
    ),
    Reason.RELEASE_TOO_LARGE: ReasonInfo(
        Category.FAILING,
        "Helm's record exceeds 1 MiB. The deployed Helm revision keeps running",
        "Make the chart smaller, or use the [sql driver](storage.md)",
    ),
    Reason.STORAGE_DRIVER_MISMATCH: ReasonInfo(
        Category.FAILING,
        "Helm's history is on a storage driver that the agent can't reach, or two histories exist",
        "Give the agent the SQL connection string, or delete the obsolete history",
    ),
    Reason.STATE_ERROR: ReasonInfo(
        Category.FAILING,
        "The SQL database is down. Or Helm's history or the owner record is lost, damaged or "
        "[too large](limits.md#sizes). Or the deployed manifest has an API version that the "
        "cluster no longer serves",
        "Restore what the message names: see [storage.md](storage.md). For an API version, "
        "rewrite Helm's record with the `mapkubeapis` plugin, or serve that version again",
    ),
    Reason.RECONCILE_ERROR: ReasonInfo(
        Category.FAILING,
        "The target cluster's API server failed a request, or the agent met a bug. "
        "The agent retries",
        "If it lasts, read the agent's log",
        retried_within_a_minute=True,
    ),
}

_ACTIONS = {
    Reason.PROGRESSING: ReasonInfo(
        Category.WAITING,
        "An action is under way, or a change waits for its sources. The message says what it "
        "waits for",
        advice=_WAIT,
        outputs_stay_current=True,
        rollout_under_way=True,
    ),
    Reason.PROGRESSING_WITH_RETRY: ReasonInfo(
        Category.FAILING,
        "Something failed or is in the way, and will be tried again",
        "See the `Ready` condition. `helmspoke reconcile` retries at once",
    ),
    Reason.INSTALL_SUCCEEDED: ReasonInfo(
        Category.HEALTHY, "The wanted chart and values were installed"
    ),
    Reason.UPGRADE_SUCCEEDED: ReasonInfo(
        Category.HEALTHY, "The wanted chart and values were deployed by an upgrade"
    ),
    Reason.INSTALL_FAILED: ReasonInfo(
        Category.FAILING,
        "Helm's install failed or exceeded [one of its bounds](releases.md#bounds-on-helm), or "
        "the target namespace is missing",
        "Fix what the message names, or raise `timeout`",
        advice=_FIX_HELM,
    ),
    Reason.UPGRADE_FAILED: ReasonInfo(
        Category.FAILING,
        "Helm's upgrade failed or exceeded one of its bounds",
        "Fix what the message names, or raise `timeout`",
        advice=_FIX_HELM,
    ),
    Reason.ROLLBACK_SUCCEEDED: ReasonInfo(
        Category.FAILING,
        "A failed upgrade was rolled back, so the release runs with older inputs",
        "Fix the failure that the message begins with",
        advice=_FIX_HELM,
    ),
    Reason.ROLLBACK_FAILED: ReasonInfo(
        Category.FAILING,
        "An upgrade failed, and so did its rollback",
        "Fix both failures. `rollback.disableHooks` skips a hook that fails",
    ),
    Reason.UNINSTALL_SUCCEEDED: ReasonInfo(
        Category.FAILING,
        "A failed release was uninstalled, as its `remediation` asks",
        "Fix the failure that the message begins with",
        advice=_FIX_HELM,
    ),
    Reason.UNINSTALL_FAILED: ReasonInfo(
        Category.FAILING,
        "A hook failed during the uninstall, or objects remain",
        "Remove the finalizers that the message names, or set `uninstall.disableHooks` or "
        "`deletionPolicy: Orphan`",
    ),
    Reason.RETRIES_EXCEEDED: ReasonInfo(
        Category.STALLED,
        "All the retries that `remediation.retries` allows have failed",
        "Change the spec or an input, or annotate the release with `helmspoke.io/resetAt`",
        advice=_FIX_AND_RESET,
    ),
    Reason.MISSING_ROLLBACK_TARGET: ReasonInfo(
        Category.STALLED,
        "No earlier Helm revision is both good and [sealed](releases.md#seals)",
        "Change the spec or an input, or annotate the release with `helmspoke.io/resetAt`",
        advice=_FIX_AND_RESET,
    ),
    Reason.APPROVAL_REQUIRED: ReasonInfo(
        Category.WAITING,
        "An action would delete protected objects, so it has not begun",
        "Run `helmspoke approve NAME`, or put the objects back. See [protect.md](protect.md)",
        advice="See the objects, and approve their deletion: helmspoke approve {it}",
        outputs_stay_current=True,
        spares_rollout=True,
    ),
    Reason.DELETION_APPROVED: ReasonInfo(
        Category.HEALTHY,
        "An Event: someone has approved the deletion of protected objects. The message says who",
    ),
    Reason.DEPENDENTS_REMAIN: ReasonInfo(
        Category.WAITING,
        "The deletion waits for a release that depends on this one",
        "Delete that release, or remove its dependency",
        advice="Delete what depends on it first: helmspoke graph {it}",
        normal_event=True,
    ),
    Reason.AWAITING_TESTS: ReasonInfo(Category.WAITING, "The chart's tests are running"),
    Reason.TEST_SUCCEEDED: ReasonInfo(Category.HEALTHY, "The chart's tests passed"),
    Reason.TEST_FAILED: ReasonInfo(
        Category.FAILING,
        "One of the chart's tests failed or timed out",
        "Read the log of the test's Pod. `test.ignoreFailures` keeps the release Ready",
        advice=_FIX_HELM,
    ),
}

_DRIFT = {
    Reason.NO_DRIFT_DETECTED: ReasonInfo(
        Category.HEALTHY, "The live objects match the deployed manifest"
    ),
    Reason.DRIFT_DETECTED: ReasonInfo(
        Category.FAILING,
        "Objects differ from the manifest, and `mode` is `warn` or the change keeps coming back",
        "Undo the change, add it to `ignore`, set `mode: enabled`, or stop the other writer",
    ),
    Reason.DRIFT_CORRECTED: ReasonInfo(
        Category.HEALTHY,
        "The objects that the message names were repaired",
        "If it happens again, find the other writer, or add the path to `ignore`",
    ),
    Reason.DRIFT_CORRECTION_FAILED: ReasonInfo(
        Category.FAILING,
        "An object can't be checked or repaired",
        "Grant the right that the message names. If an immutable field changed, delete the object",
    ),
}

_CRDS = {
    Reason.CRDS_DIFFER: ReasonInfo(
        Category.FAILING,
        "The CRDs that the message names are missing, or differ from those in the chart's `crds/`",
        "Set `upgrade.crds: CreateReplace`, and then run `helmspoke reconcile --force`",
    ),
}

_HEALTH = {
    Reason.WORKLOADS_READY: ReasonInfo(
        Category.HEALTHY,
        "Every object is current, or has been in progress for less than `health.grace`",
    ),
    Reason.DEGRADED: ReasonInfo(
        Category.FAILING,
        "An object has failed or is gone, or has been in progress for longer than `health.grace`",
        "Look at the objects and Pods that the message names, with `helmspoke why NAME --live`",
        advice="Fix the workload, or revert the change. For its Pods and Events: "
        "helmspoke why {it} --live",
    ),
}

_SETS = {
    Reason.ROLLOUT_SUCCEEDED: ReasonInfo(
        Category.HEALTHY, "The rollout is complete on every connected cluster"
    ),
    Reason.SOAKING: ReasonInfo(
        Category.WAITING,
        "A wave is Ready. The next wave waits until this one's `soak` has passed, and its objects "
        "are current",
        advice=_WAIT,
        rollout_under_way=True,
    ),
    Reason.AWAITING_APPROVAL: ReasonInfo(
        Category.WAITING,
        "The wave has `approval: Manual`, and nobody has approved this revision for it",
        "Run the `helmspoke approve` command that the message gives. See [gates.md](gates.md)",
        advice="See the plan, and approve it: helmspoke approve {it}",
        normal_event=True,
        outputs_stay_current=True,
    ),
    Reason.AWAITING_WINDOW: ReasonInfo(
        Category.WAITING,
        "A change waits for a window of its wave. The message says when the next one opens",
        "Wait, or change the wave's `windows`",
        advice="It opens by itself. To open it sooner, change the windows: kubectl edit {resource}",
        normal_event=True,
        outputs_stay_current=True,
        spares_rollout=True,
    ),
    Reason.ROLLOUT_FAILED: ReasonInfo(
        Category.FAILING,
        "More clusters failed or degraded than `maxFailures` allows, and the rollout has stopped",
        "Fix the change, or run `helmspoke rollback`. To continue without a cluster, suspend its "
        "release",
        advice="Fix or revert the change: kubectl edit {resource}. To go back at once: helmspoke "
        "rollback {it}. To continue without a cluster, suspend its release",
    ),
    Reason.WAVE_BLOCKED: ReasonInfo(
        Category.WAITING,
        "A wave selects no cluster, or none that is connected, or its health can't be judged",
        "Connect a cluster of that wave, grant the right that is named, or change the waves",
    ),
    Reason.PAUSED: ReasonInfo(
        Category.FAILING,
        "A change waits, because the set is paused",
        "Set `paused: false`",
        advice="helmspoke resume {it}",
    ),
    Reason.NO_CLUSTERS: ReasonInfo(
        Category.FAILING,
        "No `TargetCluster` matches `clusterSelector`",
        "Correct the selector, or label the clusters",
    ),
    Reason.TEMPLATE_ERROR: ReasonInfo(
        Category.FAILING,
        "The template makes no valid release for a cluster",
        "Correct the template, or that cluster's labels and `vars`",
        advice=_EDIT_SPEC,
    ),
    Reason.NAME_TAKEN: ReasonInfo(
        Category.FAILING,
        "A `HelmRelease` that does not belong to the set has the name of one of its children",
        "Delete that `HelmRelease`, or rename the set",
    ),
}

_GOING_BACK = {
    Reason.ROLLING_BACK: ReasonInfo(
        Category.WAITING, "Clusters are returning to an earlier revision", advice=_WAIT
    ),
    Reason.ROLLED_BACK: ReasonInfo(
        Category.FAILING,
        "A rollback holds the set or release on an earlier revision, whatever its spec says",
        "Fix the spec or the source, and run `helmspoke resume`. See [rollback.md](rollback.md)",
        advice="Fix the spec or the source. Then, to follow it again: helmspoke resume {it}",
        outputs_stay_current=True,
        spares_rollout=True,
    ),
    Reason.ROLLBACK_STOPPED: ReasonInfo(
        Category.FAILING,
        "A rollback can't use its revision, or that revision has failed. The hold is in place",
        "Fix what the message names, roll back to another revision, or run `helmspoke resume`",
        advice="Do as the message says. For the other revisions: helmspoke history {it}",
    ),
}

_STEPS = {
    Reason.ROLLOUT_STARTED: ReasonInfo(
        Category.HEALTHY, "The set has a new revision. The message says what changed"
    ),
    Reason.WAVE_APPROVED: ReasonInfo(
        Category.HEALTHY, "The hub has taken an `Approval`. The message says whose"
    ),
    Reason.WAVE_STARTED: ReasonInfo(Category.HEALTHY, "The clusters of a wave may now change"),
    Reason.WAVE_PASSED: ReasonInfo(Category.HEALTHY, "A wave is Ready, and has soaked"),
    Reason.ROLLBACK_ENDED: ReasonInfo(
        Category.HEALTHY, "A rollback's hold has ended, so the set follows its spec again"
    ),
}

_INSPECTIONS = {
    Reason.INSPECTION_SUCCEEDED: ReasonInfo(
        Category.HEALTHY, "The agent has answered, and `status.result` has what it found"
    ),
    Reason.INSPECTION_REFUSED: ReasonInfo(
        Category.FAILING,
        "The agent runs with `--helm-errors=reason-only`, or does not have the release",
        "Look at the objects in the target cluster, or wait until the release is installed",
    ),
}

_PLANS = {
    Reason.PLAN_SUCCEEDED: ReasonInfo(
        Category.HEALTHY, "The plan is complete, and `status.groups` has what would happen"
    ),
    Reason.PLAN_REFUSED: ReasonInfo(
        Category.FAILING,
        "The agent runs with `--plans=off`, or the plan exceeds a limit",
        "Run the agent with `--plans=paths` or `--plans=full`, or plan less at once",
    ),
    Reason.NOT_PLANNED: ReasonInfo(
        Category.FAILING,
        "The release depends on something that the plan can't know, such as an output of a Job",
        "The message names it. Plan again when it is there",
    ),
}

_RECEIVERS = {
    Reason.LISTENING: ReasonInfo(Category.HEALTHY, "The hub accepts the Receiver's requests"),
    Reason.TOKEN_NOT_FOUND: ReasonInfo(
        Category.FAILING,
        "The Receiver's Secret is missing, or has no usable `token`",
        "Create or correct the Secret. See [webhooks.md](webhooks.md)",
    ),
    Reason.WEBHOOKS_DISABLED: ReasonInfo(
        Category.FAILING,
        "The hub has no port for webhooks",
        "Set `--webhook-listen`, or `webhooks.enabled` in the hub's chart",
    ),
}

_PROVIDERS = {
    Reason.PROVIDER_READY: ReasonInfo(
        Category.HEALTHY, "The settings are valid, and no message was sent with them yet"
    ),
    Reason.DELIVERED: ReasonInfo(Category.HEALTHY, "The last message was delivered"),
    Reason.DELIVERY_FAILED: ReasonInfo(
        Category.FAILING,
        "The service was not reached, or it refused the last message",
        "Fix what the message names, and try it with `helmspoke alert test NAME`",
    ),
    Reason.HOST_NOT_ALLOWED: ReasonInfo(
        Category.FAILING,
        "The host of the address, of the proxy or of a redirect is not in `--notification-hosts`",
        "Add it there. See [providers.md](providers.md#allowed-hosts)",
    ),
    Reason.SECRET_UNUSABLE: ReasonInfo(
        Category.FAILING,
        "A Secret is not on the hub, or one of its keys is invalid",
        "Create or correct it. The change is noticed by itself",
    ),
}

_ALERTS = {
    Reason.WATCHING: ReasonInfo(Category.HEALTHY, "The hub tells about the Alert's objects"),
    Reason.PROVIDER_NOT_READY: ReasonInfo(
        Category.FAILING,
        "The Alert's Provider is missing or not Ready, so messages wait",
        "Create or fix the Provider, and run `helmspoke alert test`. See [alerts.md](alerts.md)",
    ),
    Reason.RESOLVED: ReasonInfo(Category.HEALTHY, "What an earlier message told is over"),
    Reason.CLOSED: ReasonInfo(
        Category.HEALTHY,
        "An incident has ended without a recovery, as when its release is deleted or suspended",
    ),
    Reason.TRIAL: ReasonInfo(Category.HEALTHY, "Someone ran `helmspoke alert test`"),
    Reason.MESSAGES_DROPPED: ReasonInfo(
        Category.FAILING,
        "Earlier messages were [given up](alerts.md#delivery)",
        "See the Alert's `status.incidents` for what is wrong now",
    ),
}

_CLUSTERS = {
    Reason.AGENT_CONNECTED: ReasonInfo(Category.HEALTHY, "The agent is connected to the hub"),
    Reason.NOT_ENROLLED: ReasonInfo(
        Category.WAITING,
        "No agent has enrolled",
        "Install the agent with a token from `helmspoke cluster token NAME`",
        advice="Install its agent: helmspoke cluster token --command {name}",
    ),
}

CLIENT_REASONS = {
    ClientReason.NOT_OBSERVED: ReasonInfo(
        Category.WAITING,
        "No hub has written a status for the object's current generation",
        "If it lasts, check that the hub is running, and that its `--watch-namespaces` and "
        "`--watch-release-labels` include the object",
        advice="If this lasts, see that the hub runs, and that its --watch-namespaces and "
        "--watch-release-labels take this object",
    ),
    ClientReason.NOT_FOUND: ReasonInfo(
        Category.FAILING,
        "A dependency does not exist",
        "Create it, or remove the dependency on it",
        advice="Create it, or remove the dependency on it",
    ),
    ClientReason.FORBIDDEN: ReasonInfo(
        Category.WAITING,
        "You may not read a dependency, so its state is unknown",
        "Ask someone who may read it to run `helmspoke why`",
        advice="Ask someone who may to run: helmspoke why {it}",
    ),
}


@dataclass(frozen=True, slots=True)
class ReasonGroup:
    """Related reasons. Each group is one section of docs/reasons.md."""

    title: str
    reasons: Mapping[Reason, ReasonInfo]
    note: str = ""


GROUPS = (
    ReasonGroup("Before the agent acts", _BEFORE_THE_AGENT_ACTS),
    ReasonGroup("Inputs and outputs", _INPUTS_AND_OUTPUTS),
    ReasonGroup("Helm's release", _HELMS_RELEASE),
    ReasonGroup("Actions", _ACTIONS),
    ReasonGroup(
        "Health",
        _HEALTH,
        "These are reasons of the `Healthy` condition. While it is `Unknown`, its reason is "
        "`Progressing`, `ClusterOffline`, `AccessDenied`, `ReconcileError` or "
        "`InvalidCELExpression`.",
    ),
    ReasonGroup("Drift", _DRIFT, "These are reasons of the `Drifted` condition."),
    ReasonGroup("CRDs", _CRDS, "This is the reason of the `CRDsOutdated` condition."),
    ReasonGroup("Sets", _SETS, "A set can also show the reason of one of its failed releases."),
    ReasonGroup("Going back", _GOING_BACK),
    ReasonGroup("Steps of a rollout", _STEPS, "These are reasons of a set's Events only."),
    ReasonGroup(
        "Inspections",
        _INSPECTIONS,
        "These are reasons of a `ReleaseInspection`'s `Ready` condition. It can also have one of "
        "a release's reasons, such as `ClusterOffline` or `AgentTooOld`.",
    ),
    ReasonGroup(
        "Plans",
        _PLANS,
        "These are reasons of a `ReleasePlan`, and of its groups whose action is `unknown` or "
        "`fail`. A group can also have the reason that the release would have.",
    ),
    ReasonGroup(
        "Receivers",
        _RECEIVERS,
        "A `Receiver` can also be `Suspended`, `AccessDenied` or `InvalidSpec`.",
    ),
    ReasonGroup(
        "Providers",
        _PROVIDERS,
        "These are reasons of a `Provider`'s `Ready` condition. So are `InvalidSpec`, "
        "`AccessDenied` and `Suspended`.",
    ),
    ReasonGroup(
        "Alerts",
        _ALERTS,
        "The first two are reasons of an `Alert`'s `Ready` condition. So are `InvalidSpec`, "
        "`AccessDenied`, `StateError` and `Suspended`. The others are reasons of its messages.",
    ),
    ReasonGroup(
        "Clusters",
        _CLUSTERS,
        "These are reasons of a `TargetCluster`'s `Connected` condition. So is `ClusterOffline`.",
    ),
)

_TABLE: dict[str, ReasonInfo] = {
    **{reason: info for group in GROUPS for reason, info in group.reasons.items()},
    **{reason.value: info for reason, info in CLIENT_REASONS.items()},
}
UNKNOWN_REASON = ReasonInfo(
    Category.FAILING, "A newer version or another program wrote it", "Read the condition's message"
)


def reason_info(reason: str) -> ReasonInfo:
    """The row for a reason. One that this version doesn't know counts as an ordinary failure."""
    return _TABLE.get(reason, UNKNOWN_REASON)
