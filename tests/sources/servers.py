"""Servers on loopback for sources to read from. Each is a context manager.

The real ones (git http-backend, a registry, sshd, MinIO) hold the content. A `Front` stands before
one to add TLS, a login or a fault, and to record what was asked.
"""

import base64
import contextlib
import functools
import http.client
import json
import os
import secrets
import select
import socket
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from helmspoke_sandbox import servers as sandbox_servers
from tests.harness.waiting import eventually
from tests.sources.certificates import PROXIED_HOST

LOOPBACK = "127.0.0.1"
USERNAME, PASSWORD, TOKEN = "robot-7", "s3cr3t/p@ss:w0rd $x'", "tok-3f9a71c2"
LOGIN = {"username": USERNAME, "password": PASSWORD}
BASIC = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
_HOP_BY_HOP = {"connection", "content-length", "transfer-encoding", "proxy-authorization"}


@dataclass
class Request:
    """A request that a `Front` received, and the status that it answered with."""

    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    status: int | None = None
    answer_size: int = 0


@dataclass
class Reply:
    """An answer from a `Front`."""

    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""


HANG_UP = Reply(0)
"""Closes the connection without an answer."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients that hang up, or that don't trust us, are part of the tests."""


@contextlib.contextmanager
def _serving(handler, tls=None):
    with _Server((LOOPBACK, 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def forward(port, request):
    headers = {k: v for k, v in request.headers.items() if k.lower() not in _HOP_BY_HOP}
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port)) as connection:
        connection.request(request.method, request.path, request.body or None, headers)
        response = connection.getresponse()
        kept = {k: v for k, v in response.getheaders() if k.lower() not in _HOP_BY_HOP}
        if request.method == "HEAD":
            kept["Content-Length"] = response.getheader("Content-Length", "0")
        return Reply(response.status, kept, response.read())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, owner, *args):
        self.owner = owner
        super().__init__(*args)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.owner.requests.append(request)
        reply = self.owner.answer(request)
        request.status, request.answer_size = reply.status, len(reply.body)
        if reply is HANG_UP:
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        length = {} if self.command == "CONNECT" else {"Content-Length": len(reply.body)}
        for name, value in (length | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)
        self.close_connection |= reply.status == 407 or reply.headers.get("Connection") == "close"
        if (self.command, reply.status) == ("CONNECT", 200):
            self._tunnel(int(self.path.rpartition(":")[2]))

    do_HEAD = do_POST = do_CONNECT = do_GET

    def _tunnel(self, port):
        self.close_connection = True
        with socket.create_connection((LOOPBACK, port)) as server:
            peer = {server: self.connection, self.connection: server}
            while data := (ready := select.select(peer, [], [])[0][0]).recv(2**16):
                peer[ready].sendall(data)

    def log_message(self, *_):
        pass


class Front(contextlib.ExitStack):
    """An HTTP server in front of a real one, which records requests and can answer them itself.

    Each of `rules` is called with the request and the front. The first to return a `Reply` answers.
    If none does, the request is forwarded.
    """

    def __init__(self, upstream, *rules, tls=None):
        super().__init__()
        self.upstream = upstream
        self.rules = list(rules)
        self.requests = []
        self.closing = threading.Event()
        self.port = self.enter_context(_serving(functools.partial(_Handler, self), tls))
        self.callback(self.closing.set)
        self.host = f"{LOOPBACK}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def answer(self, request):
        replies = (rule(request, self) for rule in self.rules)
        return next(filter(None, replies), None) or forward(self.upstream, request)

    def seen(self, part):
        return [request for request in self.requests if part in request.path]

    @property
    def saw_credentials(self):
        return any("Authorization" in request.headers for request in self.requests)


def basic_auth(request, front):
    if request.headers["Authorization"] != BASIC:
        return Reply(401, {"WWW-Authenticate": 'Basic realm="private"'})
    return None


def bearer_auth(request, front):
    return None if request.headers["Authorization"] == f"Bearer {TOKEN}" else Reply(401)


class TokenAuth:
    """A registry's token service. Clear `granted` to have the tokens expire."""

    def __init__(self, *, anonymous=False):
        self.anonymous = anonymous
        self.granted = {}

    def __call__(self, request, front):
        url = urlsplit(request.path)
        if url.path == "/token":
            return self._grant(request, parse_qs(request.body.decode() or url.query))
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token in self.granted and url.path.startswith(f"/v2/{self.granted[token]}/"):
            return None
        realm = f"{front.url.partition('//')[0]}//{request.headers['Host']}/token"
        return Reply(401, {"WWW-Authenticate": f'Bearer realm="{realm}",service="tests"'})

    def _grant(self, request, asked):
        known = request.headers["Authorization"] == BASIC or asked.get("refresh_token") == [TOKEN]
        if not (known or self.anonymous) or asked["service"] != ["tests"]:
            return Reply(401, body=b'{"errors": [{"code": "UNAUTHORIZED"}]}')
        token = secrets.token_hex()
        self.granted[token] = asked["scope"][0].split(":")[1]
        name = "access_token" if request.method == "POST" else "token"
        return Reply(200, body=json.dumps({name: token}).encode())


def two_tags_a_page(request, front):
    url = urlsplit(request.path)
    if not url.path.endswith("/tags/list"):
        return None
    whole = forward(front.upstream, Request("GET", url.path, request.headers, b""))
    (last,) = parse_qs(url.query).get("last", [""])
    tags = sorted(tag for tag in json.loads(whole.body)["tags"] if tag > last)
    link = {"Link": f'<{url.path}?n=2&last={tags[1]}>; rel="next"'} if tags[2:] else {}
    return Reply(200, link, json.dumps({"tags": tags[:2]}).encode())


def hang(request, front):
    front.closing.wait()
    return Reply(503)


def at_first(*replies, part=""):
    """A rule that gives each reply once, to the requests whose path has `part`."""
    left = list(replies)
    return lambda request, _: left and part in request.path and left.pop(0)


def redirect_to(other, part=""):
    def rule(request, front):
        return Reply(302, {"Location": other.url + request.path}) if part in request.path else None

    return rule


def proxy(*, login=False):
    """A forward proxy that reaches `PROXIED_HOST`, and refuses every other."""

    def rule(request, front):
        if login and request.headers["Proxy-Authorization"] != BASIC:
            return Reply(407, {"Proxy-Authenticate": 'Basic realm="proxy"', "Content-Length": 0})
        url = urlsplit(f"//{request.path}" if request.method == "CONNECT" else request.path)
        if url.hostname != PROXIED_HOST:
            return Reply(403, {"Content-Length": 0})
        if request.method == "CONNECT":
            return Reply(200)
        path = request.path.partition(url.netloc)[2]
        return forward(url.port, Request(request.method, path, request.headers, request.body))

    return Front(None, rule)


@contextlib.contextmanager
def folder_server(kind, root):
    """The port of the sandbox's `Git` or `Files` server."""
    quiet = type(kind, (getattr(sandbox_servers, kind),), {"log_message": lambda *_: None})
    with _serving(functools.partial(quiet, directory=str(root))) as port:
        yield port


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def _program(argv, port, log, env=None):
    def listening():
        if child.poll() is not None:
            raise RuntimeError(f"{argv[0]} ended: {log.read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with log.open("w") as output:
        child = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env
        )
    try:
        eventually(listening)
        yield port
    finally:
        child.kill()
        child.wait()


def registry(tools, folder):
    """The port of a registry that asks for no login."""
    port = free_port()
    argv = [tools / "crane", "registry", "serve", "--address", f"{LOOPBACK}:{port}"]
    return _program(argv, port, folder / "registry.log")


@contextlib.contextmanager
def minio(programs, folder):
    """The port of a MinIO whose keys are `USERNAME` and `PASSWORD`."""
    port = free_port()
    argv = [programs / "minio", "server", "--address", f"{LOOPBACK}:{port}", folder / "data"]
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": USERNAME,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_SITE_REGION": "eu-test-1",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    with _program(argv, port, folder / "minio.log", env):
        # MinIO listens before it is ready, and tells an early client to retry after a minute.
        health = Request("GET", "/minio/health/cluster", {}, b"")
        eventually(lambda: forward(port, health).status == 200)
        yield port


def ssh_key(programs, file, passphrase=""):
    """A new private key, and its public half."""
    argv = [programs / "ssh-keygen", "-q", "-a1", "-ted25519", "-N", passphrase, "-f", file]
    subprocess.run(argv, check=True)
    return file.read_bytes(), file.with_suffix(".pub").read_bytes()


@dataclass
class Sshd:
    """A running SSH server, and what a client needs to reach it."""

    url: str
    """Add a repository's absolute path."""
    known_hosts: bytes
    authorized_keys: Path

    def authorize(self, public_key):
        with self.authorized_keys.open("ab") as file:
            file.write(public_key)


@contextlib.contextmanager
def sshd(programs, folder):
    """An sshd whose user `git`, which is us under that name, may run only Git's commands."""
    port = free_port()
    _, host_key = ssh_key(programs, folder / "host")
    settings = {
        "ListenAddress": f"{LOOPBACK}:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "authorized_keys",
        "AuthenticationMethods": "publickey",
        "ForceCommand": 'git shell -c "$SSH_ORIGINAL_COMMAND"',
        "SetEnv": f'"PATH={os.environ["PATH"]}" "HOME={folder}"',
        "AcceptEnv": "GIT_PROTOCOL",
        "DisableForwarding": "yes",
        "PerSourcePenalties": "no",
        "StrictModes": "no",
        "PidFile": "none",
    }
    (folder / "config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    argv = [programs / "sshd", "-De", "-f", folder / "config"]
    with _program(argv, port, folder / "sshd.log", _own_accounts(programs, folder)):
        yield Sshd(
            f"ssh://{LOOPBACK}:{port}",
            f"[{LOOPBACK}]:{port} ".encode() + host_key,
            folder / "authorized_keys",
        )


def _own_accounts(programs, folder):
    """An environment in which sshd finds the accounts that it needs, and the machine gets none."""
    (folder / "passwd").write_text(
        f"git:*:{os.getuid()}:{os.getgid()}::{folder}:/bin/sh\nsshd:*:65533:65533::/:/bin/false\n"
    )
    (folder / "group").write_text(f"git:*:{os.getgid()}:\n")
    if os.getuid() == 0:
        Path("/var/empty").mkdir(0o755, exist_ok=True)  # Where root's sshd confines itself.
    return {
        "LD_PRELOAD": str(programs.parent / "lib" / "libnss_wrapper.so"),
        "NSS_WRAPPER_PASSWD": str(folder / "passwd"),
        "NSS_WRAPPER_GROUP": str(folder / "group"),
    }
