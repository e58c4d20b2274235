"""The request to roll a set or a release back, or to end that hold. It is made of annotations.

A request counts once, when `helmspoke.io/rollbackAt` gets a new value. So a tool that applies the
spec again, and drops the annotations, doesn't end a hold.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

from helmspoke_core.api import names
from helmspoke_core.api.approval import LONGEST_USER

_LONGEST_VALUE = 64


class RollbackRequest(NamedTuple):
    """What `helmspoke rollback` or `helmspoke resume` asks for."""

    token: str
    """It tells this request from earlier ones, as the value of `helmspoke.io/requestedAt` does."""
    to: str | None
    """A set revision's ID, or the number of a Helm revision. None ends the hold."""
    now: bool = False
    """For a set: move every cluster at once."""
    by: str | None = None

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> Self | None:
        """The request in an object's annotations. Text that is too long is cut."""
        if not (token := annotations.get(names.ROLLBACK_AT)):
            return None
        return cls(
            token[:_LONGEST_VALUE],
            annotations.get(names.ROLLBACK_TO, "")[:_LONGEST_VALUE] or None,
            annotations.get(names.ROLLBACK_NOW) == "true",
            annotations.get(names.ROLLBACK_BY, "")[:LONGEST_USER] or None,
        )

    def as_annotations(self) -> dict[str, str | None]:
        """The annotations for a merge patch, in which None removes those of an earlier request."""
        return {
            names.ROLLBACK_AT: self.token,
            names.ROLLBACK_TO: self.to,
            names.ROLLBACK_NOW: "true" if self.now else None,
            names.ROLLBACK_BY: self.by,
        }
