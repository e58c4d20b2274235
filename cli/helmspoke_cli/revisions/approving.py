"""The steps of `helmspoke approve`: choose the gate, show its plan, ask, check again, approve."""

from datetime import timedelta
from typing import NamedTuple

from helmspoke_cli.operate.hub_client import user_name
from helmspoke_cli.operate.questions import ANSWER_SECONDS, resource_of
from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import Span, print_lines
from helmspoke_cli.prompts import confirm
from helmspoke_cli.revisions.gate_choice import Gate, gate_to_open
from helmspoke_cli.revisions.preview import caution, show_plan
from helmspoke_cli.revisions.subject import Hub, find, follow
from helmspoke_core.api.approval import ApprovalSpec
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import APPROVAL, Key
from helmspoke_core.api.names import shorten
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.kube.client import Kube, KubeError

_LONGEST_PREFIX = 57  # The API server cuts a longer `generateName`.


class _Approval(NamedTuple):
    release_set: HubObject
    gate: Gate
    by: str

    def body(self) -> Json:
        namespace, name = self.release_set.meta.key
        spec = ApprovalSpec(set=name, wave=self.gate.wave, revision=self.gate.revision, by=self.by)
        prefix = shorten(f"{name}-{spec.wave}".replace(".", "-"), _LONGEST_PREFIX)
        metadata = {"namespace": namespace, "generateName": f"{prefix}-"}
        return APPROVAL.body(Key(namespace, ""), spec=spec.as_json()) | {"metadata": metadata}


def approve(
    hub: Hub,
    selection: Selection,
    wave: str | None,
    revision: str | None,
    *,
    yes: bool,
    timeout: timedelta,
) -> None:
    """Raises `UserError` if nothing was approved."""

    async def prepare(kube: Kube) -> _Approval:
        item, gate = await _gate(kube, selection, wave, revision, timeout)
        approval = _Approval(item, gate, await _own_name(kube))
        await _create(kube, approval, dry_run=True)  # So that nobody reviews a plan in vain.
        return approval

    async def finish(kube: Kube) -> None:
        # The revision is now named, so one that has come during the question is refused.
        now, same = await _gate(kube, selection, gate.wave, gate.revision, timeout)
        if now.meta.uid != item.meta.uid:
            raise UserError(f"{item.ref} was replaced meanwhile: run the command again")
        approved = _Approval(now, same, by)
        _report(approved, await _create(kube, approved, dry_run=False))

    item, gate, by = hub.run(prepare)
    what = f"revision {gate.revision} of {item.ref} for wave {gate.wave}"
    print_lines([[Span(f"Approving {what}, with {count(gate.clusters, 'cluster')}", "bold")], ""])
    plan = show_plan(hub, item, {"revision": gate.revision, "wave": gate.wave}, timeout)
    confirm(f"Approve {what}{caution(plan)}?", yes=yes)
    hub.run(finish)


async def _gate(
    kube: Kube, selection: Selection, wave: str | None, revision: str | None, timeout: timedelta
) -> tuple[HubObject, Gate]:
    def is_current(item: HubObject) -> bool:
        return bool(item.unread) or item.status.get("observedGeneration") == item.meta.generation

    seconds = min(timeout.total_seconds(), ANSWER_SECONDS)
    item = await follow(kube, await find(kube, selection), is_current, seconds)
    if item.unread:
        raise UserError(f"{item.ref} was deleted meanwhile: there is nothing to approve")
    try:
        approvals = await kube.list(APPROVAL, item.meta.key.namespace)
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        approvals = []  # A second approval does no harm.
    return item, gate_to_open(item, approvals, wave, revision)


async def _own_name(kube: Kube) -> str:
    if name := await user_name(kube):
        return name
    raise UserError(
        "the hub's API server doesn't say who you are, and an approval needs your name: ask for "
        "the right to create selfsubjectreviews, as `kubectl auth whoami` does"
    )


async def _create(kube: Kube, approval: _Approval, *, dry_run: bool) -> Key:
    namespace = approval.release_set.meta.key.namespace
    try:
        created = await kube.create(APPROVAL, approval.body(), dry_run=dry_run)
    except KubeError as error:
        if error.status == 403 and "cannot create resource" in str(error):
            raise UserError(
                f"{approval.by} may not approve in namespace {namespace}, which needs the right to "
                f"create {resource_of(APPROVAL)}: ask for the ClusterRole helmspoke-approver there"
            ) from None
        if error.status == 404:
            raise UserError(
                f"the hub has no CRD {resource_of(APPROVAL)}: upgrade the hub and its CRDs"
            ) from None
        raise
    return Key.of(created)


def _report(approval: _Approval, created: Key) -> None:
    item, gate, by = approval
    done = f" {by} approved revision {gate.revision} of {item.ref} for wave {gate.wave}"
    print_lines([[Span("✓", "green"), f"{done}, with Approval {created}"]])
    notes = []
    if not gate.is_reached:
        notes.append("The wave opens when the rollout of this revision reaches it.")
    if item.suspended:
        notes.append(f"The set is paused: run `helmspoke resume {command_argument(item.ref)}`.")
    print_lines((f"Note: {note}" for note in notes), err=True)
