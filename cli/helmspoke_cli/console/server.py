"""Runs the console: connects to the hub's cluster, follows its objects, and listens."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.http import HttpProcessingError

from helmspoke_cli.console import listening
from helmspoke_cli.console.app import make_app
from helmspoke_cli.console.fleet.feed import WATCH_SECONDS, Feed
from helmspoke_cli.console.fleet.rights import Reviewer
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.settings import ConsoleSettings
from helmspoke_cli.console.sign_in.local import LocalSignIn
from helmspoke_cli.console.user import SignIn
from helmspoke_cli.operate.hub_client import user_name
from helmspoke_cli.options import check_name
from helmspoke_core import logs
from helmspoke_core.api.kinds import HELM_RELEASE, api_path
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError, connect
from helmspoke_core.service import background

_SHUTDOWN_SECONDS = 2
_LONGEST_HEADER = 64 * 1024
"""A browser also sends the cookies of every other program on localhost."""


async def run(settings: ConsoleSettings) -> None:
    """Serve until the process is told to stop."""
    for_a_team = bool(settings.team.oidc_issuer)
    logs.configure(*(("info", "json") if for_a_team else ("warning", "text")))
    # A full collection of a large fleet takes 300 ms. With this threshold, a page's objects are
    # freed before they count towards one.
    gc.set_threshold(10_000)
    async with serving(settings) as address:
        stop = asyncio.Event()
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, stop.set)
        print(address, flush=True)
        if not for_a_team:
            print(
                "Whoever has this address acts as you. Ctrl-C stops the console.", file=sys.stderr
            )
            if not settings.no_open:
                open_browser(address)
        await stop.wait()


@contextlib.asynccontextmanager
async def serving(settings: ConsoleSettings) -> AsyncIterator[str]:
    """Serve during the block. It gives the address to open."""
    namespaces = () if settings.all_namespaces else tuple(map(check_name, settings.namespaces))
    with listening.listen(settings) as listener:
        async with connect(
            settings.kubeconfig, settings.context, watch_seconds=WATCH_SECONDS
        ) as kube:
            sign_in, address = await _sign_in(kube, settings, listener)
            await _require_a_hub(kube)
            store = Store()
            feed, reviewer = Feed(kube, store, namespaces), Reviewer(store)
            app = make_app(store, sign_in, reviewer.rights_of, hub=kube.context or "")
            async with (
                contextlib.aclosing(reviewer),
                answering(app, listener),
                background() as start,
            ):
                start(feed.run())
                yield address


@contextlib.asynccontextmanager
async def answering(app: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    """Answer requests during the block. There is no access log: an address may have a secret."""
    log = logging.getLogger(__name__)
    log.addFilter(_is_our_fault)
    runner = web.AppRunner(
        app,
        logger=log,
        access_log=None,
        handler_cancellation=True,
        max_field_size=_LONGEST_HEADER,
        shutdown_timeout=_SHUTDOWN_SECONDS,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


def open_browser(address: str) -> None:
    """Open the user's browser, if there is a desktop. A text browser would take the terminal."""
    has_desktop = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if has_desktop or sys.platform != "linux":
        # With some browsers, it returns only when they exit.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


async def _sign_in(
    kube: Kube, settings: ConsoleSettings, listener: socket.socket
) -> tuple[SignIn, str]:
    """The way to sign in, and the address at which that begins."""
    url = listening.public_url(settings.team, listener)
    if settings.team.oidc_issuer:
        # Only a team needs its libraries.
        from helmspoke_cli.console.sign_in.team import TeamSignIn

        return TeamSignIn(kube, settings.team, url), f"{url}/"
    local = LocalSignIn(kube, await user_name(kube) or "you")
    return local, f"{url}/?token={local.token}"


async def _require_a_hub(kube: Kube) -> None:
    try:
        await kube.request("GET", api_path(HELM_RELEASE.api_version))
    except KubeError as error:
        if error.status == 404:
            raise UserError(
                f"the cluster at {kube.address} has no {HELM_RELEASE.plural}.{HELM_RELEASE.group}, "
                "so it is not a hub: choose the hub with --context or --kubeconfig"
            ) from None
        if error.status != 403:  # A user who may not ask that may still read releases.
            raise


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request is not, and its error may quote the token. Nor is a closed tab."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)
