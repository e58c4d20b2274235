"""A sign-in that is under way.

It travels encrypted, as OAuth's `state`. So someone who has not signed in takes up no memory, and
can't push out the attempts of others.
"""

import base64
import hashlib
import json
import re
import secrets
from dataclasses import astuple, dataclass, field

from cryptography.fernet import Fernet, InvalidToken

SECONDS = 900
"""How long a user may take at the provider."""

# A browser reads `//host` and `/\host` as another host, and drops tabs and line breaks first.
_OWN_PAGE = re.compile(r"/(?![/\\]|auth/|events\b)[!-~]{0,1000}")


def own_page(address: str) -> str:
    """`address` if it is a page of this console, or else the overview."""
    return address if _OWN_PAGE.fullmatch(address) else "/"


@dataclass(frozen=True, slots=True, repr=False)
class Attempt:
    """The secrets of one sign-in, and the page to show afterwards."""

    browser: str
    """The secret in a cookie of the browser that began it. No other browser can finish it."""
    target: str
    nonce: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(32))

    @property
    def challenge(self) -> str:
        """PKCE's challenge, by the method S256."""
        digest = hashlib.sha256(self.verifier.encode()).digest()
        return base64.urlsafe_b64encode(digest).decode().rstrip("=")


class Attempts:
    """Turns attempts into states and back, with a key that only this process has."""

    def __init__(self) -> None:
        self._cipher = Fernet(Fernet.generate_key())

    def state_of(self, attempt: Attempt) -> str:
        return self._cipher.encrypt(json.dumps(astuple(attempt)).encode()).decode()

    def resume(self, state: str, browser: str) -> Attempt | None:
        """The attempt, unless it is too old, or another browser or process began it."""
        try:
            attempt = Attempt(*json.loads(self._cipher.decrypt(state, SECONDS)))
        except (InvalidToken, ValueError):
            return None
        is_own = browser.isascii() and secrets.compare_digest(attempt.browser, browser)
        return attempt if is_own else None
