"""Reads a proposal's `revision` and `wave`, which choose what is planned of a set."""

from dataclasses import dataclass
from typing import Self

from helmspoke_core.api.plan import Proposal
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import SetRevision
from helmspoke_hub.sets.progress import wave_names
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class SetChoice:
    """What is planned of a set. By default: its spec, with the newest sources, in every wave."""

    revision: SetRevision | None = None
    wave: int | None = None
    """The index of the only wave to plan."""

    @property
    def is_rollback(self) -> bool:
        """A stored revision on every cluster. No gate and no pause holds that back."""
        return self.revision is not None and self.wave is None

    def includes(self, wave: int) -> bool:
        return self.wave in (None, wave)

    @classmethod
    def of(cls, view: HubView, parent: ReleaseSet, proposal: Proposal | None) -> Self:
        """Raises `Fault` if the set has no such revision or wave."""
        if proposal is None:
            return cls()
        return cls(
            _revision(view, parent, proposal.revision) if proposal.revision else None,
            _wave_index(parent, proposal.wave) if proposal.wave else None,
        )


def _revision(view: HubView, parent: ReleaseSet, name: str) -> SetRevision:
    """Only a revision that the set's status names: any other could belong to another set."""
    status = SetStatus.model_validate(parent.status)
    own = [entry.revision for entry in status.history or () if entry.is_named(name)]
    if name in (status.revision, status.last_good_revision):
        own.insert(0, name)
    if not own:
        message = f"{parent} has no revision {name}: choose one from `helmspoke history`"
        raise Fault(Reason.INVALID_SPEC, message)
    if found := secret.load(view, parent.key.namespace, own[0]):
        return found
    raise Fault(
        Reason.STATE_ERROR,
        f"Secret {secret.secret_key(parent.key.namespace, own[0])}, which holds that revision of "
        f"{parent}, is missing or can't be read: restore it, or choose another revision",
    )


def _wave_index(parent: ReleaseSet, name: str) -> int:
    names = wave_names(parent.spec)
    if name not in names:
        message = f"{parent} has no wave {name}: choose one of {', '.join(names)}"
        raise Fault(Reason.INVALID_SPEC, message)
    return names.index(name)
