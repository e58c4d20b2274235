"""What a client gives to a server to say who it is."""

import base64
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Login:
    """A username and password, or one of a registry's tokens."""

    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    """A registry's refresh token, which is used instead of the password."""
    registry_token: str = field(default="", repr=False)
    """A bearer token that the registry takes as it is."""

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
