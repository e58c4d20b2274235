"""`helmspoke bootstrap` on real clusters."""

import base64
import gzip
import json
import os

import pytest

from helmspoke_cli.bootstrap import agent as chart_agent
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_sandbox import services
from helmspoke_sandbox.layout import Installation
from tests.gitops.support import Repository, config_map, git_repository, written
from tests.harness import eventually, run
from tests.harness.private_servers import front
from tests.sources import servers
from tests.sources.certificates import Authority

GREEN = Installation("green")


def needs_the_hub_enrolled(fleet):
    fleet.manifest("any", "hub")


def contents_in_plan(client, release_label=None):
    """What a ReleasePlan of the branch `next` has as the `content` of each changed object."""
    metadata = {"name": "next", "labels": {RELEASE_LABEL: release_label} if release_label else {}}
    spec = {"objects": [{"kind": "GitRepository", "name": "fleet", "ref": "next"}]}
    client.create(
        {"apiVersion": "helmspoke.io/v1", "kind": "ReleasePlan", "metadata": metadata, "spec": spec}
    )
    (group,) = eventually(lambda: client.get("ReleasePlan", "next").get("status", {}).get("groups"))
    assert group.get("onHub"), group
    return {f"{each['kind']} {each['name']}": each.get("content") for each in group["objects"]}


@pytest.mark.concurrent
def test_a_private_encrypted_repository_is_synced_and_a_second_run_changes_nothing(
    fleet, hub_cli, tmp_path
):
    needs_the_hub_enrolled(fleet)
    key, password = tmp_path / "key.txt", tmp_path / "password"
    recipient = run("age-keygen", "-o", key).stderr.split()[-1]

    def encrypted(body):
        (tmp_path / "plain.json").write_text(json.dumps(body))
        sops = ("sops", "encrypt", f"--age={recipient}", "--encrypted-regex=^password$")
        return run(*sops, tmp_path / "plain.json").stdout

    secret = config_map("db") | {"kind": "Secret", "stringData": {"password": "opened-by-sops"}}
    repository = Repository(
        fleet, {"specs/db.json": encrypted(secret), "b/a.yaml": [config_map("b")]}
    )
    authority = Authority(tmp_path)
    with front(fleet, "git", servers.basic_auth, tls=authority.server_context()) as server:
        url = repository.url.replace(fleet.publisher.git_url, server.url)
        flags = [*repository.flags(url=url), f"--sops-key-file={key}", "--interval=1h"]
        flags += [f"--username={servers.USERNAME}", f"--password-file={password}"]
        flags += [f"--ca-file={tmp_path / 'ca.crt'}"]

        repository.push({"specs/source.yaml": [git_repository("fleet", url=url, interval="2h")]})

        password.write_text("mistyped")
        assert "SourceNotReady" in hub_cli(*flags, code=3).err
        password.write_text(servers.PASSWORD + "\n")
        first = hub_cli(*flags)

        assert "Updated Secret" in first.out and "The hub follows ./specs" in first.out
        assert servers.PASSWORD not in first.out + first.err
        assert fleet.hub.data("Secret", "db") == {"password": "opened-by-sops"}
        taken_over = fleet.hub.get("GitRepository", "fleet")["spec"]
        assert (taken_over["interval"], taken_over["secretRef"]["name"]) == ("2h", "fleet-git")
        before, cluster = written(fleet.hub), fleet.hub.get("TargetCluster", "hub")
        assert "Nothing to change" in hub_cli(*flags).out
        refused = hub_cli(*flags, "--path=b", code=1).err
        assert "spec.manifests.path is ./specs, and the flags say ./b" in refused
        assert written(fleet.hub) == before and fleet.existing("fleet").statuses() == ["deployed"]
        now = fleet.hub.get("TargetCluster", "hub")
        assert now["metadata"]["annotations"] == cluster["metadata"]["annotations"]

        # A plan carries a whole object only if it is no Secret, and has nothing decrypted.
        plain = [config_map("open", a="b"), secret | {"metadata": {"name": "plain"}}]
        closed = encrypted(config_map("closed", a="b", password="abc"))
        repository.push({"specs/plain.yaml": plain, "specs/closed.json": closed}, branch="next")
        contents = contents_in_plan(fleet.hub)
        assert json.loads(contents.pop("ConfigMap open")) == plain[0]
        assert contents == {"ConfigMap closed": None, "Secret plain": None}


@pytest.mark.concurrent
def test_update_moves_a_working_sync_to_another_branch_and_folder(fleet, hub_cli):
    needs_the_hub_enrolled(fleet)
    repository = Repository(fleet, {"specs/a.yaml": [config_map("old")]})
    repository.push({"other/a.yaml": [config_map("new")]}, branch="next")
    hub_cli(*repository.flags())

    moved = hub_cli(*repository.flags("other"), "--branch=next", "--update").out

    assert "./specs -> ./other" in moved and ", at next@sha1:" in moved
    assert fleet.hub.find("ConfigMap", "new") and not fleet.hub.find("ConfigMap", "old")


@pytest.mark.concurrent
def test_a_run_that_can_not_succeed_changes_nothing(fleet, hub_cli):
    needs_the_hub_enrolled(fleet)
    flags = ["bootstrap", "--url=http://127.0.0.1/a.git", "--path=a", f"-n{fleet.namespace}-new"]
    for more, words in [
        ("--cluster=other", "is enrolled as hub"),
        ("--secret-ref=absent", "does not exist: create it first"),
        ("--hub-namespace=default", "no hub has started"),
    ]:
        assert words in hub_cli(*flags, more, code=1).err
    assert not fleet.hub.find("Namespace", f"{fleet.namespace}-new")


@pytest.fixture
def new_hub(fleet):
    """A hub that has no cluster yet, the flags that choose it, and a client for its sync."""
    namespace, sandbox = f"{fleet.namespace}-sync", fleet.sandbox
    watched = ["--watch-release-labels=green", f"--watch-namespaces={namespace}"]
    sandbox.add_installation(GREEN, [], watched)
    repository = Repository(fleet, {"specs/a.yaml": [config_map("synced", a="b")]})
    repository.push({"specs/b.yaml": [git_repository("more", url=repository.url)]}, branch="next")
    chosen = [f"--hub-namespace={GREEN.hub_namespace}", "--release-label=green", f"-n{namespace}"]
    had_cluster = fleet.hub.find("TargetCluster", "hub")
    yield [*repository.flags(), *chosen], fleet.hub.within(namespace)
    sandbox.remove(*(name for name in sandbox.processes.names() if name.startswith("green-")))
    synced = fleet.hub.within(namespace)
    for release in synced.list("HelmRelease"):
        synced.patch("HelmRelease", release["metadata"]["name"], {"metadata": {"finalizers": None}})
    fleet.hub.delete("Namespace", namespace)
    fleet.hub.kubectl(
        "delete", "--ignore-not-found", "targetcluster", "home", *([] if had_cluster else ["hub"])
    )
    if had_cluster:
        fleet.hub.kubectl("annotate", "targetcluster", "hub", "enrolment.helmspoke.io/green-")
        eventually(lambda: len(fleet.hub.get("TargetCluster", "hub")["status"]["agents"]) == 1)


def test_a_new_hub_gets_its_agent_from_the_chart_and_in_a_sandbox_as_a_process(
    fleet, hub_cli, new_hub, monkeypatch
):
    flags, synced = new_hub
    sandbox, home = fleet.sandbox, fleet.hub.within(GREEN.agent_namespace)
    ports = [{"name": "tls-sessions", "port": 443}, {"name": "tls-enroll", "port": 8444}]
    service = {"kind": "Service", "metadata": {"name": "helmspoke-hub"}, "spec": {"ports": ports}}
    fleet.hub.within(GREEN.hub_namespace).apply({"apiVersion": "v1"} | service)
    with_chart = [*flags, "--cluster=home"]

    def installed():
        cluster = fleet.hub.get("TargetCluster", "home")["metadata"]["annotations"]
        return written(home, ["Secret"]), written(synced), cluster

    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.devnull)
        assert "helm is needed" in hub_cli(*with_chart, code=1).err
        assert not fleet.hub.find("TargetCluster", "home")
    with monkeypatch.context() as patch:  # The run ends between the token and Helm.
        patch.setattr(chart_agent, "_HELM_SECONDS", 0)
        assert "run this again" in hub_cli(*with_chart, code=1).err
    assert "give --cluster=home" in hub_cli(*flags, code=1).err
    assert "kubectl logs" in hub_cli(*with_chart, "--timeout=0", code=4).err
    args = home.get("Deployment", "helmspoke-agent")["spec"]["template"]["spec"]["containers"][0][
        "args"
    ]
    assert "--hub-address=helmspoke-hub.green-system.svc:443" in args
    assert "--enroll-address=helmspoke-hub.green-system.svc:8444" in args
    token, before = home.data("Secret", "helmspoke-agent-token")["token"], installed()
    # The agent has not enrolled, but its token says what the cluster is called.
    for again in (with_chart, flags):
        assert "Nothing to change" in hub_cli(*again, "--no-wait").out
    assert installed() == before

    # Helm was killed before it could record its success.
    record = home.get("Secret", "sh.helm.release.v1.helmspoke-agent.v1")
    home.patch("Secret", record["metadata"]["name"], _as_pending(record))
    assert "Installed the agent" in hub_cli(*with_chart, "--no-wait").out
    assert (
        json.loads(home.helm("status", "helmspoke-agent", "-ojson"))["info"]["status"] == "deployed"
    )
    assert home.data("Secret", "helmspoke-agent-token")["token"] == token

    # No Pod runs here, so a process with the Pod's account and token stands in for it.
    kubeconfig = sandbox.account_kubeconfig("hub", GREEN.agent_namespace, "helmspoke-agent")
    agent_flags = [f"--token={token}", "--plans=paths"]
    stand_in = services.agent(sandbox.layout, GREEN, "home", kubeconfig, agent_flags)
    sandbox.supervisor.together(lambda: sandbox.supervisor.add(stand_in))
    eventually(lambda: sandbox.connected("home", GREEN))
    assert "The hub follows" in hub_cli(*flags).out  # It finds the cluster's name by itself.
    assert synced.data("ConfigMap", "synced") == {"a": "b"}
    # With --plans=paths, no spec leaves the cluster whole.
    assert contents_in_plan(synced, "green") == {"GitRepository more": None}

    sandbox.remove(stand_in.name)
    fleet.hub.delete("TargetCluster", "home")
    home.delete("Lease", "")
    in_sandbox = hub_cli(
        *flags, "--name=second", f"--kubeconfig={fleet.hub.kubeconfig}", "--no-wait"
    )
    assert "as the sandbox's service green-agent-hub" in in_sandbox.out
    assert sandbox.connected("hub", GREEN)


def _as_pending(record):
    release = json.loads(
        gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"])))
    )
    release["info"]["status"] = "pending-install"
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode())))
    return {
        "metadata": {"labels": {"status": "pending-install"}},
        "data": {"release": packed.decode()},
    }
