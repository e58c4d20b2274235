"""What the hub and the agent do as processes: handle signals, answer probes and take the Lease."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Coroutine

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from helmspoke_core import logs, metrics
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, connect
from helmspoke_core.kube.lease import Lease, Standby
from helmspoke_core.settings import ServiceSettings, listen_address

Work = Callable[[Kube, asyncio.Event], Coroutine[object, object, None]]

_NOTHING = contextlib.nullcontext()


async def serve(
    settings: ServiceSettings,
    lease: Key,
    lease_seconds: int,
    work: Work,
    standby: Standby | None = None,
    beside: Callable[[Kube], contextlib.AbstractAsyncContextManager[object]] | None = None,
) -> None:
    """Run `work(kube, stop)` whenever this process holds the Lease. SIGTERM sets `stop`.

    `beside` runs all the time, with a client that can only read.
    """
    logs.configure(settings.log_level, settings.log_format)
    stop = asyncio.Event()
    for sig in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(sig, stop.set)
    identity = settings.identity or f"{socket.gethostname()}-{os.getpid()}"
    watch_seconds = max(round(settings.watch_timeout.total_seconds()), 1)
    async with (
        connect(settings.kubeconfig, watch_seconds=watch_seconds) as kube,
        _probes(settings.metrics_listen, kube, stop),
    ):
        holder = Lease(kube, lease, identity, lease_seconds, standby)
        try:
            with metrics.exposing(lambda: metrics.of_service(lease.name, kube, holder.leading)):
                async with beside(kube.fenced(lambda: False)) if beside else _NOTHING:
                    await holder.lead(lambda fenced: work(fenced, stop), stop)
        except ExceptionGroup as group:
            raise _first_user_error(group) or group from None


@contextlib.asynccontextmanager
async def background() -> AsyncIterator[Callable[[Coroutine[object, object, object]], None]]:
    """Give a function that starts endless tasks. They are cancelled at the end of the block."""
    started: list[asyncio.Task[object]] = []
    async with asyncio.TaskGroup() as tasks:
        yield lambda loop: started.append(tasks.create_task(loop))
        for task in started:
            task.cancel()


def _first_user_error(error: BaseException) -> UserError | None:
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(_first_user_error, error.exceptions)), None)
    return error if isinstance(error, UserError) else None


@contextlib.asynccontextmanager
async def _probes(listen: str, kube: Kube, stop: asyncio.Event) -> AsyncIterator[None]:
    """Serve /metrics, /healthz and /readyz.

    A standby is ready too, because otherwise a rolling update would wait for it for ever. A process
    whose requests the API server has never accepted is not ready, so that it doesn't replace a
    working Pod.
    """
    if not listen:
        yield
        return

    async def answer(request: web.BaseRequest) -> web.Response:
        match request.path:
            case "/metrics":
                headers = {"Content-Type": CONTENT_TYPE_LATEST}
                return web.Response(body=generate_latest(), headers=headers)
            case "/readyz" if stop.is_set():
                return web.Response(status=503, text="stopping\n")
            case "/readyz" if not any(200 <= status < 300 for _, status in kube.answers):
                return web.Response(status=503, text="the API server has accepted no request\n")
            case "/healthz" | "/readyz":
                return web.Response(text="ok\n")
        return web.Response(status=404)

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *listen_address(listen, "--metrics-listen")).start()
        except OSError as error:
            raise UserError(f"cannot listen on {listen}: {error}. Set --metrics-listen.") from None
        yield
    finally:
        await runner.cleanup()
