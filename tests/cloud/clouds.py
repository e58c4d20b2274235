"""Stand-ins on loopback for the token services of AWS, Azure, Google and GitHub.

The agent reaches them by their real names, through a proxy that leads every name to one loopback
server. That server forwards to a real registry, Git server or MinIO when the login is right.
"""

import base64
import contextlib
import json
import re
import secrets
import select
import socket
import socketserver
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.sources.certificates import Authority
from tests.sources.servers import LOOPBACK, Front, Reply, forward

ECR = "123456789012.dkr.ecr.eu-test-1.amazonaws.com"
PUBLIC_ECR = "public.ecr.aws"
S3 = "s3.eu-test-1.amazonaws.com"
CODECOMMIT = "git-codecommit.eu-test-1.amazonaws.com"
ACR = "shop.azurecr.io"
BLOB = "shop.blob.core.windows.net"
DEVOPS = "dev.azure.com"
ARTIFACT_REGISTRY = "europe-docker.pkg.dev"
GCS = "storage.googleapis.com"
GITHUB = "github.com"
ENTERPRISE = "github.corp.test"
ELSEWHERE = "elsewhere.test"
REGISTRIES = {"aws": ECR, "azure": ACR, "gcp": ARTIFACT_REGISTRY}

_SERVICES = {
    "sts.eu-test-1.amazonaws.com": "_aws_sts",
    "sts.us-east-1.amazonaws.com": "_aws_sts",
    "api.ecr.eu-test-1.amazonaws.com": "_ecr",
    "api.ecr-public.us-east-1.amazonaws.com": "_ecr",
    "login.microsoftonline.com": "_entra",
    "sts.googleapis.com": "_google_sts",
    "oauth2.googleapis.com": "_google_oauth",
    "iamcredentials.googleapis.com": "_google_iam",
    "api.github.com": "_github",
    **dict.fromkeys([ECR, PUBLIC_ECR, ACR, ARTIFACT_REGISTRY], "_registry"),
    **dict.fromkeys([GITHUB, ENTERPRISE, DEVOPS], "_git"),
    **dict.fromkeys([S3, BLOB, GCS, CODECOMMIT, ELSEWHERE], "_nothing"),
}
_CLUSTER = {"project-id": "shop", "cluster-location": "europe-west1", "cluster-name": "east"}
GKE_POOL = "shop.svc.id.goog"
_GKE = f"identitynamespace:{GKE_POOL}:https://container.googleapis.com/v1/projects/shop/locations/europe-west1/clusters/east"


def kubernetes_token(account, audience):
    """Like what a kubelet mounts into a Pod."""
    subject = f"system:serviceaccount:{account.replace('/', ':')}"
    return jwt.encode({"sub": subject, "aud": [audience]}, "x" * 32)


def as_json(status=200, **fields):
    return Reply(status, {"Content-Type": "application/json"}, json.dumps(fields).encode())


def host_of(request):
    return request.headers["Host"]


def _form(request):
    return dict(parse_qsl(request.body.decode()))


def _iso(when):
    return datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _account_in(token, audience):
    claims = jwt.decode(token, options={"verify_signature": False})
    assert claims["aud"] == [audience]
    return "/".join(claims["sub"].split(":")[2:])


class CloudAuthority(Authority):
    """A CA whose server has the names of all the stand-ins."""

    def _issue(self, name):
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([x509.DNSName(host) for host in _SERVICES])
        formats = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
        private = key.private_bytes(*formats, serialization.NoEncryption())
        return self._sign(name, key, names), private


@dataclass
class Grant:
    who: str
    expires: float


class Clouds(contextlib.ExitStack):
    """The stand-ins, and the variables that lead an agent to them and to nothing else.

    An identity is named by its Kubernetes account, as `namespace/name`, or else by its key. Those
    in `trusted` get tokens, and those in `readers` may read. None stands for all.
    """

    def __init__(self, authority, folder, *, registry_port=None, git_port=None):
        super().__init__()
        self.registry_port, self.git_port, self.folder = registry_port, git_port, folder
        self.trusted = self.readers = self.aws_keys = self.app_key = None
        self.lifetime = 3600
        self.grants = {}
        self.reads = []
        """Who asked a registry or a Git server for which path."""
        self.tunnels = []
        self.server = self.enter_context(Front(None, self._answer, tls=authority.server_context()))
        self.metadata = self.enter_context(Front(None, self._metadata))
        self.proxy = f"http://{LOOPBACK}:{self.enter_context(self._proxy())}"
        self.env = {
            "HTTPS_PROXY": self.proxy,
            "HTTP_PROXY": self.proxy,
            "NO_PROXY": "",
            "no_proxy": "",
            "SSL_CERT_FILE": str(authority.folder / "ca.crt"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "absent"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "absent"),
            "BOTO_CONFIG": str(folder / "absent"),
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.metadata.url,
            "CLOUDSDK_CONFIG": str(folder / "absent"),
            "GCE_METADATA_HOST": self.metadata.host,
            "GCE_METADATA_IP": self.metadata.host,
        }

    def workload_identity(self, provider):
        """The variables that a cloud's webhook gives to the agent's Pod. GKE needs none."""
        audience = {"aws": "sts.amazonaws.com", "azure": "api://AzureADTokenExchange", "gcp": ""}
        file = self.folder / f"{provider}-token"
        file.write_text(kubernetes_token("helmspoke/agent", audience[provider]))
        return {
            "aws": {
                "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/agent",
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(file),
            },
            "azure": {
                "AZURE_CLIENT_ID": "agent",
                "AZURE_TENANT_ID": "tenant",
                "AZURE_FEDERATED_TOKEN_FILE": str(file),
            },
            "gcp": {},
        }[provider]

    def serve(self, host, rule):
        """Let a rule answer for one host, before the stand-in does."""
        self.server.rules.insert(0, lambda asked, at: host_of(asked) == host and rule(asked, at))

    def seen(self, host):
        return [request for request in self.server.requests if host_of(request) == host]

    def grant(self, who, token=None):
        token = token or f"t-{secrets.token_hex(12)}"
        self.grants[token] = Grant(who, time.time() + self.lifetime)
        return token

    def reader(self, request):
        """Who sent a request, if their token is valid and they may read."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        grant = self.grants.get(token)
        is_valid = grant and grant.expires > time.time()
        return is_valid and (self.readers is None or grant.who in self.readers) and grant.who

    def _trusts(self, who):
        return self.trusted is None or who in self.trusted

    def _answer(self, request, _):
        return getattr(self, _SERVICES[host_of(request)])(request)

    def _nothing(self, request):
        return Reply(404)

    def _content(self, request, port, challenge):
        if not (who := self.reader(request)):
            return Reply(401, {"WWW-Authenticate": challenge})
        self.reads.append((who, request.path))
        return forward(port, request)

    def _registry(self, request):
        host = host_of(request)
        if (host, request.path) == (ACR, "/oauth2/exchange"):
            form = _form(request)
            assert (form["grant_type"], form["service"]) == ("access_token", ACR)
            claims = {"exp": int(time.time() + self.lifetime), "jti": secrets.token_hex()}
            who = self.grants[form["access_token"]].who
            return as_json(refresh_token=self.grant(who, jwt.encode(claims, "x" * 32)))
        if request.path.startswith("/token"):
            who = self.reader(request)
            return as_json(token=self.grant(who)) if who else Reply(401)
        scheme = "Basic" if host == ECR else "Bearer"
        return self._content(request, self.registry_port, f'{scheme} realm="https://{host}/token"')

    def _git(self, request):
        if request.path.startswith("/api/v3/"):
            return self._github(request)
        return self._content(request, self.git_port, 'Basic realm="git"')

    def _aws_keys(self, who):
        keys = self.aws_keys or (f"ASIA{secrets.token_hex(8)}", "secret", secrets.token_hex())
        self.grant(who, keys[0])
        return keys

    def _aws_sts(self, request):
        form = _form(request)
        assert form["Action"] == "AssumeRoleWithWebIdentity"
        assert "Authorization" not in request.headers
        assert re.fullmatch(r"[\w+=,.@-]{2,64}", form["RoleSessionName"])
        if not self._trusts(who := _account_in(form["WebIdentityToken"], "sts.amazonaws.com")):
            error = f"<Code>AccessDenied</Code><Message>{form['WebIdentityToken']}</Message>"
            return Reply(
                403, body=f"<ErrorResponse><Error>{error}</Error></ErrorResponse>".encode()
            )
        values = (*self._aws_keys(who), _iso(time.time() + self.lifetime))
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
        xml = "".join(f"<{n}>{v}</{n}>" for n, v in zip(names, values, strict=True))
        for tag in ("Credentials", *(f"{form['Action']}{end}" for end in ("Result", "Response"))):
            xml = f"<{tag}>{xml}</{tag}>"
        return Reply(200, body=xml.encode())

    def _ecr(self, request):
        key = re.search(r"Credential=(\w+)/", request.headers["Authorization"])[1]
        login = base64.b64encode(f"AWS:{self.grant(self.grants[key].who)}".encode()).decode()
        data = {"authorizationToken": login, "expiresAt": time.time() + self.lifetime}
        return as_json(authorizationData=data if "public" in host_of(request) else [data])

    def _entra(self, request):
        if ".well-known" in request.path:
            base = f"https://{host_of(request)}/{request.path.split('/')[1]}"
            ends = {f"{n}_endpoint": f"{base}/oauth2/v2.0/{n}" for n in ("token", "authorization")}
            return as_json(issuer=f"{base}/v2.0", **ends)
        form = _form(request)
        who, proof = form["client_id"], form.get("client_assertion") or form["client_secret"]
        if "client_assertion" in form and "x5" not in str(jwt.get_unverified_header(proof)):
            who = _account_in(proof, "api://AzureADTokenExchange")
        if not self._trusts(who):
            return as_json(401, error="invalid_client", error_description=f"AADSTS700213: {proof}")
        return as_json(access_token=self.grant(who), expires_in=self.lifetime, token_type="Bearer")

    def _google_token(self, who, proof):
        if not self._trusts(who):
            return as_json(400, error="invalid_grant", error_description=proof)
        return as_json(access_token=self.grant(who), expires_in=self.lifetime)

    def _google_sts(self, request):
        form = _form(request)
        pool = GKE_POOL if form["audience"] == _GKE else form["audience"]
        return self._google_token(_account_in(form["subject_token"], pool), form["subject_token"])

    def _google_oauth(self, request):
        proof = _form(request)["assertion"]
        claims = jwt.decode(proof, options={"verify_signature": False})
        return self._google_token(claims["iss"], proof)

    def _google_iam(self, request):
        assert request.headers["Authorization"].removeprefix("Bearer ") in self.grants
        email = re.search(r"/serviceAccounts/(.+):generateAccessToken", request.path)[1]
        return as_json(accessToken=self.grant(email), expireTime=_iso(time.time() + self.lifetime))

    def _github(self, request):
        proof = request.headers["Authorization"].removeprefix("Bearer ")
        try:
            claims = jwt.decode(proof, self.app_key.public_key(), ["RS256"], issuer="7")
        except jwt.PyJWTError:
            return as_json(401, message=proof)
        assert claims["exp"] - claims["iat"] <= 600
        match request.method, request.path.removeprefix("/api/v3"):
            case "GET", "/orgs/an-org/installation" | "/users/a-user/installation":
                return as_json(id=42)
            case "POST", "/app/installations/42/access_tokens":
                expiry = _iso(time.time() + self.lifetime)
                return as_json(201, token=self.grant("app"), expires_at=expiry)
        return Reply(404)

    def _metadata(self, request, _):
        """The node's metadata services: Google's, Azure's, and that of EKS Pod Identity."""
        url, google = urlsplit(request.path), {"Metadata-Flavor": "Google"}
        last = url.path.rstrip("/").rpartition("/")[2]
        if last in _CLUSTER:
            return Reply(200, google | {"Content-Type": "text/plain"}, _CLUSTER[last].encode())
        if last == "default":
            return as_json(email="default", scopes=[])
        who = dict(parse_qsl(url.query)).get("client_id", "helmspoke/agent")
        if last not in ("token", "credentials") or not self._trusts(who):
            return as_json(400 if "oauth2" in url.path else 404, error="invalid_request")
        if last == "credentials":
            keys = zip(
                ("AccessKeyId", "SecretAccessKey", "Token"), self._aws_keys(who), strict=True
            )
            return as_json(**dict(keys), Expiration=_iso(time.time() + self.lifetime))
        return as_json(access_token=self.grant(who), expires_in=self.lifetime, token_type="Bearer")

    @contextlib.contextmanager
    def _proxy(self):
        clouds = self

        class Tunnel(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                method, target, _ = self.rfile.readline().decode().split()
                while self.rfile.readline().strip():
                    pass
                clouds.tunnels.append(target)
                if method != "CONNECT" or target.rpartition(":")[0] not in _SERVICES:
                    self.wfile.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
                    return
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection((LOOPBACK, clouds.server.port)) as server,
                ):
                    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    peer = {server: self.connection, self.connection: server}
                    while data := (ready := select.select(peer, [], [])[0][0]).recv(2**16):
                        peer[ready].sendall(data)

        with socketserver.ThreadingTCPServer((LOOPBACK, 0), Tunnel) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
            try:
                yield server.server_address[1]
            finally:
                server.shutdown()
