"""examples/fleet on four clusters, through a bad file, an outage, a restart and a typo."""

from pathlib import Path

import yaml

from helmspoke_sandbox.publish import read_files
from tests.sets.support import ReleaseSet

EXAMPLE = Path(__file__).parents[2] / "examples" / "fleet"
USERS = yaml.safe_load((EXAMPLE / "config" / "users.yaml").read_text())


def bindings(fleet, cluster):
    found = fleet.cluster(cluster).list("ClusterRoleBinding", f"example.com/cluster={cluster}")
    return {user["name"]: b["roleRef"]["name"] for b in found for user in b.get("subjects") or ()}


def test_a_bad_file_stops_at_the_canary_and_its_fix_reaches_every_cluster(fleet, sets):
    def push(users):
        return fleet.publisher.push_artifact("fleet/users", {"users.yaml": yaml.safe_dump(users)})

    def pins(cluster):
        return [
            pin["revision"].rpartition("@")[2] for pin in rbac.child(cluster).get()["spec"]["pins"]
        ]

    fleet.publisher.push_chart("fleet", read_files(EXAMPLE / "chart"))
    first = push(USERS)
    sets.describe("east", {"env": "prod", "ring": "0"})
    sets.describe("west", {"env": "prod", "regulated": "true"})
    sets.describe("north", {"env": "prod"})
    text = (EXAMPLE / "fleet.yaml").read_text().replace("${REGISTRY}", fleet.publisher.registry)
    fleet.hub.kubectl("apply", "-f", "-", stdin=text)
    rbac = ReleaseSet(fleet, "rbac").ready(clusters=3, updated=3, ready=3)
    fleet.hub.kubectl("wait", "helmreleaseset/rbac", "--for=condition=Ready", "--timeout=60s")
    granted = {
        "oncall@example.com": "admin",
        "deploy@example.com": "edit",
        "audit@example.com": "view",
    }
    assert bindings(fleet, "east") == bindings(fleet, "north") == granted
    assert bindings(fleet, "west") == granted | {"deploy@example.com": "view"}
    good = rbac.status["revision"]

    with fleet.stopped("agent-north"):
        with fleet.restarted("hub", "--offline-after=6s"):
            # Outside `under`, this would make every auditor a cluster-admin.
            bad = push(USERS | {"roles": {"auditor": "cluster-admin"}})
            stopped = {"wave": "canary", "updated": 1, "failed": 1, "lastGoodRevision": good}
            rbac.wait("RolloutFailed", "east", "is not one of", offline=1, **stopped)
            rbac.child("north").wait("ClusterOffline")
        assert [(f["cluster"], f["reason"]) for f in rbac.status["failures"]] == [
            ("east", "UpgradeFailed")
        ]

        # The hub has restarted, and still knows what is good for a cluster that joins.
        sets.describe("hub", {"env": "prod"})
        rbac.child("hub").ready()
        assert bindings(fleet, "hub") == granted
        rbac.wait("RolloutFailed", clusters=4, **stopped)
        assert bad in pins("east")
        assert all(first in pins(cluster) for cluster in ("west", "north", "hub"))

        push(USERS | {"intern@example.com": "auditor"})
        rbac.ready(ready=3, offline=1, failed=0)
        assert all("intern@example.com" in bindings(fleet, c) for c in ("east", "west", "hub"))
        assert bindings(fleet, "north") == granted

    rbac.ready(ready=4, updated=4, offline=0)
    assert bindings(fleet, "north") == granted | {"intern@example.com": "view"}
    children = {cluster: rbac.child(cluster) for cluster in ("east", "west", "north", "hub")}
    for cluster in ("west", "north", "hub"):
        assert children[cluster].statuses() == ["superseded", "deployed"]

    uids = [child["metadata"]["uid"] for child in rbac.children()]
    rbac.patch(clusterSelector={"matchLabels": {"env": "prdo"}})
    rbac.wait("NoClusters", clusters=0, orphaned=4, orphans=sorted(children))
    rbac.patch(clusterSelector={"matchLabels": {"env": "prod"}}).ready(ready=4, orphaned=0)
    assert [child["metadata"]["uid"] for child in rbac.children()] == uids
    assert children["west"].statuses() == ["superseded", "deployed"]

    rbac.delete().gone()
    assert not any(bindings(fleet, cluster) for cluster in children)
    assert not rbac.children() and not rbac.secrets()
