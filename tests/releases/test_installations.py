"""Two installations side by side, in one management cluster and one target."""

from tests.harness import eventually
from tests.harness.installations import BLUE, LABEL, holders, relabel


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
