"""The enrolment token: all that a new agent needs to find its hub, trust it and be admitted."""

import base64
import hashlib
import zlib
from typing import Self

from pydantic import Field

from helmspoke_core.api.base import OpenModel
from helmspoke_core.faults import UserError

_PREFIX = "hs1."


class Token(OpenModel):
    """An enrolment token's content: a one-time secret, and the hub's addresses and CAs."""

    cluster: str
    installation: str
    secret: str = Field(repr=False)
    address: str
    enroll_address: str
    ca_bundle: str

    @property
    def id(self) -> str:
        return hash_secret(self.secret)

    def encode(self) -> str:
        packed = zlib.compress(self.model_dump_json().encode(), 9)
        return _PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> Self:
        try:
            packed = base64.urlsafe_b64decode(text.strip().removeprefix(_PREFIX) + "==")
            return cls.model_validate_json(zlib.decompress(packed))
        except (ValueError, zlib.error):
            raise UserError(
                f"the enrolment token is damaged: it is one long word that starts with {_PREFIX} "
                "Copy it again, or get another with `helmspoke cluster token NAME`."
            ) from None


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
