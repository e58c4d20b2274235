"""The question that lets a set's revision into a wave."""

from collections.abc import Iterator

from helmspoke_cli.console.actions.question import Asking, Point, Question, outline
from helmspoke_cli.console.actions.reach import reach_of_wave
from helmspoke_cli.console.web.addresses import address_of
from helmspoke_cli.operate.views import gates
from helmspoke_cli.operate.views.formatting import brief
from helmspoke_cli.revisions import approvals
from helmspoke_cli.revisions.approving import WaveApproval
from helmspoke_cli.revisions.gate_choice import Gate, delays_of, gate_to_open
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import KubeError


async def ask(asking: Asking) -> Question:
    item, kube, options = asking.item, asking.kube, asking.options
    try:
        existing = await approvals.existing(kube, item.meta.key.namespace)
    except KubeError:
        existing = []  # They only spare a second approval, which does no harm.
    gate = gate_to_open(item, existing, options.get("wave"), options.get("revision"))
    named = {"wave": gate.wave, "revision": gate.revision}
    changes = brief("; ".join(gates.changes_of(item, gate.revision)), 600)

    async def act() -> list[str]:
        approval = WaveApproval(item, gate, await approvals.own_name(kube))
        await approval.create(kube)
        return [f"{approval}.", *delays_of(item, gate)]

    return Question(
        verb="Approve",
        title=f"Approve wave {gate.wave} of",
        command=asking.command("approve", "--wave", gate.wave, "--revision", gate.revision),
        act=act,
        # An edit of the waves, or of a cluster's labels, makes no new revision.
        shown=named | {"generation": str(item.meta.generation), "clusters": str(gate.clusters)},
        reach=reach_of_wave(item, gate.wave, gate.clusters, asking.view),
        facts=[("Revision", gate.revision), *([("Changes", changes)] if changes else [])],
        effects=list(_effects(item, gate)),
        warnings=outline(delays_of(item, gate)),
        plan=address_of(item.ref, "plan", **named),
    )


def _effects(item: HubObject, gate: Gate) -> Iterator[Point]:
    yield Point(f"It lets this revision into wave {gate.wave}, with an Approval in your name.")
    waves = item.spec["rollout"]["waves"]
    if any(wave["name"] == gate.wave and wave.get("windows") for wave in waves):
        yield Point("The wave still opens only within its window.")
    yield Point("The approval lapses when another revision replaces this one.")
