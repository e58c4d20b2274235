"""The images that scripts/build-images.sh built, run from the charts. See `make images-test`."""

import contextlib
import json
import os
import shlex
import sys
import tempfile
from functools import partial
from types import SimpleNamespace

import pytest

from helmspoke_sandbox.sandbox import Sandbox
from helmspoke_sandbox.services import free_address
from helmspoke_sandbox.shipped import MANIFESTS
from tests.console.signing_in import Visitor, bind, running_provider
from tests.decryption.support import DECRYPTION, ONLY_DATA, AgeKey
from tests.harness import Client, Fleet, Release, chart_files, eventually, run
from tests.harness.scraping import get, scrape
from tests.lifecycle.support import HELM_WAITS
from tests.providers.endpoint import Endpoint
from tests.receivers.support import Hook
from tests.sets.support import ReleaseSet, Sets
from tests.shipping.containers import engine, start_pod

TAG = os.environ.get("TAG", "test")
AGENT = f"helmspoke-agent:{TAG}"

ORPHAN = """
import os, subprocess, time
orphan = int(subprocess.check_output("sleep 60 >/dev/null & echo $!", shell=True))
assert f"PPid:\\t{os.getppid()}\\n" in open(f"/proc/{orphan}/status").read()
os.kill(orphan, 9)
while os.path.exists(f"/proc/{orphan}"):
    time.sleep(0.01)
"""
PATCH = {
    "target": {"kind": "ConfigMap"},
    "patch": '[{"op": "add", "path": "/data/patched", "value": "yes"}]',
}


def output_in_agent(command, tmp_path):
    with engine()(AGENT, command, tmp_path / "log") as container:
        assert container.wait() == 0, container.log.read_text()
    return container.log.read_text()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("helm version --short", "v4.2.0"),
        ("cosign version", "v3."),
        ("sops --disable-version-check --version", "sops 3."),
        ("ssh -G example.invalid", "user helmspoke"),  # It refuses a user with no passwd entry.
        ("command -v ssh-keygen", "/ssh-keygen"),
        ("python -c 'import psycopg; print(psycopg.pq.__impl__)'", "binary"),
        ("python -c 'import azure.identity, botocore.session, google.auth; print(1)'", "1\n"),
        ("python -c 'import ssl; print(ssl.create_default_context().get_ca_certs())'", "ISRG"),
    ],
)
def test_the_agents_image_has_what_it_runs(command, expected, tmp_path):
    assert expected in output_in_agent(["sh", "-c", command], tmp_path)


def test_the_agents_init_reaps_orphans(tmp_path):
    *init, _ = engine().config(AGENT)["Entrypoint"]
    assert output_in_agent([*init, "python", "-c", ORPHAN], tmp_path) == ""


def test_a_write_outside_the_volumes_would_be_noticed(tmp_path):
    with engine()(AGENT, ["touch", "/var/tmp/stray"], tmp_path / "log") as container:
        assert container.wait() != 0 or container.stray_files() == ["/var/tmp/stray"]


@pytest.fixture
def installed(cluster_programs, tmp_path):
    """The steps of docs/install.md, with each Pod run from its image."""
    sandbox = Sandbox(tmp_path / "sandbox")
    sandbox.up(["east"], bare=True)
    with sandbox.owned(), contextlib.ExitStack() as stack:

        def start(cluster, name, *more_args):
            container = stack.enter_context(start_pod(cluster, name, tmp_path / name, *more_args))
            stack.callback(lambda: print(container.log.read_text()))
            return container

        home = Client(sandbox.layout, "hub", "helmspoke-system")
        sessions, enrolment, webhooks = (free_address() for _ in range(3))
        hub_metrics, agent_metrics = free_address(), free_address()
        provider = stack.enter_context(running_provider())
        oidc = {"issuer": provider.url, "clientId": "console"}
        values = {
            "image": {"tag": TAG},
            "console": {"enabled": True, "url": "https://helmspoke.example.com", "oidc": oidc},
            "address": sessions,
            "enrollAddress": enrolment,
            "notificationHosts": ["127.0.0.1"],
            "extraArgs": [
                f"--webhook-listen={webhooks}",
                f"--listen={sessions}",
                f"--enroll-listen={enrolment}",
                f"--metrics-listen={hub_metrics}",
            ],
            "agentValues": {"extraArgs": [f"--metrics-listen={agent_metrics}"]},
        }
        install = ("install", "helmspoke", MANIFESTS / "hub", "--create-namespace", "--values=-")
        home.helm(*install, stdin=json.dumps(values))
        hub = start(home, "helmspoke-hub")
        eventually(lambda: home.find("ConfigMap", "helmspoke-hub"), timeout=60)

        east = Client(sandbox.layout, "east", "helmspoke-agent")
        add = ("cluster", "add", "east", "--access=apps")
        printed = run(sys.executable, "-m", "helmspoke_cli", *add, env=home.env).stdout
        run(*shlex.split(printed), env=east.env)
        agent = start(east, "helmspoke-agent")
        eventually(lambda: sandbox.connected("east"), timeout=60)
        fleet = Fleet(sandbox, "apps").open()
        yield SimpleNamespace(
            fleet=fleet,
            hub=hub,
            agent=agent,
            metrics=(hub_metrics, agent_metrics),
            webhooks=f"http://{webhooks}",
            start_console=partial(start, home, "helmspoke-console"),
        )


def test_the_images_carry_a_release_under_its_own_account(installed, programs):
    fleet, agent = installed.fleet, installed.agent
    fleet.east.kubectl("create", "serviceaccount", "deployer")
    account = "--serviceaccount=apps:deployer"
    fleet.east.kubectl("create", "rolebinding", "deployer", "--clusterrole=admin", account)
    chart = fleet.chart(chart_files(), verify={"secretRef": {"name": "signers"}})
    fleet.hub.secret("signers", {"key.asc": sign_head(fleet, chart, programs("gnupg"))})
    role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: taken}"
    overreaching = fleet.chart(chart_files({"role.yaml": role}))
    config = fleet.oci("config", {"values.yaml": "colour: red"})

    web = create(
        fleet,
        "web",
        chart,
        valuesRef=[config.ref],
        commonMetadata={"labels": {"through": "plugin"}},
        postRenderers=[{"kustomize": {"patches": [PATCH]}}],
        healthCheckExprs=[{"apiVersion": "v1", "kind": "ConfigMap", "current": "has(data.chart)"}],
    )
    after_web = [{"name": "web", "healthy": True, "readyExpr": "dep.spec.cluster == 'east'"}]
    refused = create(fleet, "refused", overreaching, dependsOn=after_web)

    web.echoes({"colour": "red"}).ready()
    echo = fleet.east.get("ConfigMap", "web")
    assert (echo["metadata"]["labels"]["through"], echo["data"]["patched"]) == ("plugin", "yes")
    refused.until(lambda: "serviceaccount:apps:deployer" in refused.condition().get("message", ""))
    refused.patch(suspend=True)
    assert fleet.east.find("ClusterRole", "taken") is None
    plan_and_gate(fleet, chart)
    push_decrypt_and_alert(fleet, installed.webhooks)
    see_the_console(fleet, installed.start_console)
    for address in installed.metrics:
        assert get(address, "/readyz") == (200, "ok\n")
        assert scrape(address).value("helmspoke_leader") == 1

    # SIGTERM reaches the agent and not Helm, so an upgrade that is waiting can still finish.
    web.patch(values={"workload": "hang"}, **HELM_WAITS)
    eventually(lambda: fleet.east.list("Pod", "release=web"))
    agent.terminate()
    eventually(lambda: get(installed.metrics[1], "/readyz")[0] == 503)
    fleet.east.set_outcome("web", "ready")
    assert agent.wait() == 0
    assert web.statuses() == ["superseded", "deployed"]

    installed.hub.terminate()
    assert installed.hub.wait() == 0
    for container in (installed.hub, agent):
        assert container.stray_files() == []
        assert all(json.loads(line) for line in container.log.read_text().splitlines())


def create(fleet, name, chart, **spec):
    spec = {"cluster": "east", "serviceAccountName": "deployer", **spec}
    spec |= chart.spec() if chart else {}
    body = {"apiVersion": "helmspoke.io/v1", "kind": "HelmRelease", "metadata": {"name": name}}
    return Release(fleet, name, fleet.hub.create(body | {"spec": spec}))


def see_the_console(fleet, start):
    address = free_address()
    console = start(f"--listen={address}", f"--public-url=http://{address}")
    bind(fleet, "helmspoke-viewer", kind="User", name="oidc:viewer@example.com")
    eventually(lambda: f"http://{address}/" in console.log.read_text(), timeout=60)
    viewer = Visitor(f"http://{address}")
    viewer.sign_in("viewer@example.com")

    eventually(lambda: "/releases/apps/web" in viewer.ask("/releases").text)
    assert "data-stale" not in viewer.ask("/").text
    assert viewer.ask("/static/theme.css").ok
    console.terminate()
    assert (console.wait(), console.stray_files()) == (0, [])


def plan_and_gate(fleet, chart):
    """A plan needs both images, and a window needs the hub's time zones."""
    sets = Sets(fleet)
    sets.join("east")
    window = {"schedule": "* * * * *", "duration": "1h", "timeZone": "Asia/Kolkata"}
    wave = {"name": "all", "clusterSelector": {}, "windows": [window]}
    manifest = sets.manifest("shop", chart=chart, rollout={"waves": [wave]})
    args = ("plan", "-n", fleet.namespace, "-f", "-")
    planned = fleet.helmspoke(*args, stdin=json.dumps(manifest), check=False)
    assert "ConfigMap" in planned.stdout, planned
    fleet.hub.create(manifest)
    ReleaseSet(fleet, "shop").ready(ready=1)


def push_decrypt_and_alert(fleet, webhooks):
    """These need the hub's webhook port, the agent's kustomize and sops, and the hub's apprise."""
    key = AgeKey.generate()
    fleet.east.secret("sops-age", {"age.agekey": key.file})
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: '0042'}}"
    files = {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": key.encrypt(secret, ONLY_DATA)}
    source = fleet.git("plain", files, interval="1h")
    create(fleet, "plain", None, manifests={"sourceRef": source.ref}, decryption=DECRYPTION).ready()
    assert fleet.east.data("Secret", "login") == {"pin": "0042"}

    with Endpoint() as chat:
        specs = {
            "Provider": {"type": "apprise", "address": f"json://{chat.host}/"},
            "Alert": {
                "providerRef": {"name": "chat"},
                "eventSources": [{"kind": "HelmRelease", "name": "plain"}],
            },
        }
        for kind, spec in specs.items():
            head = {"apiVersion": "notifications.helmspoke.io/v1", "kind": kind}
            fleet.hub.create(head | {"metadata": {"name": "chat"}, "spec": spec})
        hook = Hook.create(fleet, "github", [source.ref])
        source.push(files | {"a.yaml": "kind: ["})
        assert hook.push(url=webhooks) == 200
        eventually(lambda: any(b"invalid YAML" in request.body for request in chat.requests))


def sign_head(fleet, chart, gnupg):
    """Put a signed commit on top of the chart's repository, and return the public key."""
    bare = fleet.sandbox.layout.git / chart.source.url.removeprefix(f"{fleet.publisher.git_url}/")
    with tempfile.TemporaryDirectory() as home:  # A short path, as GnuPG puts sockets there.
        env = {"GNUPGHOME": home, "PATH": f"{gnupg}{os.pathsep}{os.environ['PATH']}"}
        gpg = (gnupg / "gpg", "--batch", "--passphrase", "")
        git = ("git", "-C", bare, "-c", "user.name=signer", "-c", "user.email=signer@localhost")
        try:
            run(*gpg, "--quick-generate-key", "signer", "ed25519", env=env)
            signed = run(*git, "commit-tree", "-Ssigner", "-mSigned", "HEAD^{tree}", env=env)
            run(*git, "update-ref", "HEAD", signed.stdout.strip(), env=env)
            return run(*gpg, "--armor", "--export", "signer", env=env).stdout
        finally:
            run(gnupg / "gpgconf", "--kill", "gpg-agent", env=env)
