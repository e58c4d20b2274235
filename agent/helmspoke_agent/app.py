"""The agent's entry point: it builds the agent's parts and runs them until it is stopped."""

import asyncio
import asyncio.sslproto
import contextlib
import shutil
import tempfile
from functools import partial
from pathlib import Path

from helmspoke_agent import metrics
from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.connection.identity import AgentIdentity
from helmspoke_agent.connection.session import HubConnection, keep_trying
from helmspoke_agent.controller.controller import ReleaseController
from helmspoke_agent.controller.own_secrets import OwnSecretRestorer
from helmspoke_agent.decryption import scratch
from helmspoke_agent.helm.cgroup import Cgroup
from helmspoke_agent.helm.program import Helm
from helmspoke_agent.settings import AgentSettings
from helmspoke_agent.sources.store import Sources
from helmspoke_core import logs
from helmspoke_core.api.kinds import NAMESPACE, Key
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube
from helmspoke_core.metrics import exposing
from helmspoke_core.service import background, serve
from helmspoke_helm.storage.drivers import Drivers, chosen_driver

LEASE_SECONDS = 60
"""The duration of the agent's Lease. It is long, because losing the Lease stops Helm.

An agent that shuts down cleanly releases the Lease at once.
"""
_TLS_BUFFER_BYTES = 32 * 1024
"""What each connection reads at once. asyncio's default is 256 KiB, and each watch has one."""


async def run(settings: AgentSettings) -> None:
    """Run the agent until it is told to stop. It works only while it has the Lease."""
    driver = chosen_driver(settings.helm_storage_driver)
    if settings.concurrency < 1 or settings.max_waiting < 1:
        raise UserError("--concurrency and --max-waiting must be at least 1")
    settings.helm_limits.check()
    asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    cgroup = Cgroup.at(settings.memory_cgroup) if settings.memory_cgroup else Cgroup.of_process()
    with contextlib.ExitStack() as stack:
        folder = settings.cache_dir or stack.enter_context(tempfile.TemporaryDirectory())
        cache = Path(folder).resolve()
        shutil.rmtree(cache / "helm", ignore_errors=True)
        try:
            helm = Helm(
                cache / "helm",
                settings.kubeconfig,
                driver,
                busy=settings.concurrency,
                waiting=settings.max_waiting,
                limits=settings.helm_limits,
                cgroup=cgroup,
            )
        except OSError as error:
            raise UserError(
                f"cannot write to {cache}: {error.strerror}. Set --cache-dir."
            ) from None
        drivers = Drivers(driver, helm.create_sql_tables, settings.helm_limits.max_record_size)
        limits = (settings.source_limits, settings.values_limits)
        memory = stack.enter_context(scratch.private_folder(scratch.default_parent()))
        with contextlib.suppress(OSError):  # With no room there, Helm is only slower.
            helm.keep_discovery_in(memory)
        async with Sources(cache / "sources", *limits) as sources:
            version = await helm.version()
            work = partial(_run_as_leader, settings, helm, version, drivers, sources, memory)
            await serve(settings, Key(settings.namespace, "helmspoke-agent"), LEASE_SECONDS, work)


async def _run_as_leader(
    settings: AgentSettings,
    helm: Helm,
    helm_version: str,
    drivers: Drivers,
    sources: Sources,
    memory: Path,
    kube: Kube,
    stop: asyncio.Event,
) -> None:
    system = await kube.request("GET", NAMESPACE.path(name="kube-system"))
    identity = AgentIdentity(kube, settings, system["metadata"]["uid"])
    await identity.load()
    await _enrol(identity, stop)
    if identity.enrolled is None or stop.is_set():
        return
    installation = identity.enrolled.installation
    cluster = Cluster(kube, Discovery(kube), helm, drivers, settings, installation, memory=memory)
    controller = ReleaseController(cluster, sources, kube)
    restorer = OwnSecretRestorer(
        kube,
        settings.namespace,
        lambda: {identity.secret_key: identity.save_again, **controller.secret_writers()},
    )
    with (
        logs.tagged(cluster=identity.enrolled.cluster),
        exposing(partial(metrics.read, identity, controller)),
    ):
        await controller.load()
        async with contextlib.aclosing(cluster.cel), background() as start:
            start(controller.services.kind_watches.run())
            start(drivers.follow(controller.services.watches.history_changed))
            start(controller.services.poller.queue.run())
            start(controller.services.health.queue.run())
            start(controller.queue.run())
            start(restorer.run())
            start(restorer.queue.run())
            start(HubConnection(identity, controller, helm_version).run())
            await stop.wait()
            await controller.drain(settings.grace_period.total_seconds())


async def _enrol(identity: AgentIdentity, stop: asyncio.Event) -> None:
    """Wait until the agent has an identity that was issued to this cluster.

    A cluster that is restored from another cluster's backup has that cluster's identity and
    assignments. The agent must not act on those assignments.
    """

    async def attempt() -> bool:
        if not (stop.is_set() or identity.is_ours):
            await identity.enrol_if_invited()
            if not identity.is_ours:
                raise UserError(
                    "the saved identity was issued to another cluster: enrol this one with a "
                    "token from `helmspoke cluster token NAME`"
                )
        return True

    await keep_trying(attempt, "not enrolled")
