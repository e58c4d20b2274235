"""Who is signed in, and until when. It is all in memory, so a restart ends every session."""

import asyncio
import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import timedelta

from helmspoke_cli.console.sign_in import csrf
from helmspoke_cli.console.sign_in.identity import Identity
from helmspoke_cli.console.user import User
from helmspoke_core.kube.client import Kube

MOST_SESSIONS = 5000
MOST_OF_ONE_USER = 20
_REQUESTS_AT_ONCE = 6
"""For one user: half of what the client allows, so that others still get their turn."""


@dataclass(frozen=True, slots=True)
class _Session:
    identity: Identity
    kube: Kube
    share: asyncio.Semaphore
    csrf_secret: bytes
    ends: float


class Sessions:
    """The sessions, each known by the secret in its cookie. At a limit, the oldest one ends."""

    def __init__(self, kube: Kube, lifetime: timedelta) -> None:
        self._kube, self._seconds = kube, lifetime.total_seconds()
        self._by_digest: dict[bytes, _Session] = {}
        """The oldest is first. With digests as keys, the time of a lookup gives no secret away."""

    def begin(self, identity: Identity) -> str:
        """Start a session, and return its secret."""
        now = time.time()
        kept = {digest: each for digest, each in self._by_digest.items() if each.ends > now}
        own = [digest for digest, each in kept.items() if each.identity.name == identity.name]
        share = kept[own[0]].share if own else asyncio.Semaphore(_REQUESTS_AT_ONCE)
        if len(own) >= MOST_OF_ONE_USER:
            del kept[own[0]]
        elif len(kept) >= MOST_SESSIONS:
            del kept[next(iter(kept))]
        kube = self._kube.as_user(identity.name, identity.groups).rationed(share)
        secret = secrets.token_urlsafe(32)
        session = _Session(identity, kube, share, csrf.new_secret(), now + self._seconds)
        self._by_digest = kept | {_digest(secret): session}
        return secret

    def end(self, secret: str) -> None:
        self._by_digest.pop(_digest(secret), None)

    def user(self, secret: str) -> User | None:
        """The user of a session that still lasts."""
        if not (session := self._lasting(secret)):
            return None
        return User(
            session.identity.name,
            session.identity.groups,
            session.kube,
            csrf.masked(session.csrf_secret),
            can_sign_out=True,
            is_signed_in=lambda: self._lasting(secret) is not None,
        )

    def _lasting(self, secret: str) -> _Session | None:
        session = self._by_digest.get(_digest(secret))
        return session if session and session.ends > time.time() else None


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
