"""The rollback requests that an agent has taken for a release, and the hold that they leave.

The saved assignment has the copy that counts. The owner record has another, for an agent that has
lost its assignments, and for an installation that takes over. These models are a stored format.
"""

import re
from datetime import datetime
from typing import Annotated, Self

from pydantic import AwareDatetime, Field

from helmspoke_core.api.approval import LONGEST_USER
from helmspoke_core.api.base import OpenModel, timestamp
from helmspoke_core.api.status import ReleaseHold
from helmspoke_core.assignment import RollbackControl

MOST_TOKENS = 50
"""How many requests are remembered. An older one that is applied again counts as new."""

Token = Annotated[str, Field(max_length=64)]
User = Annotated[str, Field(max_length=LONGEST_USER)]
HelmRevision = Annotated[int, Field(gt=0, lt=2**31)]


class Hold(OpenModel):
    """A rollback by hand, which keeps a release away from its spec until it is resumed."""

    token: Token
    to: HelmRevision | None = None
    """None: the request named no number."""
    by: User | None = None
    at: AwareDatetime

    def status(self, made: int | None) -> ReleaseHold:
        """The hold as status shows it. `made` is the Helm revision that the rollback made."""
        return ReleaseHold(to=self.to, revision=made, by=self.by, at=timestamp(self.at))


class RollbackRequests(OpenModel):
    """The requests that were taken. The last new one decides whether there is a hold."""

    tokens: tuple[Token, ...] = Field((), max_length=MOST_TOKENS)
    """The one that was last seen comes first."""
    hold: Hold | None = None

    @property
    def last_token(self) -> str | None:
        return self.tokens[0] if self.tokens else None

    def after(self, request: RollbackControl | None, now: datetime) -> Self:
        """These requests and `request`. If its token was taken before, the hold stays as it is."""
        if request is None:
            return self
        hold = None
        if request.to is not None:
            hold = Hold(token=request.token, to=_revision(request.to), by=request.by, at=now)
        return type(self)(tokens=(request.token,), hold=hold).on_top_of(self)

    def on_top_of(self, earlier: Self) -> Self:
        """`earlier` and then these requests, which decide the hold only if one of them is new."""
        is_new = not set(self.tokens) <= set(earlier.tokens)
        tokens = tuple(dict.fromkeys((*self.tokens, *earlier.tokens)))[:MOST_TOKENS]
        return type(self)(tokens=tokens, hold=self.hold if is_new else earlier.hold)


def _revision(text: str) -> int | None:
    """0 is no revision. To Helm it would mean the one before the newest, whichever that is."""
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,8}", text) else None
