"""Eases the gate for a child that a rollback returns to an earlier revision.

It waits for no window, `healthy` or `readyExpr`. With `--now` it waits for no dependency at all.
"""

from collections.abc import Iterable

from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_hub.gate.release_state import ReleaseState
from helmspoke_hub.gate.windows import has_unsent_spec
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.set_facts import GoingBack
from helmspoke_hub.state.view import HubView


def rollback_to_send(view: HubView, release: Release, state: ReleaseState) -> GoingBack | None:
    """The set's rollback, if it has written this child and the agent has yet to get that."""
    set_key = view.set_of(Ref(HELM_RELEASE.name, release.key))
    if set_key is None or not has_unsent_spec(view, release, state):
        return None
    back = view.sets.going_back(set_key)
    return back if back and back.revision == release.spec.set_revision else None


def awaited_among(view: HubView, ancestors: Iterable[Ref], back: GoingBack | None) -> Iterable[Ref]:
    """The dependencies to wait for. A rollback skips those that are held: they won't be Ready."""
    if back is None:
        return ancestors
    return [] if back.now else [ref for ref in ancestors if not _is_held(view, ref)]


def _is_held(view: HubView, ref: Ref) -> bool:
    if ref.kind != HELM_RELEASE.name:
        return view.sets.going_back(ref.key) is not None
    release = view.release(ref.key)
    return release is not None and "rollback" in view.status(release)
