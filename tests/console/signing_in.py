"""A test provider, a team's console with no cluster, and a client that signs in to it."""

import base64
import contextlib
import hashlib
import json
import re
import socket
import subprocess
import sys
import threading
import warnings
from unittest import mock

import flask
import jinja2
import requests
from werkzeug.serving import WSGIRequestHandler, make_server
from yarl import URL

from helmspoke_cli.console.app import make_app
from helmspoke_cli.console.fleet.rights import EVERYTHING
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.server import answering
from helmspoke_cli.console.settings import TeamSettings
from helmspoke_cli.console.sign_in.team import TeamSignIn
from helmspoke_core.kube.client import connect
from tests.console.serving import in_background


async def everything(*_):
    """Any user's rights, for a console with no cluster."""
    return EVERYTHING


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Provider:
    """oidc-provider-mock. By itself it ignores PKCE and refuses public clients, so we add both."""

    def __init__(self, app, host, tls):
        self.app = app
        self.down, self.discovery, self.redeemed, self._challenges = False, {}, [], {}
        # Its own frame loads a stylesheet from the internet.
        frame = jinja2.DictLoader({"_base.html": "<main>{% block content %}{% endblock %}</main>"})
        self.app.jinja_env.loader = jinja2.ChoiceLoader([frame, self.app.jinja_env.loader])
        self.app.before_request(self._before)
        self.app.after_request(self._after)
        self.server = make_server(host, 0, self.app, True, request_handler=_Quiet, ssl_context=tls)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server.port}"

    def knows(self, subject, **claims):
        self.app.test_client().put(f"/users/{subject}", json=claims)
        return subject

    def rotate_key(self):
        self.app.test_client().get("/jwks")
        self._storage.jwk = type(self._storage)().jwk

    def _before(self):
        request, self._storage = flask.request, flask.g.oidc_provider_mock_storage
        if self.down:
            return "", 503
        if request.path == "/oauth2/token":
            self.redeemed.append((request.form, request.authorization))
            digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
            challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            if self._challenges.get(request.form["code"]) != ("S256", challenge):
                return {"error": "invalid_grant"}, 400
        return None

    def _after(self, response):
        asked = flask.request.args
        if code := URL(response.location or "").query.get("code"):
            self._challenges[code] = asked["code_challenge_method"], asked["code_challenge"]
        if flask.request.path.startswith("/.well-known/") and response.is_json:
            response.data = json.dumps(response.json | self.discovery)
        return response


@contextlib.contextmanager
def running_provider(host="127.0.0.1", tls=None):
    with warnings.catch_warnings(record=True):  # It uses deprecated parts of authlib.
        from oidc_provider_mock._app import AuthorizationCodeGrant, app  # Few tests need it.

    provider = Provider(app(require_nonce=True), host, tls)
    methods = ["client_secret_basic", "client_secret_post", "none"]
    thread = threading.Thread(target=provider.server.serve_forever, args=(0.01,))
    with (
        mock.patch.object(AuthorizationCodeGrant, "TOKEN_ENDPOINT_AUTH_METHODS", methods),
        mock.patch.dict("os.environ", AUTHLIB_INSECURE_TRANSPORT="1"),
    ):
        thread.start()
        try:
            yield provider
        finally:
            provider.server.shutdown()
            thread.join()


class Visitor:
    """An HTTP client with cookies of its own. It follows no redirect."""

    def __init__(self, origin, **headers):
        self.origin, self.http = origin, requests.Session()
        self.http.trust_env = False
        self.http.headers.update(headers)

    def ask(self, path, method="GET", **options):
        address = f"{self.origin}{path}"
        return self.http.request(method, address, allow_redirects=False, timeout=30, **options)

    def at_provider(self, subject, path="/", **form):
        """Open a page and sign in at the provider. Returns the path that it sends us back to."""
        page = self.ask(path).headers["Location"]
        form = {"sub": subject, **form}
        answer = self.http.post(page, form, allow_redirects=False)
        return URL(answer.headers["Location"], encoded=True).raw_path_qs

    def sign_in(self, subject="viewer@example.com", path="/"):
        """The console's answer to the provider's."""
        return self.ask(self.at_provider(subject, path))

    def csrf_token(self):
        return re.search('"csrf-token" content="(.+?)"', self.ask("/none").text)[1]

    def is_signed_in(self):
        return "Signed in as" in self.ask("/none").text


class Team:
    """A running console for a team."""

    def __init__(self, origin, app, store):
        self.origin, self.app, self.store = origin, app, store

    def visitor(self, **headers):
        return Visitor(self.origin, **headers)


@contextlib.contextmanager
def unreachable_kubeconfig(folder):
    """A kubeconfig for a port of our own, on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = {"server": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        config = {
            "clusters": [{"name": "away", "cluster": server}],
            "contexts": [{"name": "away", "context": {"cluster": "away"}}],
            "current-context": "away",
        }
        (folder / "away").write_text(json.dumps(config))
        yield folder / "away"


def account_kubeconfig(fleet, account, server=None):
    """That of a ServiceAccount in this test's namespace, which is its default, as in a Pod."""
    path = fleet.sandbox.account_kubeconfig("hub", fleet.namespace, account)
    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = fleet.namespace
    if server:
        config["clusters"][0]["cluster"]["server"] = server
    path.write_text(json.dumps(config))
    return path


def bind(fleet, role, **subject):
    """Grant a ClusterRole in this test's namespace. The RoleBinding has the role's name."""
    rbac = "rbac.authorization.k8s.io"
    fleet.hub.create(
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
            "subjects": [subject],
        }
    )


@contextlib.contextmanager
def team_console(provider, folder, public_url=None, **settings):
    """A console whose hub is away. Anyone who signs in may read all of its empty store."""
    chosen = TeamSettings(**{"oidc_issuer": provider.url, "oidc_client_id": "console"} | settings)

    @contextlib.asynccontextmanager
    async def serving(kubeconfig, listener):
        origin, store = f"http://127.0.0.1:{listener.getsockname()[1]}", Store()
        async with connect(kubeconfig) as kube:
            sign_in = TeamSignIn(kube, chosen, URL(public_url or origin))
            app = make_app(store, sign_in, everything, hub="private-hub")
            async with answering(app, listener):
                yield Team(origin, app, store)

    with (
        unreachable_kubeconfig(folder) as kubeconfig,
        socket.create_server(("127.0.0.1", 0)) as listener,
        in_background(serving(kubeconfig, listener)) as (team, _),
    ):
        yield team


@contextlib.contextmanager
def ui(*arguments, env):
    """The running command. Its errors are mixed with its output."""
    argv = [sys.executable, "-m", "helmspoke_cli", "ui", *map(str, arguments)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(argv, env=env, **output) as process:
        try:
            yield process
        finally:
            process.kill()
