"""How the health of a release's objects is judged."""

from typing import Annotated

from pydantic import Field

from helmspoke_core.api.base import Duration, Model

Expression = Annotated[str, Field(max_length=4096)]
"""The text of a CEL expression."""
ApiVersion = Annotated[str, Field(min_length=1, max_length=317)]
KindName = Annotated[str, Field(max_length=63)]


class HealthOptions(Model):
    """Options of the `Healthy` condition."""

    grace: Duration = "2m"
    """How long an object may be in progress, as in a scale-up, before the release is degraded."""
    disabled: bool = False
    """Report no `Healthy` condition. Actions still wait for the objects."""


class HealthCheck(Model):
    """CEL expressions that judge one kind of object. Its top-level fields are the variables."""

    api_version: ApiVersion
    """The objects' API version. Only its group is compared."""
    kind: KindName = ""
    """Their kind. Unset: every kind of the group that has no entry of its own."""
    current: Expression
    """True if the object is healthy. It is evaluated last."""
    in_progress: Expression = ""
    """True if the object is still changing. It is evaluated first."""
    failed: Expression = ""
    """True if the object has failed."""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]
