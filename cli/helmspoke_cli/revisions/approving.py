"""The steps of `helmspoke approve` for a wave: choose it, show its plan, ask, check, approve."""

from datetime import timedelta
from typing import NamedTuple

from helmspoke_cli.operate.questions import ANSWER_SECONDS
from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import Span, print_lines
from helmspoke_cli.prompts import confirm
from helmspoke_cli.revisions import approvals
from helmspoke_cli.revisions.gate_choice import Gate, delays_of, gate_to_open
from helmspoke_cli.revisions.preview import caution, show_plan
from helmspoke_cli.revisions.subject import Hub, find, follow
from helmspoke_core.api.approval import ApprovalSpec
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube


class WaveApproval(NamedTuple):
    """One user's approval of a set's gate."""

    release_set: HubObject
    gate: Gate
    by: str

    async def create(self, kube: Kube, *, dry_run: bool = False) -> Key:
        namespace, name = self.release_set.meta.key
        spec = ApprovalSpec(set=name, wave=self.gate.wave, revision=self.gate.revision, by=self.by)
        return await approvals.create(kube, namespace, spec, dry_run=dry_run)

    def __str__(self) -> str:
        item, gate, by = self
        return f"{by} approved revision {gate.revision} of {item.ref} for wave {gate.wave}"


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

    async def prepare(kube: Kube) -> WaveApproval:
        item, gate = await _gate(kube, selection, wave, revision, timeout)
        approval = WaveApproval(item, gate, await approvals.own_name(kube))
        await approval.create(kube, dry_run=True)  # So that nobody reviews a plan in vain.
        return approval

    async def finish(kube: Kube) -> None:
        # The revision is now named, so one that has come during the question is refused.
        now, same = await _gate(kube, selection, gate.wave, gate.revision, timeout)
        if now.meta.uid != item.meta.uid:
            raise UserError(f"{item.ref} was replaced meanwhile: run the command again")
        approved = WaveApproval(now, same, by)
        created = await approved.create(kube)
        print_lines([[Span("✓", "green"), f" {approved}, with Approval {created}"]])
        print_lines((f"Note: {note}" for note in delays_of(now, same)), err=True)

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
    existing = await approvals.existing(kube, item.meta.key.namespace)
    return item, gate_to_open(item, existing, wave, revision)
