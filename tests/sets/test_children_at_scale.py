"""The number of writes that a set with many members causes."""

from tests.sets.support import KIND, ReleaseSet

CLUSTERS = 220  # More children than one reconciliation writes.


def test_many_children_bring_few_writes_of_status(fleet, sets):
    sets.join("east")
    for number in range(CLUSTERS):
        sets.without_agent(number)
    since = fleet.hub.create(sets.manifest("web"))["metadata"]["resourceVersion"]
    web = ReleaseSet(fleet, "web").ready(updated=1, offline=CLUSTERS, ready=1)

    replay = f"{fleet.hub.path(KIND)}?watch=true&resourceVersion={since}&timeoutSeconds=1"
    writes = fleet.hub.kubectl("get", "--raw", replay).splitlines()
    assert 0 < len(writes) < CLUSTERS / 5
    assert {child["metadata"]["generation"] for child in web.children()} <= {1, 2}

    web.edit(deletionPolicy="Orphan").delete().gone()
