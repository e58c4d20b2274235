"""Which kinds the console follows in which namespaces. Its own rights may not reach everywhere."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable

from helmspoke_core.api.kinds import CUSTOM_KINDS

log = logging.getLogger(__name__)

Scope = tuple[str, str]
"""The name of a kind, and a namespace. The empty namespace means all of them."""

EVERYWHERE: frozenset[Scope] = frozenset((kind, "") for kind in CUSTOM_KINDS)
_NAMESPACED = [kind.name for kind in CUSTOM_KINDS.values() if kind.namespaced]

MOST_DISCOVERED, MOST_NAMED = 50, 10
"""How many namespaces are followed one by one, and how many more if a user names them."""
_RETRY_SECONDS = 10


def scopes_in(namespaces: Iterable[str]) -> set[Scope]:
    """Every namespaced kind in each of `namespaces`."""
    return {(kind, namespace) for namespace in namespaces for kind in _NAMESPACED}


def includes(scopes: Collection[Scope], scope: Scope) -> bool:
    return (scope[0], "") in scopes or scope in scopes


class Coverage:
    """The scopes that the feed has listed, and those that it is asked to follow as well.

    Each attribute is replaced and never changed, so a reader can cheaply tell that it is the same.
    """

    def __init__(self) -> None:
        self.only: frozenset[str] = frozenset()
        """The setting `namespaces`. Empty: any namespace may be shown."""
        self.listed = EVERYWHERE
        self.listing: frozenset[Scope] = frozenset()
        """Those that are wanted, and whose first list has yet to end."""
        self.hints: frozenset[Scope] = frozenset()
        """Those in which a user may have rights, although no object is known there."""
        self.wanted: asyncio.Queue[Scope] = asyncio.Queue()
        self._refused_at: dict[Scope, float] = {}
        self._has_warned = False

    def excludes(self, namespace: str) -> bool:
        """Whether the setting `namespaces` leaves this one out."""
        return bool(self.only and namespace) and namespace not in self.only

    def want(self, scope: Scope, *, named: bool = False) -> None:
        """Have the feed follow a scope, unless it does, or it was just refused, or it is full."""
        kind, namespace = scope
        followed = self.listed | self.listing
        is_outside = self.only and kind in _NAMESPACED and namespace not in self.only
        if is_outside or includes(followed, scope) or self._was_just_refused(scope):
            return
        others = {each for _, each in followed} - {"", namespace}
        if self.only or not namespace or len(others) < MOST_DISCOVERED + named * MOST_NAMED:
            self.listing |= {scope}
            self.wanted.put_nowait(scope)
        elif not self._has_warned:
            self._has_warned = True
            log.warning(
                "only %d namespaces are shown: choose some with --namespace, "
                "or get the right to list and watch in all",
                len(others),
            )

    def add(self, scope: Scope) -> None:
        self.listed, self.listing = self.listed | {scope}, self.listing - {scope}

    def drop(self, scope: Scope) -> None:
        self.listed, self.listing = self.listed - {scope}, self.listing - {scope}
        recent = {s: at for s, at in self._refused_at.items() if self._was_just_refused(s)}
        self._refused_at = recent | {scope: time.monotonic()}

    def _was_just_refused(self, scope: Scope) -> bool:
        at = self._refused_at.get(scope)
        return at is not None and time.monotonic() - at < _RETRY_SECONDS
