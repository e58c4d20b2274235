"""Consoles for tests: one on a sandbox, and one on objects that a test writes down."""

import asyncio
import contextlib
import threading

import requests
from aiohttp.test_utils import TestServer
from yarl import URL

from helmspoke_cli.console.app import make_app
from helmspoke_cli.console.fleet.rights import EVERYTHING
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.server import serving
from helmspoke_cli.console.settings import ConsoleSettings
from helmspoke_cli.console.sign_in.local import LocalSignIn
from helmspoke_core.api.kinds import CUSTOM_KINDS
from helmspoke_core.kube.client import Kube, KubeError


@contextlib.contextmanager
def in_background(manager):
    """Enter an async context manager on a thread of its own. It gives the value and the loop."""
    loop, entered, leave = asyncio.new_event_loop(), threading.Event(), asyncio.Event()
    values = []

    async def hold():
        try:
            async with manager as value:
                values.append(value)
                entered.set()
                await leave.wait()
        finally:
            entered.set()

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    held = asyncio.run_coroutine_threadsafe(hold(), loop)
    try:
        entered.wait()
        yield (values or held.result())[0], loop
    finally:
        loop.call_soon_threadsafe(leave.set)
        try:
            held.result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


class Console:
    """A running console, and an HTTP client that is signed in to it."""

    def __init__(self, address):
        self.origin, self.token = URL(address).origin(), URL(address).query["token"]
        self.http = requests.Session()
        self.http.trust_env = False

    def url(self, path="/"):
        """The address of a page, with the token."""
        return str(self.origin.join(URL(path)).update_query(token=self.token))

    def get(self, path, status=200):
        """The HTML of a page."""
        response = self.http.get(self.url(path))
        assert response.status_code == status, response.text
        return response.text

    def post(self, path, status=200, **fields):
        """Send a form as a page would, and follow any redirect."""
        csrf = (
            self.http.get(self.url("/none")).text.split('"csrf-token" content="')[1].split('"')[0]
        )
        response = self.http.post(
            self.origin.join(URL(path)),
            {"csrf": csrf, **fields},
            headers={"Origin": str(self.origin)},
        )
        assert response.status_code == status, response.text
        return response.text


@contextlib.contextmanager
def console_on(kubeconfig, **settings):
    """What `helmspoke ui` serves, in this process."""
    chosen = ConsoleSettings(kubeconfig=kubeconfig, listen="127.0.0.1:0", no_open=True, **settings)
    with in_background(serving(chosen)) as (address, _):
        yield Console(address)


class Exhibit(Console):
    """A console with no cluster, for the rules of a screen. It can't act."""

    def __init__(self, address, store, loop, rights):
        super().__init__(address)
        self.store, self._loop, self._rights = store, loop, rights

    def call(self, function, *arguments):
        """Call a function on the console's thread."""

        async def call():
            return function(*arguments)

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def put(self, *objects):
        """Add or replace objects. Each is a `HubObject` or its JSON."""
        bodies = [getattr(each, "body", each) for each in objects]
        self.call(lambda: [self.store.put(CUSTOM_KINDS[body["kind"]], body) for body in bodies])
        return self

    def limit_to(self, rights):
        self._rights[0] = rights


class _NoCluster(Kube):
    """The client of an exhibit. None of its requests gets an answer."""

    def _open(self, *_):
        raise KubeError(0, "an exhibit has no cluster")


@contextlib.contextmanager
def exhibit(**hub):
    kube = _NoCluster(None, asyncio.Semaphore(), "default", **hub)
    store, rights, sign_in = Store(), [EVERYTHING], LocalSignIn(kube, "operator")

    async def rights_of(*_):
        return rights[0]

    server = TestServer(make_app(store, sign_in, rights_of, hub="hub"), host="127.0.0.1")
    with in_background(server) as (_, loop):
        yield Exhibit(server.make_url("/").with_query(token=sign_in.token), store, loop, rights)
