"""Plans the deletion of a set: which children remain, and what the deletion waits for."""

from dataclasses import dataclass

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Meta, Ref
from helmspoke_core.api.status import READY, Condition, stored_condition
from helmspoke_core.faults import Reason
from helmspoke_hub.gate.dependencies import ancestry_of, is_among
from helmspoke_hub.gate.fan_in import upstream_of
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.set_facts import SetFacts
from helmspoke_hub.state.view import HubView


def is_orphaning(meta: Meta) -> bool:
    """Whether a set is being deleted with `--cascade=orphan`, which keeps its children.

    The garbage collector soon removes that finalizer, so the caller has to remember the answer.
    """
    return meta.deleting and "orphan" in meta.finalizers


@dataclass(frozen=True, slots=True)
class SetDeletionDecision:
    """What remains of a set that is being deleted."""

    children: list[Release]
    dependent: Ref | None
    """A release that depends on the set. No child is deleted while there is one."""
    facts: SetFacts

    @property
    def ready(self) -> Condition:
        if self.dependent:
            message = (
                f"Deletion waits for {self.dependent}, which depends on this set: delete it, or "
                "remove the dependency"
            )
            return Condition.of(READY, False, Reason.DEPENDENTS_REMAIN, message)
        for child in self.children:
            ready = stored_condition(child.status, READY)
            if ready and not ready.holds and ready.reason != Reason.PROGRESSING:
                return ready.copy_with(message=f"Deletion waits for {child}: {ready.message}")
        return Condition.progressing("Deleting the set's releases")


def plan_set_deletion(view: HubView, parent: ReleaseSet) -> SetDeletionDecision:
    """A dependent in a cycle with the set doesn't count, or each would wait for the other."""
    view.subscribe_to(parent)
    children = list(filter(None, map(view.release, view.children(parent.key).values())))
    needs = set()
    for child in children:
        view.subscribe_to_status(child)  # `ready` quotes it.
        needs.add(Ref(HELM_RELEASE.name, child.key))
        needs.update(ancestry_of(view, child).ancestors)
    sets = sorted(ref for ref in needs if ref.kind == HELM_RELEASE_SET.name)
    dependents = view.dependents(Ref(HELM_RELEASE_SET.name, parent.key))
    refs = (Ref(HELM_RELEASE.name, key) for key in dependents)
    upstream = needs.union(upstream_of(view, Ref(HELM_RELEASE_SET.name, parent.key)).ancestors)
    dependent = next((ref for ref in refs if not is_among(view, ref, upstream)), None)
    facts = SetFacts(dependencies=tuple(sets), needs=frozenset(needs))
    return SetDeletionDecision(children, dependent, facts)
