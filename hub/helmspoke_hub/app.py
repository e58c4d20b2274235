"""Puts the hub together. A standby holds no cache and no port: it only waits for the Lease."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

import grpc

from helmspoke_core.api.kinds import NAMESPACE, Key
from helmspoke_core.faults import UserError
from helmspoke_core.installation.finalizers import remove_finalizers
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.metrics import exposing
from helmspoke_core.service import background, serve
from helmspoke_hub import metrics
from helmspoke_hub.clusters.controller import Clusters
from helmspoke_hub.gate.poll_barrier import Looks
from helmspoke_hub.pki.authority import HubAuthority, load_authority
from helmspoke_hub.pki.digest_key import follow_digest_key, load_digest_key
from helmspoke_hub.releases.controller import Releases
from helmspoke_hub.server import enrolment, sessions
from helmspoke_hub.server.grpc_health import add_health
from helmspoke_hub.sets.controller import Sets
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.cache import World
from helmspoke_hub.writes.writer import Writer
from helmspoke_proto.v1 import hub_pb2_grpc as services

log = logging.getLogger(__name__)

LEASE_SECONDS = 12

_NAMESPACE_CHECK_SECONDS = 2


async def run(settings: HubSettings) -> None:
    if min(settings.offline_after, settings.certificate_lifetime).total_seconds() < 1:
        raise UserError("--offline-after and --certificate-lifetime must be at least 1s")
    lease = Key(settings.namespace, "helmspoke-hub")
    await serve(settings, lease, LEASE_SECONDS, partial(_lead, settings))


async def _lead(settings: HubSettings, kube: Kube, stop: asyncio.Event) -> None:
    """A hub that goes with its namespace first lets go of every release, as nobody else will."""
    async with background() as start:
        start(_work(settings, kube))
        while not (going := await _is_going(kube, settings.namespace)) and not stop.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _NAMESPACE_CHECK_SECONDS)
    if going:
        count = await remove_finalizers(kube, settings.name, settings.watch_namespaces)
        log.warning("the hub's namespace is being deleted: let go of %d objects", count)
        await stop.wait()


async def _is_going(kube: Kube, namespace: str) -> bool:
    with contextlib.suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_NAMESPACE_CHECK_SECONDS):
            meta = await kube.get_meta(NAMESPACE, Key("", namespace))
            return bool(meta and meta.deleting)
    return False


async def _work(settings: HubSettings, kube: Kube) -> None:
    authority = await load_authority(kube, settings)
    world = World(kube, settings, await load_digest_key(kube, settings.namespace))
    writer = Writer(world)
    looks = Looks(world)
    controllers = (
        Releases(world, writer, looks),
        Sets(world, writer, looks),
        Clusters(world, writer),
    )
    async with background() as start:
        start(world.run())
        start(follow_digest_key(world))
        await world.synced()
        start(world.links.watch_silence())
        start(writer.send_events())
        for controller in controllers:
            start(controller.queue.run())
        async with _listening(settings, world, authority):
            start(authority.follow(rotated=world.links.close_all))
            log.info("serving sessions on %s", settings.listen)
            queues = [controller.queue for controller in controllers]
            with exposing(partial(metrics.read, world, authority, queues)):
                await asyncio.Future()


@contextlib.asynccontextmanager
async def _listening(
    settings: HubSettings, world: World, authority: HubAuthority
) -> AsyncIterator[None]:
    """Enrolment has its own port, as the other refuses anyone who has no certificate."""
    exclusive = ("grpc.so_reuseport", 0)
    mutual = grpc.aio.server(options=[exclusive, *sessions.SERVER_OPTIONS])
    services.add_HubServiceServicer_to_server(sessions.HubService(world, authority), mutual)
    public = grpc.aio.server(options=[exclusive, *enrolment.SERVER_OPTIONS])
    enrolling = enrolment.EnrolmentService(world, authority)
    services.add_EnrolmentServiceServicer_to_server(enrolling, public)
    add_health(mutual, "HubService")
    add_health(public, "EnrolmentService")
    async with contextlib.AsyncExitStack() as stack:
        for server, address in ((mutual, settings.listen), (public, settings.enroll_listen)):
            credentials = authority.server_credentials(mutual=server is mutual)
            try:
                server.add_secure_port(address, credentials)
            except RuntimeError:
                raise UserError(
                    f"cannot listen on {address}: choose a free HOST:PORT with --listen and "
                    "--enroll-listen"
                ) from None
            await server.start()
            stack.push_async_callback(server.stop, None)
        yield
