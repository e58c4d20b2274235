"""`why --live`, from the command through the hub to the agent."""

import asyncio
import json
from functools import partial

import pytest

from helmspoke_core.api.kinds import RELEASE_INSPECTION, Key
from helmspoke_core.kube.client import connect
from helmspoke_core.service import background
from helmspoke_hub.reconcile.questions import QuestionController
from helmspoke_sandbox.rest import ApiError
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import ECHO, chart_files, eventually, hook, objects_in
from tests.harness.tenancy import confined

PASSWORD = "correct-horse-battery"
LOGIN = {"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "password"}
RBAC = "rbac.authorization.k8s.io/v1"
MORE = """\
{apiVersion: v1, kind: Service, metadata: {name: gone}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}
"""


def live(cli, *args):
    return json.loads(cli("why", *args, "--live", "-o", "json").out)["live"]


def health(found):
    return {f"{each['kind']}/{each['name']}": each["health"] for each in found["objects"]}


def warn(client, about, message, **fields):
    involved = {name: about["metadata"][name] for name in ("name", "namespace", "uid")}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "test-"}}
    told = {"type": "Warning", "reason": "BackOff", "message": message, **fields}
    client.create(event | told | {"involvedObject": involved | {"kind": "Pod"}})


def inspection(name, release="web"):
    body = {"apiVersion": "helmspoke.io/v1", "kind": "ReleaseInspection"}
    return body | {"metadata": {"name": name}, "spec": {"release": release}}


def test_it_shows_what_the_release_owns_and_no_secret_or_escape(hub_cli, fleet):
    east = fleet.east
    east.secret("login", {"password": PASSWORD})
    chart = fleet.chart(chart_files(ECHO | {"more.yaml": MORE}))
    web = fleet.release("web", chart=chart, values={"workload": "ready"}, valuesFrom=[LOGIN])
    hooked = fleet.chart(chart_files({"hook.yaml": hook("pre-install")}))
    job = fleet.release("job", chart=hooked, values={"hook": "fail"})
    fleet.release("late", dependsOn=[{"name": "absent"}]).wait("DependencyNotReady")
    web.ready()
    [pod] = east.list("Pod", "release=web")
    # This Pod matches the Deployment's selector, and is not its ReplicaSet's.
    stranger = east.create(
        {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}}
        | {"metadata": {"name": "stranger", "labels": {"release": "web"}}}
    )
    warn(east, stranger, "Not for this release")
    warn(east, pod, f"\x1b]0;title\x07 login with {PASSWORD} failed", count=-3)
    east.delete("Service", "gone")
    east.patch(
        "ConfigMap", "taken", {"metadata": {"annotations": {"meta.helm.sh/release-name": "b"}}}
    )
    east.set_outcome("web", "fail")

    eventually(lambda: health(live(hub_cli, "web"))["Deployment/web"] == "Failed")
    found, shown = live(hub_cli, "web"), hub_cli("why", "web", "--live").out

    assert list(health(found).items()) == [
        ("Deployment/web", "Failed"),
        ("Service/gone", "NotFound"),
        ("ConfigMap/web", "Current"),
    ]
    assert [(each["name"], each["owner"], each["message"]) for each in found["pods"]] == [
        (pod["metadata"]["name"], "Deployment/web", "container main is CrashLoopBackOff")
    ]
    kinds = {each["about"].partition("/")[0] for each in found["events"]}
    assert kinds == {"Deployment", "ReplicaSet", "Pod"}
    assert found["notes"] == ["Objects that don't belong to this release are left out"]
    assert "\\x1b]0;title\\x07 login with " in shown
    for unwanted in ("\x1b", PASSWORD, "stranger", "Not for this release"):
        assert unwanted not in shown
    job.wait("InstallFailed")
    eventually(lambda: health(live(hub_cli, "job")) == {"Pod/job-hook": "Failed"})
    assert "has not been sent" in hub_cli("why", "late", "--live", code=1).err
    assert fleet.hub.list("ReleaseInspection") == []

    # An agent that can't read the Secret after a restart still keeps its value out.
    east.delete("Secret", "login")
    with fleet.restarted("agent-east", "--helm-errors=reason-only"):
        eventually(lambda: "reason-only" in hub_cli("why", "web", "--live", code=1).err)
    shown = eventually(lambda: hub_cli("why", "web", "--live").out)
    assert "login with " in shown
    assert PASSWORD not in shown + fleet.logs("agent-east") + fleet.logs("hub")

    east.patch("ConfigMap", "web", {"metadata": {"finalizers": ["example.com/hold"]}})
    web.delete()
    eventually(lambda: health(live(hub_cli, "web")) == {"ConfigMap/web": "Terminating"})
    assert "held by example.com/hold" in hub_cli("why", "web", "--live").out
    east.patch("ConfigMap", "web", {"metadata": {"finalizers": None}})


def bind(fleet, account, kind, role):
    subject = {"kind": "ServiceAccount", "name": account, "namespace": fleet.namespace}
    binding = {"apiVersion": RBAC, "kind": "RoleBinding", "metadata": {"generateName": "test-"}}
    fleet.hub.create(binding | {"subjects": [subject], "roleRef": {"kind": kind, "name": role}})


def test_it_needs_its_own_right_and_sees_only_what_the_account_may(hub_cli, fleet, sets):
    reads = {"apiGroups": ["helmspoke.io"], "resources": ["helmreleases"], "verbs": ["*"]}
    fleet.hub.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "dev"}})
    fleet.hub.create(
        {"apiVersion": RBAC, "kind": "Role", "metadata": {"name": "dev"}, "rules": [reads]}
    )
    bind(fleet, "dev", "Role", "dev")
    kubeconfig = fleet.sandbox.account_kubeconfig("hub", fleet.namespace, "dev")
    dev = partial(hub_cli, "--kubeconfig", kubeconfig, "-n", fleet.namespace)
    fleet.release("far", sets.without_agent("far")).wait("ClusterOffline")
    with confined(fleet):
        fleet.release("web", values={"workload": "ready"}).ready()

        denied = dev("why", "web", "--live", code=1)
        assert "Ready" in denied.out
        assert "Ask for the rights to create, get and delete releaseinspections" in denied.err

        bind(fleet, "dev", "ClusterRole", "helmspoke-hub:helmspoke-system:inspector")
        assert len(eventually(lambda: live(dev, "web"))["pods"]) == 1
        assert "ClusterOffline" in dev("why", "far", "--live", code=1).err

        few = {"apiGroups": ["", "apps"], "resources": ["secrets", "deployments"], "verbs": ["*"]}
        fleet.east.patch("Role", "tenant", {"rules": [few]})
        eventually(lambda: not live(dev, "web")["pods"])
        found = live(dev, "web")
        assert health(found) == {"ConfigMap/web": "Forbidden", "Deployment/web": "Current"}
        assert [note.split()[0] for note in found["notes"]] == ["Events", "Pods", "ReplicaSets"]
        assert found["events"] == []

    fleet.hub.create(inspection("by-hand", "absent"))
    status = eventually(
        lambda: fleet.hub.get("ReleaseInspection", "by-hand")["status"].get("conditions")
    )
    assert "does not exist" in status[0]["message"]
    with pytest.raises(ApiError, match="answered only once"):
        fleet.hub.patch("ReleaseInspection", "by-hand", {"spec": {"release": "web"}})


def test_the_hub_works_without_the_crd_and_answers_once_it_is_there(hub_cli, fleet):
    [crd] = objects_in((MANIFESTS / "crds" / "releaseinspections.yaml").read_text())
    name = crd["metadata"]["name"]
    fleet.hub.delete("CustomResourceDefinition", name)
    try:
        eventually(lambda: not fleet.hub.find("CustomResourceDefinition", name))
        with fleet.stopped("hub"):
            web = fleet.release("web")
        web.ready()
        assert "upgrade the hub and its CRDs" in hub_cli("why", "web", "--live", code=1).err
        assert "no ReleaseInspection is answered until" in fleet.logs("hub")
    finally:
        fleet.hub.apply(crd)

    assert health(eventually(lambda: live(hub_cli, "web"))) == {"ConfigMap/web": "Current"}


async def test_a_flood_delays_only_its_own_namespace_and_is_collected(fleet):
    """The sandbox's hub leaves these alone, because their releases are another installation's."""
    other, asked = fleet.new_namespace(), []
    for each in (fleet, other):
        each.release("web", metadata={"labels": {"helmspoke.io/release-label": "nobody"}})
    kubeconfig = fleet.sandbox.account_kubeconfig("hub", "helmspoke-system", "helmspoke-hub")
    for number in range(60):
        fleet.hub.create(inspection(f"flood-{number:02}"))
    other.hub.create(inspection("one"))
    assert "conditions" not in other.hub.get("ReleaseInspection", "one")["status"]

    async def answer(body):
        asked.append(Key.of(body))

    async with connect(kubeconfig) as kube, background() as start:
        watched = (fleet.namespace, other.namespace)
        controller = QuestionController(
            kube, RELEASE_INSPECTION, answer, lifetime_seconds=3, namespaces=watched
        )
        start(controller.run())
        left = lambda: fleet.hub.list("ReleaseInspection") + other.hub.list("ReleaseInspection")  # noqa: E731
        await asyncio.to_thread(eventually, lambda: not left())

    assert Key(other.namespace, "one") in asked
    assert len(set(asked)) == len(asked) <= 1 + 10 + 3
