"""A kubeconfig means what it means to kubectl, which is asked too wherever it can be."""

import asyncio
import json
import os
import pty
import subprocess
import sys

import pytest
import yaml
from kubernetes.aio.config import incluster_config

from helmspoke_agent.helm.program import Command, Helm
from helmspoke_core.accounts import AgentAccount, ServiceAccount
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import KubeError, connect
from tests.harness import run
from tests.networks.support import EXEC_V1, encoded, kubeconfig, plugin
from tests.sources.servers import Reply

AS = {
    "as": "operator",
    "as-uid": "7",
    "as-groups": ["system:masters", "b"],
    "as-user-extra": {"example.test/why": ["x", "y"]},
}


def identity(request):
    """The headers that say who asks."""
    names = {name.lower() for name in request.headers}
    wanted = (name for name in names if name.startswith(("authorization", "impersonate-")))
    return {name: request.headers.get_all(name) for name in wanted}


@pytest.fixture
def config(gateway, ca, tmp_path):
    """Writes a kubeconfig for the gateway, in a folder that is not the current one."""

    def write(user, **cluster):
        cluster = {"server": gateway.url, **ca.trust, **cluster}
        return kubeconfig(tmp_path / "kube" / "config", cluster, user)

    return write


@pytest.fixture
def both(gateway, programs):
    """Sends one request with kubectl and one with our client. Returns what the two both sent."""

    async def send(path=None):
        flags = [f"--kubeconfig={path}"] if path else []
        run(programs("cluster") / "kubectl", *flags, "get", "--raw=/version")
        async with connect(path) as kube:
            await kube.request("GET", "/version")
        kubectls, ours = gateway.requests[-2:]
        assert identity(ours) == identity(kubectls)
        return identity(ours)

    return send


async def tokens_sent(gateway, kube, times=1):
    await asyncio.gather(*(kube.request("GET", "/version") for _ in range(times)))
    return [each.headers["Authorization"].split()[1] for each in gateway.requests]


LOGIN = {"apiVersion": EXEC_V1, "command": "bin/login", "interactiveMode": "Never"}


@pytest.mark.parametrize(
    ("user", "sent"),
    [
        ({"token": "a"}, "Bearer a"),
        ({"tokenFile": "token"}, "Bearer from-file"),
        ({"token": "a", "tokenFile": "token"}, "Bearer from-file"),
        ({"token": "a", "tokenFile": "gone"}, "Bearer a"),
        ({"username": "a", "password": "b"}, "Basic YTpi"),
        ({"token": "a", **AS}, "Bearer a"),
        ({"exec": LOGIN | {"args": None, "env": None}}, "Bearer -outer"),
        ({"exec": LOGIN | {"args": ["x"], "env": [{"name": "V", "value": "y"}]}}, "Bearer x-y"),
        ({"exec": LOGIN | {"apiVersion": f"{EXEC_V1}beta1"}, "as": "b"}, "Bearer -outer"),
        ({"exec": LOGIN, "token": "a"}, "Bearer a"),
    ],
)
async def test_a_user_signs_in_as_with_kubectl(config, both, tmp_path, monkeypatch, user, sent):
    monkeypatch.setenv("V", "outer")
    token = "''.join(sys.argv[1:]) + '-' + os.environ['V']"
    plugin(tmp_path / "kube/bin/login", f"{{'token': {token}}}")
    (tmp_path / "kube/token").write_bytes(b"from-file\r\n")

    assert (await both(config(user)))["authorization"] == [sent]


async def test_a_server_is_found_and_recognised_as_by_kubectl(config, both, gateway, ca, tmp_path):
    user, by_name = {"token": "a"}, f"https://localhost:{gateway.port}"
    no_data = {"certificate-authority-data": None}
    (tmp_path / "ca.crt").write_bytes("# Zürich\n".encode() + ca.pem)

    await both(config(user, **no_data, **{"certificate-authority": "../ca.crt"}))
    await both(config(user, server=by_name, **{"tls-server-name": "api.example.test"}))
    await both(config(user, server=by_name, **no_data, **{"insecure-skip-tls-verify": True}))
    for cluster in ({"server": by_name}, no_data):
        async with connect(config(user, **cluster)) as kube:
            with pytest.raises(KubeError, match="certificate verify failed"):
                await kube.request("GET", "/version")


async def test_of_several_files_the_first_wins_and_each_has_its_own_paths(
    both, gateway, ca, tmp_path, monkeypatch
):
    files = {
        "a": {"users": [{"name": "c", "user": {"tokenFile": "token"}}], "clusters": None},
        "b": {"current-context": "c"},
    }
    for name, content in files.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "config").write_text(yaml.dump(content))
    (tmp_path / "a/token").write_text("first")
    kubeconfig(tmp_path / "c/config", {"server": gateway.url, **ca.trust}, {"token": "x", **AS})
    kubeconfig(tmp_path / "d/config", {"server": "https://127.0.0.1:1"}, {}, name="d")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", "gone::a/config:b/config:d/config:c/config:a/config")

    assert await both() == {"authorization": ["Bearer first"]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_kubeconfig_may_be_saved_on_windows(config, both, encoding):
    path = config({"token": "a"})
    path.write_text(yaml.dump(json.loads(path.read_text())), encoding, newline="\r\n")
    assert await both(path)


async def test_a_plugin_is_told_about_the_cluster_as_by_kubectl(config, both, tmp_path):
    told = "{'token': json.dumps(info, sort_keys=True)}"
    user = plugin(tmp_path / "login", told, provideClusterInfo=True)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}

    assert "audience" in (await both(config(user, extensions=[extension])))["authorization"][0]


async def test_a_plugin_runs_once_for_all_requests_until_its_token_expires(
    config, gateway, tmp_path
):
    expiry = "'2001-01-01T00:00:00Z' if runs < 3 else '2999-01-01T00:00:00Z'"
    user = plugin(tmp_path / "login", f"{{'token': str(runs), 'expirationTimestamp': {expiry}}}")

    async with connect(config(user)) as kube:
        assert await tokens_sent(gateway, kube, 3) == ["2"] * 3
        await tokens_sent(gateway, kube)
        assert (await tokens_sent(gateway, kube))[3:] == ["3"] * 2


async def test_a_refused_token_is_replaced_once(config, gateway, tmp_path):
    refused = {"Bearer 1"}
    gateway.rules.insert(0, lambda r, _: r.headers["Authorization"] in refused and Reply(401))

    async with connect(config(plugin(tmp_path / "login", "{'token': str(runs)}"))) as kube:
        assert await tokens_sent(gateway, kube) == ["1", "2"]
        refused |= {"Bearer 2", "Bearer 3", "Bearer 4"}
        with pytest.raises(KubeError, match="Unauthorized: sign in again"):
            await kube.request("GET", "/version")

    assert len(gateway.requests) == 4


async def test_a_pod_trusts_an_intermediate_ca_and_follows_its_token(
    gateway, ca, tmp_path, monkeypatch, clock
):
    (token := tmp_path / "token").write_text("first")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(ca.file))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(gateway.port))

    async with connect() as kube:
        token.write_text("second")
        await tokens_sent(gateway, kube)
        clock.jump(61)
        assert await tokens_sent(gateway, kube) == ["first", "second"]


async def test_an_oidc_auth_provider_sends_its_token(config, both):
    token = f"e30.{encoded(json.dumps({'exp': 2**33})).rstrip('=')}.c2ln"
    settings = {"id-token": token, "client-id": "a", "idp-issuer-url": "https://127.0.0.1:1"}
    sent = await both(config({"auth-provider": {"name": "oidc", "config": settings}}))
    assert sent["authorization"] == [f"Bearer {token}"]


@pytest.mark.parametrize(
    ("status", "before", "fields", "cause"),
    [
        ("{}", "sys.exit(3)", {}, "failed with exit code 3"),
        ("{}", "print('token: hunter2: x')", {}, "printed no ExecCredential"),
        ("{}", "", {}, "neither a token nor a client certificate"),
        ("{'token': 'hunter2', 'expirationTimestamp': 'soon'}", "", {}, "a valid status"),
        ("{'clientKeyData': 'hunter2'}", "", {}, "must be given together"),
        ("{'clientKeyData': 'hunter2', 'clientCertificateData': 'a'}", "", {}, "not a pair"),
        ("{'token': 'hunter2'}", "info['apiVersion'] += 'beta1'", {}, "answered in .*v1beta1"),
        ("{}", "", {"apiVersion": None}, "needs an apiVersion"),
        ("{}", "", {"command": "no-such-login", "installHint": "Ask us."}, "not found. Ask us"),
        ("{}", "", {"command": "./config"}, r"can't be run \(Permission denied\)"),
    ],
)
async def test_a_failed_plugin_is_named(config, tmp_path, status, before, fields, cause):
    with pytest.raises(UserError, match=f"cannot use the kubeconfig .*{cause}") as caught:
        async with connect(config(plugin(tmp_path / "login", status, before, **fields))):
            pass
    assert "hunter2" not in str(caught.value)


async def test_a_plugin_that_fails_later_sends_nothing_and_is_tried_again(
    config, gateway, tmp_path, capfd
):
    status = "{'token': str(runs), 'expirationTimestamp': '2001-01-01T00:00:00Z'}"
    user = plugin(tmp_path / "login", status, "if runs == 2: sys.exit('The session has ended')")

    async with connect(config(user)) as kube:
        with pytest.raises(KubeError, match=r"cannot sign in to .* exit code 1"):
            await kube.request("GET", "/version")
        assert await tokens_sent(gateway, kube) == ["3"]

    assert "The session has ended" in capfd.readouterr().err


def test_a_plugin_prompts_only_on_a_terminal(config, gateway, tmp_path):
    ask = "print('Code?', file=sys.stderr); code = input() if info['spec']['interactive'] else ''"
    path = config(plugin(tmp_path / "login", "{'token': code}", ask, interactiveMode="Always"))
    argv = [sys.executable, "-m", "helmspoke_cli", "get", "clusters", f"--kubeconfig={path}"]
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:  # noqa: PTH123
        keys.write(b"123456\n")
        done = subprocess.run(argv, stdin=stdin, capture_output=True, text=True, timeout=120)

    assert "Code?" in done.stderr
    assert gateway.requests[0].headers["Authorization"] == "Bearer 123456"
    assert "standard input is not a terminal" in run(*argv, check=False).stderr


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"tokenFile": "gone"}, {}, "tokenFile .*/kube/gone can't be read"),
        ({"tokenFile": os.devnull}, {}, "is empty"),
        ({"tokenFile": "../utf-16"}, {}, "is not UTF-8"),
        ({"as-groups": ["a"]}, {}, "needs `as`"),
        ({"as": "a\nb"}, {}, r"at users\.0\.user\.as"),
        ({"auth-provider": {"name": "azure"}}, {}, "use an exec plugin"),
        ({}, {"proxy-url": "ftp://a:hunter2@b"}, "proxy-url is not an http://"),
        ({}, {"server": "127.0.0.1:1"}, "not a URL such as https://"),
        ({}, {"server": ""}, "no server for the cluster 'c'"),
    ],
)
async def test_a_mistake_in_a_kubeconfig_is_named(config, tmp_path, user, cluster, cause):
    (tmp_path / "utf-16").write_text("hunter2", "utf-16")
    with pytest.raises(UserError, match=cause) as caught:
        async with connect(config(user, **cluster)):
            pass
    assert "hunter2" not in str(caught.value)


async def test_a_releases_account_gets_none_of_the_kubeconfigs_impersonation(
    config, gateway, tools, tmp_path, monkeypatch
):
    """Helm runs the plugin itself, and must give it the agent's environment."""
    monkeypatch.setenv("CLOUD_PROFILE", "east")
    path = config(plugin(tmp_path / "login", "{'token': os.environ['CLOUD_PROFILE']}") | AS)
    helm = Helm(tmp_path / "helm", path, "secret", busy=1, waiting=1)
    account = ServiceAccount("apps", "deployer")

    async def sent_by_helm(account):
        gateway.requests.clear()
        done = await helm.run(Command(["list"], account, 60))
        assert gateway.requests, done.stderr
        return identity(gateway.requests[0])

    confined = {"authorization": ["Bearer east"], "impersonate-user": [account.user]}
    async with connect(path) as kube:
        await kube.as_user(account.user).request("GET", "/version")
        await kube.request("GET", "/version")
    as_account, as_agent = map(identity, gateway.requests)
    assert as_account == confined == await sent_by_helm(account)
    assert as_agent["impersonate-group"] == AS["as-groups"]

    path.write_text(path.read_text().replace('"current-context": "c"', '"current-context": "d"'))
    assert await sent_by_helm(AgentAccount()) == as_agent
