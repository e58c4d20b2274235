"""Puts the agent together."""

import asyncio
import contextlib
import shutil
import tempfile
from functools import partial
from pathlib import Path

from helmspoke_agent import metrics
from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.connection.identity import Identity
from helmspoke_agent.connection.session import Link, keep_trying
from helmspoke_agent.controller.controller import Releases
from helmspoke_agent.controller.own_secrets import Keeper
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
"""Long, as losing the Lease stops Helm. An agent that ends cleanly hands it on at once."""


async def run(settings: AgentSettings) -> None:
    driver = chosen_driver(settings.helm_storage_driver)
    if settings.concurrency < 1 or settings.max_waiting < 1:
        raise UserError("--concurrency and --max-waiting must be at least 1")
    settings.helm_limits.check()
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
            )
        except OSError as error:
            raise UserError(
                f"cannot write to {cache}: {error.strerror}. Set --cache-dir."
            ) from None
        drivers = Drivers(driver, helm.create_sql_tables, settings.helm_limits.max_record_size)
        limits = (settings.source_limits, settings.values_limits)
        async with Sources(cache / "sources", *limits) as sources:
            work = partial(_work, settings, helm, await helm.version(), drivers, sources)
            await serve(settings, Key(settings.namespace, "helmspoke-agent"), LEASE_SECONDS, work)


async def _work(
    settings: AgentSettings,
    helm: Helm,
    helm_version: str,
    drivers: Drivers,
    sources: Sources,
    kube: Kube,
    stop: asyncio.Event,
) -> None:
    system = await kube.request("GET", NAMESPACE.path(name="kube-system"))
    identity = Identity(kube, settings, system["metadata"]["uid"])
    await identity.load()
    await _enrol(identity, stop)
    if identity.enrolled is None or stop.is_set():
        return
    cluster = Cluster(
        kube, Discovery(kube), helm, drivers, settings, identity.enrolled.installation
    )
    releases = Releases(cluster, sources, kube)
    keeper = Keeper(
        kube,
        settings.namespace,
        lambda: {identity.secret_key: identity.save_again, **releases.writers()},
    )
    with (
        logs.tagged(cluster=identity.enrolled.cluster),
        exposing(partial(metrics.read, identity, releases)),
    ):
        await releases.load()
        async with background() as start:
            start(releases.means.triggers.run())
            start(drivers.follow(releases.means.triggers.history_changed))
            start(releases.means.poller.queue.run())
            start(releases.queue.run())
            start(keeper.run())
            start(keeper.queue.run())
            start(Link(identity, releases, helm_version).run())
            await stop.wait()
            await releases.drain(settings.grace_period.total_seconds())


async def _enrol(identity: Identity, stop: asyncio.Event) -> None:
    """Assignments that came here with a copy of another cluster are not acted on."""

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
