"""Two installations side by side, in one management cluster and one target."""

import pytest

from helmspoke_sandbox.layout import Installation
from tests.harness import eventually

BLUE = Installation("blue")
LABEL = "helmspoke.io/release-label"


@pytest.fixture
def blue(fleet):
    arguments = ["--watch-release-labels=a,b", f"--watch-namespaces={fleet.namespace}"]
    try:
        fleet.sandbox.add_installation(BLUE, ["east"], arguments)
        yield
    finally:
        fleet.sandbox.remove(BLUE.hub, BLUE.agent("east"))
        for release in fleet.hub.list("HelmRelease"):
            free = {"metadata": {"finalizers": None}}
            fleet.hub.patch("HelmRelease", release["metadata"]["name"], free)
        fleet.hub.kubectl("annotate", "targetclusters", "--all", "enrolment.helmspoke.io/blue-")
        eventually(lambda: len(fleet.hub.get("TargetCluster", "east")["status"]["agents"]) == 1)


def relabel(release, label):
    release.fleet.hub.patch("HelmRelease", release.name, {"metadata": {"labels": {LABEL: label}}})


def holders(release):
    """The installations whose agents have an assignment for it, and whose finalizers it has."""
    agents = {saved["namespace"].removesuffix("-agent") for saved in release.assignments()}
    return agents, {name.split("/")[1] for name in release.get()["metadata"].get("finalizers", [])}


def test_each_takes_only_its_own_releases_and_a_relabel_hands_one_over(fleet, blue):
    def labelled(label):
        return {"labels": {LABEL: label}}

    nobodys = fleet.release("nobodys", metadata=labelled("c"))
    elsewhere = fleet.new_namespace()
    unwatched = elsewhere.release("unwatched", metadata=labelled("a"))
    unseen = {"kind": "GitRepository", "name": "x", "namespace": elsewhere.namespace}
    reader = fleet.release(
        "reader", metadata=labelled("a"), valuesRef=[unseen | {"optional": True}]
    )
    plain = fleet.release("plain", values={"workload": "ready"})
    ours = fleet.release("ours", metadata=labelled("b"), dependsOn=[{"name": "plain"}]).ready()

    reader.wait("AccessDenied", "--watch-namespaces")
    assert holders(plain) == ({"helmspoke"}, {"helmspoke"})
    assert holders(ours) == ({"blue"}, {"blue"})
    for ignored in (nobodys, unwatched):
        assert (ignored.status, ignored.revisions()) == ({"observedGeneration": -1}, [])
    agents = fleet.hub.get("TargetCluster", "east")["status"]["agents"]
    assert [agent["installation"] for agent in agents] == ["blue", "helmspoke"]

    for label, installation in (("a", "blue"), (None, "helmspoke"), ("b", "blue")):
        relabel(plain, label)
        wanted = ({installation}, {installation})
        eventually(lambda wanted=wanted: holders(plain) == wanted, explain=plain.explain)
        assert plain.reconcile().ready().statuses() == ["deployed"]

    with fleet.stopped(BLUE.hub):  # Its agent never hears that the release was away.
        relabel(plain, None)
        plain.reconcile().ready()
        relabel(plain, "b")
        eventually(lambda: holders(plain)[0] == {"blue"})

    plain.patch(values={"v": 2}).echoes({"v": 2, "workload": "ready"})
    ours.delete()
    assert plain.delete().gone().revisions() == []
