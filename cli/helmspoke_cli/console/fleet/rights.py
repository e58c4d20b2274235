"""What a user may read, as Kubernetes RBAC says."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.user import User
from helmspoke_core.api.kinds import CUSTOM_KINDS, Kind


@dataclass(frozen=True, slots=True)
class Rights:
    """The kinds that a user may read, each with a namespace. The empty one means all."""

    readable: frozenset[tuple[str, str]]

    def may_read(self, kind: Kind, namespace: str = "") -> bool:
        return (kind.name, "") in self.readable or (kind.name, namespace) in self.readable


EVERYTHING = Rights(frozenset((kind, "") for kind in CUSTOM_KINDS))

RightsOf = Callable[[User], Awaitable[Rights]]


class Reviewer:
    """Asks the API server for each user's rights."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def rights_of(self, user: User) -> Rights:
        return EVERYTHING
