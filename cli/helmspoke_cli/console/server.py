"""Runs the console: connects to the hub's cluster, follows its objects, and listens."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from helmspoke_cli.console.app import make_app
from helmspoke_cli.console.fleet.feed import Feed
from helmspoke_cli.console.fleet.rights import Reviewer
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.settings import ConsoleSettings
from helmspoke_cli.console.sign_in.local import LocalSignIn
from helmspoke_cli.operate.hub_client import user_name
from helmspoke_core.kube.client import connect
from helmspoke_core.service import background
from helmspoke_core.settings import host_and_port


async def run(settings: ConsoleSettings) -> None:
    """Serve until the process is told to stop."""
    async with serving(settings) as address:
        print(address, flush=True)
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def serving(settings: ConsoleSettings) -> AsyncIterator[str]:
    """Serve during the block. It gives the address to open."""
    async with connect(settings.kubeconfig, settings.context) as kube, background() as start:
        store = Store()
        start(Feed(kube, store, settings.namespaces).run())
        sign_in = LocalSignIn(kube, await user_name(kube) or "you")
        app = make_app(store, sign_in, Reviewer(store).rights_of, hub=kube.context or "")
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        try:
            host, port = host_and_port(settings.listen or "127.0.0.1:0", "--listen")
            await web.TCPSite(runner, host, port).start()
            yield f"http://{host}:{runner.addresses[0][1]}/?token={sign_in.token}"
        finally:
            await runner.cleanup()
