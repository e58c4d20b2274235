"""The hub's CAs: the current one, and the earlier ones that are still trusted for a while.

While several are trusted, agents get their certificates from the newest. The hub presents a
certificate from the oldest, because an agent that has been offline may trust no other.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from pydantic import AwareDatetime, Field

from helmspoke_core.api.base import Json, OpenModel
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.pki import Authority

CA_SECRET = "helmspoke-ca"
FORMAT = {"helmspoke.io/format": "1"}

_EXPIRY_MARGIN = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Replaced:
    """An earlier CA, and the time when a newer one replaced it."""

    authority: Authority
    at: datetime


@dataclass(frozen=True, slots=True)
class Keyring:
    """All the CAs that the hub trusts."""

    current: Authority
    previous: tuple[Replaced, ...] = ()
    """Newest first."""

    @property
    def authorities(self) -> list[Authority]:
        return [self.current, *(replaced.authority for replaced in self.previous)]

    @property
    def bundle(self) -> bytes:
        return b"".join(authority.certificate_pem for authority in self.authorities)

    def rotated(self, new: Authority, now: datetime) -> Self:
        """The keyring with `new` as its current CA, and the old one among `previous`.

        A CA that was only renewed, with the same name and key, is not kept among `previous`.
        """
        if (new.id, new.expires) == (self.current.id, self.current.expires):
            return self
        earlier = (Replaced(self.current, now), *self.previous)
        previous = tuple(each for each in earlier if each.authority.id != new.id)
        return replace(self, current=new, previous=previous)

    def pruned(self, now: datetime, certificate_lifetime: timedelta) -> Self:
        """The keyring without earlier CAs that are expiring or have no valid certificate left."""
        previous = tuple(
            each
            for each in self.previous
            if now < min(each.at + certificate_lifetime, each.authority.expires - _EXPIRY_MARGIN)
        )
        return replace(self, previous=previous)


class _StoredCa(OpenModel):
    certificate: str
    key: str = Field(repr=False)
    replaced_at: AwareDatetime


class _StoredPrevious(OpenModel):
    authorities: tuple[_StoredCa, ...] = ()


def open_keyring(secret: Json) -> Keyring:
    """Read the keyring from its Secret. Raises `UserError` if the Secret is invalid."""
    data, annotations = read_data(SECRET, secret), secret["metadata"].get("annotations") or {}
    try:
        if any(annotations.get(name, ours) != ours for name, ours in FORMAT.items()):
            raise ValueError("it is from a newer hub")
        stored = _StoredPrevious.model_validate_json(data.get("previous.json", b"{}"))
        previous = tuple(
            Replaced(Authority.load(ca.certificate.encode(), ca.key.encode()), ca.replaced_at)
            for ca in stored.authorities
        )
        return Keyring(Authority.load(data["tls.crt"], data["tls.key"]), previous)
    except (KeyError, ValueError) as error:
        raise UserError(
            f"Secret {Key.of(secret)} must hold a CA's certificate and key as tls.crt and tls.key "
            f"({error}): restore it from a backup, or upgrade the hub"
        ) from None


async def save_keyring(kube: Kube, namespace: str, ring: Keyring, over: Json | None) -> None:
    """Replace the Secret `over`, or create one if it is None. Fails if the Secret has changed."""
    previous = tuple(
        _StoredCa(
            certificate=each.authority.certificate_pem.decode(),
            key=each.authority.key_pem.decode(),
            replaced_at=each.at,
        )
        for each in ring.previous
    )
    data = {
        "tls.crt": ring.current.certificate_pem,
        "tls.key": ring.current.key_pem,
        "previous.json": _StoredPrevious(authorities=previous).model_dump_json().encode(),
    }
    body = over or SECRET.body(Key(namespace, CA_SECRET), {"annotations": FORMAT})
    await (kube.replace if over else kube.create)(SECRET, body | {"data": encode(data)})
