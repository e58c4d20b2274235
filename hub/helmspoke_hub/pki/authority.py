"""The hub's certificate authorities: it loads them, follows their Secrets and serves TLS."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import grpc

from helmspoke_core import pki
from helmspoke_core.api.kinds import CONFIG_MAP, SECRET, Key, Meta
from helmspoke_core.faults import UserError
from helmspoke_core.installation.enrolment import HUB_INFO
from helmspoke_core.installation.keyring import (
    CA_SECRET,
    FORMAT,
    Keyring,
    open_keyring,
    save_keyring,
)
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.data import read_data
from helmspoke_core.kube.watch import follow_changes
from helmspoke_core.service import background
from helmspoke_core.settings import host_and_port
from helmspoke_hub.settings import HubSettings

log = logging.getLogger(__name__)


_SERVING_LIFETIME = timedelta(days=30)
_RECHECK_SECONDS = 60
_RETRY_SECONDS = 2


class _Serving(NamedTuple):
    key: bytes
    certificate: bytes
    bundle: bytes


class HubAuthority:
    """Signs agents' certificates and the hub's own, with the CAs that are currently trusted."""

    def __init__(self, kube: Kube, settings: HubSettings, ring: Keyring) -> None:
        self._kube = kube
        self._settings = settings
        self._ring = ring
        self._hosts = {
            host_and_port(settings.address, "--address")[0],
            host_and_port(settings.enroll_address, "--enroll-address")[0],
            *settings.extra_hosts,
        }
        self._serving = self._new_serving()

    @property
    def bundle(self) -> bytes:
        """The CAs that are trusted, the current one first."""
        return self._serving.bundle

    def sign_agent(self, key: pki.PublicKey, identity: pki.Identity) -> bytes:
        return self._ring.current.sign_agent(key, identity, self._settings.certificate_lifetime)

    def issuer_of(self, certificate: bytes) -> str | None:
        """The ID of the trusted CA that signed the certificate, or None.

        TLS checks this only at the handshake, and a CA may be retired while a connection is open.
        """
        return next((ca.id for ca in self._ring.authorities if ca.has_signed(certificate)), None)

    def trusts(self, ca_id: str) -> bool:
        return any(ca.id == ca_id for ca in self._ring.authorities)

    def server_credentials(
        self, *, mutual: bool, on_handshake: Callable[[], object] = lambda: None
    ) -> grpc.ServerCredentials:
        """TLS credentials that gRPC refreshes before each handshake, so no restart is needed.

        `on_handshake` is called at that moment, in one of gRPC's threads.
        """
        served = self._serving

        def configuration() -> grpc.ServerCertificateConfiguration:
            pair = (served.key, served.certificate)
            return grpc.ssl_server_certificate_configuration([pair], served.bundle)

        def refresh() -> grpc.ServerCertificateConfiguration | None:
            nonlocal served
            on_handshake()
            if served is self._serving:
                return None
            served = self._serving
            return configuration()

        return grpc.dynamic_ssl_server_credentials(configuration(), refresh, mutual)  # type: ignore[arg-type]

    async def follow(self, rotated: Callable[[], None]) -> None:
        """Reload the CAs when their Secrets change, and renew the serving certificate in time.

        Calls `rotated` when the trusted CAs have changed. A Secret that can't be used is ignored.
        """
        due, settings = asyncio.Event(), self._settings

        def changed(meta: Meta, deleted: bool) -> None:
            if meta.key.name in (CA_SECRET, settings.ca_secret):
                due.set()

        async with background() as start:
            namespace = settings.namespace
            start(follow_changes(self._kube, SECRET, namespace, changed=changed, missed=due.set))
            while True:
                due.clear()
                pause = _RECHECK_SECONDS
                try:
                    await self._refresh(rotated)
                except UserError as error:
                    log.warning("keeping the CA that is in use: %s", error)
                    pause = _RETRY_SECONDS if isinstance(error, KubeError) else pause
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await due.wait()

    async def _refresh(self, rotated: Callable[[], None]) -> None:
        if pki.seconds_to_renewal(self._serving.certificate) <= 0:
            self._serving = self._new_serving()
        ring = await _current_keyring(self._kube, self._settings, self._ring)
        before, self._ring = self.bundle, ring
        if ring.bundle != before:
            log.info("trusting CA %s", ", ".join(ca.id for ca in ring.authorities))
            self._serving = self._new_serving()
            rotated()
        await self._publish_info()

    def _new_serving(self) -> _Serving:
        oldest = self._ring.authorities[-1]
        return _Serving(*oldest.sign_server(self._hosts, _SERVING_LIFETIME), self._ring.bundle)

    async def _publish_info(self) -> None:
        """Publish what a token contains, so that issuing one needs no access to the CA's key."""
        settings, key = self._settings, Key(self._settings.namespace, HUB_INFO)
        data = {
            "name": settings.name,
            "address": settings.address,
            "enrollAddress": settings.enroll_address,
            "caBundle": self.bundle.decode(),
            "caSecret": settings.ca_secret,
        }
        found = await self._kube.get(CONFIG_MAP, key)
        if found is None or found.get("data") != data:
            write = self._kube.replace if found else self._kube.create
            await write(CONFIG_MAP, CONFIG_MAP.body(key, {"annotations": FORMAT}, data=data))


async def load_authority(kube: Kube, settings: HubSettings) -> HubAuthority:
    if settings.ca_secret == CA_SECRET:
        raise UserError(f"the hub writes Secret {CA_SECRET} itself: give --ca-secret another name")
    return HubAuthority(kube, settings, await _current_keyring(kube, settings, None))


async def _current_keyring(kube: Kube, settings: HubSettings, in_use: Keyring | None) -> Keyring:
    """Read, update and save the keyring. If its Secret was deleted, `in_use` is saved again."""
    secret = await kube.get(SECRET, Key(settings.namespace, CA_SECRET))
    stored = open_keyring(secret) if secret else None
    ring, now = stored or in_use, datetime.now(UTC)
    if settings.ca_secret:
        try:
            supplied = await _read_supplied(kube, Key(settings.namespace, settings.ca_secret))
            ring = ring.rotated(supplied, now) if ring else Keyring(supplied)
        except UserError as error:
            if ring is None or isinstance(error, KubeError):
                raise
            log.warning("keeping the CA that is in use: %s", error)
    ring = ring or Keyring(pki.Authority.create(settings.name))
    ring = ring.pruned(now, settings.certificate_lifetime)
    if stored is None or ring.bundle != stored.bundle:
        await save_keyring(kube, settings.namespace, ring, secret)
    return ring


async def _read_supplied(kube: Kube, key: Key) -> pki.Authority:
    if (secret := await kube.get(SECRET, key)) is None:
        raise UserError(f"Secret {key} does not exist: create it, or leave out --ca-secret")
    data = read_data(SECRET, secret)
    try:
        supplied = pki.Authority.load(data["tls.crt"], data["tls.key"])
        if supplied.expires < datetime.now(UTC):
            raise ValueError("it has expired")
    except (KeyError, ValueError) as error:
        raise UserError(
            f"Secret {key} must hold a CA's certificate and key as tls.crt and tls.key "
            f"({error}): with cert-manager, set isCA: true on its Certificate"
        ) from None
    return supplied.as_root()
