"""Chart repositories, with Helm as the oracle: the agent fetches the archive that Helm installs."""

import asyncio
import base64
import contextlib
import gzip
import os
import re
import socketserver
import threading
from urllib.parse import unquote, urlsplit

import pytest

from helmspoke_agent.sources.store import Sources
from tests.oracle import indexes
from tests.oracle.indexes import entry, of
from tests.sources import servers
from tests.sources.publishing import chart, sha256, tgz, under
from tests.sources.queries import load_chart, not_ready, query
from tests.sources.servers import BASIC, LOGIN, PASSWORD, USERNAME, Reply


def archive(name):
    return tgz(under("app", chart(files={"templates/cm.yaml": f"# archive {name}\nkind: List"})))


class Repository(servers.Front):
    """Serves an index at any path that ends in `index.yaml`, and any archive that is asked for."""

    def __init__(self):
        super().__init__(None)
        self.index = b""

    def publish(self, index, **more):
        digest = sha256(archive("right")).removeprefix("sha256:")
        words = {"HOME": self.url, "DIGEST": digest, "CAPITALS": digest.upper(), **more}
        text = re.sub(r"\$([A-Z]+)", lambda found: words[found[1]], index.text)
        self.index = index.start + text.encode(index.encoding)

    def answer(self, request):
        return next(filter(None, (rule(request, self) for rule in self.rules)), self.file(request))

    def file(self, request):
        name = unquote(urlsplit(request.path).path).rpartition("/")[2]
        body = self.index if name == "index.yaml" else archive(name.removesuffix(".tgz"))
        return Reply(200, {}, body)


@pytest.fixture
def home():
    with Repository() as server:
        server.publish(of(entry()))
        yield server


@pytest.fixture
def other():
    """A server on another port. Under the name `localhost`, it is another host."""
    with Repository() as server:
        server.publish(of(entry()))
        yield server


class Clients:
    """Helm and the agent. Each returns the name of the archive that it got."""

    def __init__(self, program, sources, folder):
        self._program, self._sources, self._folder = program, sources, folder

    async def helm(self, url, version="", auth=(), passCredentials=False):
        """`helm template` finds a chart as `helm install` does. None if it fails."""
        flags = [f"--{key}={value}" for key, value in dict(auth).items()]
        flags += ["--repo", url, "--version", version, f"--pass-credentials={passCredentials}"]
        helm = await asyncio.create_subprocess_exec(
            *(self._program, "template", "app", *flags),
            env={"HOME": str(self._folder), "PATH": os.defpath},
            stdout=asyncio.subprocess.PIPE,
        )
        rendered, _ = await helm.communicate()
        return None if helm.returncode else _name_in(rendered.decode())

    async def agent(self, url, **options):
        found = await load_chart(
            self._sources, query("HelmRepository", url=url, chart="app", **options)
        )
        return _name_in((found.path / "templates" / "cm.yaml").read_text())

    async def both(self, url, **options):
        asking = (self.helm(url, **options), self.agent(url, **options))
        return tuple(await asyncio.gather(*asking, return_exceptions=True))

    async def requests(self, server, url, **options):
        """What `server` was asked by Helm, and what by the agent."""
        asked = []
        for client in (self.helm, self.agent):
            assert await client(url, **options)
            asked.append([(each.path, each.headers["Authorization"]) for each in server.requests])
            server.requests.clear()
        return asked


def _name_in(text):
    return re.search("# archive (.*)", text)[1]


@pytest.fixture
async def clients(tools, tmp_path):
    async with Sources(tmp_path / "cache") as sources:
        yield Clients(tools / "helm", sources, tmp_path)


def table(names, rows):
    return pytest.mark.parametrize(names, rows.values(), ids=rows)


@table("index", indexes.READ_BY_HELM)
async def test_an_index_gives_the_archive_that_helm_chooses(clients, home, index):
    home.publish(index)
    assert await clients.both(home.url, version=index.version) == ("right", "right")


@table("index", indexes.READ_ONLY_HERE)
async def test_a_flaw_that_leaves_no_doubt_is_forgiven(clients, home, index):
    home.publish(index)
    assert await clients.both(home.url) == (None, "right")


@table(
    ("path", "link"),
    {
        "a slash at the end": ("/org//stable/", "a.tgz"),
        "dots": ("/org/stable", "./../packages/./a.tgz"),
        "too many dots": ("/stable", "../../../a.tgz"),
        "from the root": ("/stable", "/packages/a.tgz"),
        "no scheme": ("/stable", "//$HOST/a.tgz"),
        "absolute": ("/stable?token=1", "$HOME/b//a.tgz"),
        "absolute with dots": ("", "$HOME/b/../a.tgz"),
        "a scheme in capitals": ("", "HTTP://$HOST/a.tgz"),
        "a fragment": ("/stable#top", "a.tgz#sha256=0"),
        "an escaped slash": ("/projects/group%2Fapp/helm", "charts%2fa.tgz"),
        "needless escapes": ("/%7Eteam%3Ax", "a%2D1.0.0%2Bb.tgz"),
        "punctuation": ("/a,b;c=d@e:f", "a+b(1)!$&'*~[2].tgz"),
        "spaces": ("/my charts", "an app.tgz"),
        "Unicode": ("/größe", "ä|{^}.tgz"),
        "a signature on the archive": ("", "$HOME/a.tgz?sig=a%2Fb%3d+c%20d&e=%7E:/&&f"),
        "a signature on the repository": ("/c?se=00%3A00Z&sig=a%2Fb%2B%3D&flag", "a.tgz"),
        "a query on both": ("/c?sig=repository", "a.tgz?sig=archive"),
        "a login in the link": ("", "http://robot:p%40ss@$HOST/a.tgz"),
    },
)
async def test_a_url_is_requested_as_helm_requests_it(clients, home, path, link):
    home.publish(of(entry(urls=[link])), HOST=home.host)
    by_helm, by_agent = await clients.requests(home, home.url + path)
    assert by_agent[-2:] == by_helm


def labelled(headers, change=lambda body: body, part=""):
    def rule(request, server):
        return part in request.path and Reply(200, headers, change(server.file(request).body))

    return rule


def gzip_on_request(request, server):
    wanted = "gzip" in request.headers.get("Accept-Encoding", "")
    return wanted and labelled({"Content-Encoding": "gzip"}, gzip.compress)(request, server)


def describe_unless_accepted(request, _):
    """As GitHub's API does for a file of a release."""
    is_accepted = "application/octet-stream" in request.headers.get("Accept", "")
    return ".tgz" in request.path and not is_accepted and Reply(200, {}, b"{}")


def hops(status, count=1):
    """Redirects to a deeper folder. The archives are only where the index was first asked for."""

    def rule(request, _):
        if request.path.count("/hop") < count and "index.yaml" in request.path:
            return Reply(status, {"Location": "hop/index.yaml"}, b"Moved")
        return "/hop/" in request.path and ".tgz" in request.path and Reply(404)

    return rule


@table(
    "rule",
    {
        "labelled as HTML": labelled({"Content-Type": "text/html; charset=utf-16"}),
        "labelled as gzip": labelled({"Content-Type": "application/x-gzip"}),
        "compressed on request": gzip_on_request,
        "every file said to be compressed": labelled({"Content-Encoding": "gzip"}),
        "an encoding that is none": labelled({"Content-Encoding": "UTF-8"}),
        "an encoding that is not used": labelled({"Content-Encoding": "br"}),
        "a header of 100 KB": labelled({"Content-Security-Policy": "x" * 100_000}),
        "a header in Latin-1": labelled({"ETag": '"é"', "Content-Disposition": "filename=é"}),
        "dates that are none": labelled({"Date": "today", "Last-Modified": "0"}),
        "it looks at Accept": describe_unless_accepted,
        **{f"redirected by {status}": hops(status) for status in (301, 302, 303, 307, 308)},
        "redirected nine times": hops(302, 9),
    },
)
async def test_a_server_that_helm_can_read_is_read(clients, home, rule):
    home.publish(of(entry(digest="$DIGEST")))
    home.rules.append(rule)
    assert await clients.both(home.url) == ("right", "right")


@contextlib.contextmanager
def raw_server(frame):
    """A server that answers with `frame(body)`, byte for byte."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            head = b"".join(iter(self.rfile.readline, b"\r\n"))
            body = of(entry()).text.encode() if b"index.yaml" in head else archive("right")
            self.wfile.write(frame(body))

    with socketserver.ThreadingTCPServer((servers.LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield f"http://{servers.LOOPBACK}:{server.server_address[1]}"
        finally:
            server.shutdown()


def with_head(head):
    """`%d` in `head` is the length of the body."""
    return lambda body: head.replace(b"%d", b"%d" % len(body)) + body


def chunked(more=b""):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n" + more + b"\r\n"
    return lambda body: (
        with_head(head)(body).removesuffix(body)
        + (b"%x;a=b\r\n%s\r\n0\r\nTrailer: 1\r\n\r\n" % (len(body), body))
    )


@table(
    "frame",
    {
        "HTTP 1.0 without a length": with_head(b"HTTP/1.0 200 OK\r\n\r\n"),
        "no reason, and bare line feeds": with_head(b"HTTP/1.1 200\nContent-Length: %d\n\n"),
        "early hints": with_head(b"HTTP/1.1 103 Early\r\nLink: <a>\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"),
        "a folded header": with_head(b"HTTP/1.1 200 OK\r\nX-Policy: a\r\n b\r\n\r\n"),
        "a type twice": with_head(b"HTTP/1.1 200 OK\r\n" + b"Content-Type: a/b\r\n" * 2 + b"\r\n"),
        "chunks": chunked(),
    },
)
async def test_a_response_that_helm_can_parse_is_parsed(clients, frame):
    with raw_server(frame) as url:
        assert await clients.both(url) == ("right", "right")


@table(
    "frame",
    {
        "a header with a space": with_head(b"HTTP/1.1 200 OK\r\nX Powered By : a\r\n\r\n"),
        "a length twice": with_head(b"HTTP/1.1 200 OK\r\n%s\r\n" % (b"Content-Length: %d\r\n" * 2)),
        "chunks and a length": chunked(b"Content-Length: %d\r\n"),
    },
)
async def test_a_response_that_breaks_the_standard_is_refused_although_helm_takes_it(
    clients, frame
):
    with raw_server(frame) as url:
        assert await clients.helm(url) == "right"
        with not_ready("not valid HTTP"):
            await clients.agent(url)


@pytest.mark.parametrize("passing", [False, True], ids=["", "passCredentials"])
@pytest.mark.parametrize("host", [servers.LOOPBACK, "localhost"], ids=["port", "host"])
@pytest.mark.parametrize("way", ["link", "redirect of the index", "redirect of the archive"])
async def test_another_server_gets_the_login_when_helm_sends_it(
    clients, home, other, way, host, passing
):
    other.url = f"http://{host}:{other.port}"
    home.rules.append(servers.basic_auth)
    if way == "link":
        home.publish(of(entry(urls=[f"{other.url}/right.tgz"])))
    else:
        home.rules.append(servers.redirect_to(other, "index" if "index" in way else ".tgz"))

    asked = await clients.requests(other, home.url, auth=LOGIN, passCredentials=passing)

    is_sent = passing if way == "link" else host == servers.LOOPBACK
    assert [{login for _, login in each} for each in asked] == [{BASIC if is_sent else None}] * 2


@table(
    ("in_url", "auth", "sent"),
    {
        "a Secret": ("", LOGIN, f"{USERNAME}:{PASSWORD}"),
        "Unicode": ("", {"username": "rôle", "password": "пароль"}, "rôle:пароль"),
        "in the URL": ("a%40b:p%3Aw+d@", {}, "a@b:p:w+d"),
        "a token as the URL's user": ("token@", {}, "token:"),
        "a token as the URL's password": (":token@", {}, ":token"),
        "in both": ("a:b@", LOGIN, f"{USERNAME}:{PASSWORD}"),
    },
)
async def test_a_login_is_sent_as_helm_sends_it(clients, home, in_url, auth, sent):
    asked = await clients.requests(home, f"http://{in_url}{home.host}", auth=auth)
    header = f"Basic {base64.b64encode(sent.encode()).decode()}"
    assert [{login for _, login in each} for each in asked] == [{header}] * 2


async def test_a_wrong_digest_needs_ignore_digests_to_be_read_as_helm_reads_it(clients, home):
    home.publish(of(entry(digest="0" * 64)))
    assert await clients.helm(home.url) == "right"
    assert await clients.agent(home.url, ignoreDigests=True) == "right"
