"""The hub's entry point: it starts the caches, the controllers and the servers.

Only the leader starts them. A standby passes its connections on to the leader, and keeps the two
largest caches warm.
"""

import asyncio
import contextlib
import gc
import logging
import resource
import sys
from collections.abc import AsyncIterator
from functools import partial

import grpc

from helmspoke_core.api.kinds import NAMESPACE, Key
from helmspoke_core.faults import UserError
from helmspoke_core.installation.finalizers import remove_finalizers
from helmspoke_core.installation.liveness import HUB_LEASE
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.metrics import exposing
from helmspoke_core.service import background, serve
from helmspoke_core.settings import join_host_port, listen_address
from helmspoke_hub import metrics
from helmspoke_hub.alerts.controller import AlertController
from helmspoke_hub.clusters.controller import TargetClusterController
from helmspoke_hub.inspections.controller import inspection_controller
from helmspoke_hub.pki.authority import HubAuthority, load_authority
from helmspoke_hub.pki.digest_key import follow_digest_key, load_digest_key
from helmspoke_hub.plans.controller import plan_controller
from helmspoke_hub.providers.controller import Providers
from helmspoke_hub.providers.hosts import AllowedHosts
from helmspoke_hub.receivers.service import Receivers
from helmspoke_hub.releases.controller import HelmReleaseController
from helmspoke_hub.server import enrolment, sessions
from helmspoke_hub.server.grpc_health import add_health
from helmspoke_hub.server.standby import StandbyPorts
from helmspoke_hub.server.wakeups import draining_wakeups
from helmspoke_hub.sets.controller import HelmReleaseSetController
from helmspoke_hub.sets.fan_in.controller import FanInController
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.handover import leave_note, read_note
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.warm import WarmCaches
from helmspoke_hub.writes.writer import ResourceWriter
from helmspoke_proto.v1 import hub_pb2_grpc as services

log = logging.getLogger(__name__)

LEASE_SECONDS = 12

_NAMESPACE_CHECK_SECONDS = 2
_SWITCH_SECONDS = 0.0002
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
"""With Python's 700, most of a reconciliation's objects are searched while they are still in use.
That makes them old, and so causes full collections, which stop a large hub for seconds."""


class _Standby(StandbyPorts):
    """What a hub does while another one leads."""

    def __init__(self, settings: HubSettings) -> None:
        super().__init__(settings)
        self.caches = WarmCaches(settings.watch_namespaces)

    async def follow(self, leaders_addresses: str) -> None:
        if leaders_addresses:
            self.caches.fill()
        await super().follow(leaders_addresses)


async def run(settings: HubSettings) -> None:
    if min(settings.offline_after, settings.certificate_lifetime).total_seconds() < 1:
        raise UserError("--offline-after and --certificate-lifetime must be at least 1s")
    AllowedHosts(settings.notification_hosts)  # A bad entry stops a standby too.
    lease = Key(settings.namespace, HUB_LEASE)
    _prepare_for_a_large_fleet()
    async with contextlib.aclosing(_Standby(settings)) as standby:
        lead = partial(_lead, settings, standby)
        await serve(settings, lease, LEASE_SECONDS, lead, standby, standby.caches.running)


def _prepare_for_a_large_fleet() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # Each TLS handshake calls Python from one of gRPC's threads, which must wait this long for it.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Each agent needs a socket, and a container may start with a soft limit of 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS has no hard limit, and refuses to lift the soft.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


async def _lead(settings: HubSettings, standby: _Standby, kube: Kube, stop: asyncio.Event) -> None:
    """Work until `stop` is set, or until the hub's own namespace is being deleted.

    In that case the hub removes all its finalizers, because nobody could remove them later.
    """
    async with background() as start:
        start(_work(settings, kube, standby))
        while (
            not (deleted := await _is_being_deleted(kube, settings.namespace)) and not stop.is_set()
        ):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _NAMESPACE_CHECK_SECONDS)
    if deleted:
        count = await remove_finalizers(kube, settings.name, settings.watch_namespaces)
        log.warning("the hub's namespace is being deleted: let go of %d objects", count)
        await stop.wait()


async def _is_being_deleted(kube: Kube, namespace: str) -> bool:
    with contextlib.suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_NAMESPACE_CHECK_SECONDS):
            meta = await kube.get_meta(NAMESPACE, Key("", namespace))
            return bool(meta and meta.deleting)
    return False


async def _work(settings: HubSettings, kube: Kube, standby: _Standby | None = None) -> None:
    authority = await load_authority(kube, settings)
    state = HubState(kube, settings, await load_digest_key(kube, settings.namespace))
    lease = Key(settings.namespace, HUB_LEASE)
    if standby and (caches := await standby.caches.take()):
        state.inherit(caches, await read_note(kube, lease))
        del caches  # They would keep the first version of every release in memory.
    try:
        await _control(settings, state, authority, standby)
    finally:
        await leave_note(kube, lease, state.newest_versions())


async def _control(
    settings: HubSettings, state: HubState, authority: HubAuthority, standby: StandbyPorts | None
) -> None:
    writer = ResourceWriter(state)
    receivers = Receivers(state, writer)
    providers = Providers(state, writer)
    alerts = AlertController(state, writer, providers.send)
    providers.on_change(alerts.provider_changed)
    releases = HelmReleaseController(state, writer)
    controllers = (
        HelmReleaseSetController(state, writer),
        FanInController(state, writer),
        TargetClusterController(state, writer),
        providers,
    )
    async with background() as start:
        start(state.run())
        start(follow_digest_key(state))
        await state.synced()
        start(state.agents.watch_silence())
        start(writer.send_events())
        start(releases.run())
        for controller in controllers:
            start(controller.queue.run())
        start(alerts.run())
        if standby:
            await standby.aclose()
        # Questions stop before the sessions do. Otherwise their answer would be "not connected".
        async with _listening(settings, state, authority), background() as start_answering:
            start_answering(inspection_controller(state).run())
            start_answering(plan_controller(state).run())
            start(receivers.run())
            start(authority.follow(rotated=state.agents.close_all))
            log.info("serving sessions on %s", settings.listen)
            queues = [each.queue for each in (releases, *controllers)]
            queues += [alerts.queue, receivers.queue]
            with (
                exposing(partial(metrics.read, state.view, authority, queues)),
                exposing(alerts.metrics),
            ):
                await asyncio.Future()


@contextlib.asynccontextmanager
async def _listening(
    settings: HubSettings, state: HubState, authority: HubAuthority
) -> AsyncIterator[None]:
    """Serve sessions and enrolment. They need two ports, as sessions require a certificate."""
    exclusive = ("grpc.so_reuseport", 0)
    with draining_wakeups():
        mutual = grpc.aio.server(options=[exclusive, *sessions.SERVER_OPTIONS])
    services.add_HubServiceServicer_to_server(sessions.HubService(state, authority), mutual)
    public = grpc.aio.server(options=[exclusive, *enrolment.SERVER_OPTIONS])
    enrolling = enrolment.EnrolmentService(state, authority)
    services.add_EnrolmentServiceServicer_to_server(enrolling, public)
    add_health(mutual, "HubService")
    add_health(public, "EnrolmentService")
    note = partial(asyncio.get_running_loop().call_soon_threadsafe, state.agents.rush.note_call)
    async with contextlib.AsyncExitStack() as stack:
        for server, address in ((mutual, settings.listen), (public, settings.enroll_listen)):
            credentials = authority.server_credentials(mutual=server is mutual, on_handshake=note)
            host, port = listen_address(address, "--listen or --enroll-listen")
            try:  # For a wildcard, gRPC serves each family that the host has.
                server.add_secure_port(join_host_port(host or "::", port), credentials)
            except RuntimeError:
                raise UserError(
                    f"cannot listen on {address}: choose a free HOST:PORT with --listen and "
                    "--enroll-listen"
                ) from None
            await server.start()
            stack.push_async_callback(server.stop, None)
        yield
