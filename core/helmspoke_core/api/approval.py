"""Approval: one person's consent to one wave of one set revision."""

from typing import Annotated, ClassVar

from pydantic import Field

from helmspoke_core.api.base import Model, Name, Namespace, RevisionId, Rule

LONGEST_USER = 253


class ApprovalSpec(Model):
    """Opens a wave that has `approval: Manual`, as `helmspoke approve` does.

    The hub labels it `helmspoke.io/lapsed` when that wave has passed, or when another revision
    replaces its own. It then opens nothing.
    """

    set: Name
    """The `HelmReleaseSet`, in the same namespace."""
    wave: Namespace
    """The wave."""
    revision: RevisionId
    """The set revision, as `status.revision` shows it."""
    by: Annotated[str, Field(min_length=1, max_length=LONGEST_USER)]
    """Who approves. The hub's admission policy requires the name of the user who creates it."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule("self == oldSelf", "an approval can't be changed: create another"),
    )
