"""The hub's CAs: the current one, and those that it replaced and that are trusted for a while.

While they overlap, agents get certificates from the newest, and the hub presents one from the
oldest: that is the only CA that an agent which has been away is sure to trust.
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

_LAST_MOMENTS = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Replaced:
    authority: Authority
    at: datetime


@dataclass(frozen=True, slots=True)
class Keyring:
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
        """A CA that was only renewed, under the same name and key, needs no overlap."""
        if (new.id, new.expires) == (self.current.id, self.current.expires):
            return self
        earlier = (Replaced(self.current, now), *self.previous)
        previous = tuple(each for each in earlier if each.authority.id != new.id)
        return replace(self, current=new, previous=previous)

    def pruned(self, now: datetime, certificate_lifetime: timedelta) -> Self:
        """Without the CAs that are expiring, or whose last certificate has expired."""
        previous = tuple(
            each
            for each in self.previous
            if now < min(each.at + certificate_lifetime, each.authority.expires - _LAST_MOMENTS)
        )
        return replace(self, previous=previous)


class _StoredCa(OpenModel):
    certificate: str
    key: str = Field(repr=False)
    replaced_at: AwareDatetime


class _StoredPrevious(OpenModel):
    authorities: tuple[_StoredCa, ...] = ()


def open_keyring(secret: Json) -> Keyring:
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
    """Fails if the Secret is no longer `over`."""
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
