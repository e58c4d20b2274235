"""Each kind of private source, with wrong and right credentials from the hub or the target."""

import contextlib
import json

from tests.harness import chart_files
from tests.harness.private_servers import agent_with_ssh, front, pull_secret
from tests.sources import servers
from tests.sources.certificates import Authority
from tests.sources.servers import LOGIN, PASSWORD, TOKEN, USERNAME
from tests.sources.test_bucket import KEYS, Store

FILE = {"values.yaml": "private: true"}
WRONG = "not-the-password"


def test_every_private_source_refuses_a_wrong_credential_and_takes_the_right_one(
    fleet, programs, sshd, minio_port, tmp_path
):
    git, oci = fleet.git("public", FILE), fleet.oci("public", FILE)
    charts = fleet.chart(chart_files(values={"private": True}), via="http")
    identity, public = servers.ssh_key(programs("openssh"), tmp_path / "right")
    stranger, _ = servers.ssh_key(programs("openssh"), tmp_path / "wrong")
    sshd.authorize(public)
    authority = Authority(tmp_path)

    def behind(server, source):
        return f"{server.url}/{source.url.split('/', 3)[3]}"

    with contextlib.ExitStack() as stack:
        start = stack.enter_context
        basic = start(front(fleet, "git", servers.basic_auth))
        bearer = start(front(fleet, "git", servers.bearer_auth, tls=authority.server_context()))
        registry = start(front(fleet, "registry", servers.TokenAuth()))
        index = start(front(fleet, "files", servers.basic_auth))
        bucket = Store(start(servers.Front(minio_port)))
        bucket.put(FILE)
        start(agent_with_ssh(fleet, programs))
        wrong_login = {"username": USERNAME, "password": WRONG}
        hosts = {"known_hosts": sshd.known_hosts}
        paths = {
            "basic": ("GitRepository", {"url": behind(basic, git)}, wrong_login, LOGIN),
            "bearer": (
                "GitRepository",
                {"url": behind(bearer, git)},
                {"bearerToken": WRONG, **authority.trust},
                {"bearerToken": TOKEN, **authority.trust},
            ),
            "ssh": (
                "GitRepository",
                {"url": f"{sshd.url}{fleet.sandbox.layout.git}/{fleet.namespace}/public.git"},
                {"identity": stranger, **hosts},
                {"identity": identity, **hosts},
            ),
            "registry": (
                "OCIRepository",
                {"url": behind(registry, oci).replace("http", "oci", 1), "insecure": True},
                pull_secret(registry.host, WRONG),
                pull_secret(registry.host),
            ),
            "index": ("HelmRepository", {"url": behind(index, charts.source)}, wrong_login, LOGIN),
            "bucket": (
                "Bucket",
                {"endpoint": bucket.server.host, "bucketName": bucket.name, "insecure": True},
                KEYS | {"secretkey": WRONG},
                KEYS,
            ),
        }
        tried = []
        for path, (kind, spec, wrong, right) in paths.items():
            for location, cluster in (("Hub", fleet.hub), ("Target", fleet.east)):
                name = f"{path}-{location.lower()}"
                cluster.secret(name, wrong)
                secret = {"name": name, "location": location}
                fleet.source(kind, name, secretRef=secret, interval="1h", **spec)
                ref = {"kind": kind, "name": name}
                use = {"valuesRef": [ref | {"optional": True}]}
                if kind == "HelmRepository":
                    use = {"chart": {"spec": {"chart": "echo", "sourceRef": ref}}}
                tried.append((fleet.release(name, **use), cluster, right))

        for release, cluster, right in tried:
            assert release.wait("SourceNotReady", release.name).revisions() == []
            cluster.secret(release.name, right)
        for release, *_ in tried:
            release.echoes({"private": True}).ready()

        shown = json.dumps([fleet.hub.list("HelmRelease"), fleet.hub.list("Event")])
        shown += fleet.logs("hub") + fleet.logs("agent-east")
        assert not [secret for secret in (WRONG, PASSWORD, TOKEN) if secret in shown]


def any_login(request, server):
    return None if request.headers["Authorization"] else servers.basic_auth(request, server)


def test_a_credential_for_a_new_address_never_goes_to_the_old_one(fleet):
    config = fleet.git("config", FILE)
    path = config.url.split("/", 3)[3]
    with front(fleet, "git", any_login) as old, front(fleet, "git", servers.basic_auth) as new:
        fleet.hub.secret("login", {"username": "old", "password": "old-password"})
        login = {"secretRef": {"name": "login"}}
        fleet.source("GitRepository", "config", url=f"{old.url}/{path}", **login)
        gate = fleet.release("gate")
        web = fleet.release("web", valuesRef=[config.ref], dependsOn=[{"name": "gate"}]).ready()
        gate.patch(values={"broken": "closed"}).wait("UpgradeFailed")

        fleet.source("GitRepository", "config", url=f"{new.url}/{path}", **login)
        web.wait("DependencyNotReady")
        fleet.hub.secret("login", LOGIN)
        web.reconcile().reconcile()

        assert servers.BASIC not in [request.headers["Authorization"] for request in old.requests]
        gate.patch(values=None)
        web.ready().until(lambda: new.saw_credentials)
