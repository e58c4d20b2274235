"""examples/gates on four clusters: a crash in a soak, a fix at two gates, and an emergency."""

from pathlib import Path

import yaml

from helmspoke_sandbox.publish import read_files
from tests.sets.support import ReleaseSet

EXAMPLE = Path(__file__).parents[2] / "examples" / "gates"
CLUSTERS = ("east", "west", "north", "hub")
OPEN = {"schedule": "* * * * *", "duration": "1h"}
CLOSED = {"schedule": "0 2 29 2 *", "duration": "1s", "timeZone": "Europe/Berlin"}


def test_a_crash_goes_back_by_itself_its_fix_waits_and_an_emergency_rollback_holds(fleet, sets):
    text = (EXAMPLE / "shop.yaml").read_text().replace("${REGISTRY}", fleet.publisher.registry)
    source, manifest = yaml.safe_load_all(text)
    canary, prod = manifest["spec"]["rollout"]["waves"]
    shop = ReleaseSet(fleet, "shop")

    def publish(version):
        chart = f"apiVersion: v2\nname: shop\nversion: {version}\n"
        fleet.publisher.push_chart("gates", read_files(EXAMPLE / "chart") | {"Chart.yaml": chart})

    def apply(soak, window):
        canary["soak"], prod["windows"] = soak, [window]
        fleet.hub.apply(manifest)

    def helmspoke(verb, *args):
        return fleet.helmspoke(verb, "set/shop", "-n", fleet.namespace, *args, check=False)

    def versions():
        pods = (fleet.cluster(n).get("Deployment", "shop")["spec"]["template"] for n in CLUSTERS)
        return [pod["spec"]["containers"][0]["image"].partition(":")[2] for pod in pods]

    def uids():
        return [fleet.cluster(n).get("Deployment", "shop")["metadata"]["uid"] for n in CLUSTERS]

    for cluster in CLUSTERS:
        sets.describe(cluster, {"shop": "yes", "ring": "0" if cluster == "east" else "1"})
    publish("1.0.0")
    fleet.hub.apply(source)
    apply("0s", OPEN)
    revision = shop.wait("AwaitingApproval").status["revision"]
    approval = {"set": "shop", "wave": "prod", "revision": revision, "by": whoami(fleet)}
    body = {"apiVersion": "helmspoke.io/v1", "kind": "Approval", "metadata": {"name": "first"}}
    fleet.hub.create(body | {"spec": approval})
    good, installed = shop.ready(ready=4).status["revision"], uids()

    apply("1h", CLOSED)
    publish("1.1.0")
    shop.wait("Soaking", updated=1)
    fleet.east.set_outcome("shop", "fail")
    shop.wait("RolledBack", "east: Degraded", revision=good, ready=4)
    assert versions() == ["1.0.0"] * 4
    assert shop.child("west").statuses() == ["deployed"]

    apply("0s", CLOSED)
    publish("1.1.1")
    fix = shop.wait("AwaitingApproval", wave="prod").status["revision"]
    approved = helmspoke("approve", "--yes")
    assert approved.returncode == 0 and "example/shop:1.1.1" in approved.stdout, approved
    opens = shop.wait("AwaitingWindow", "-02-29T01:00:00Z").status["nextWindow"]
    assert opens in helmspoke("why").stdout
    assert versions() == ["1.1.1", "1.0.0", "1.0.0", "1.0.0"]
    apply("0s", OPEN)
    shop.ready(ready=4, lastGoodRevision=fix)
    assert versions() == ["1.1.1"] * 4

    apply("1h", CLOSED)
    back = helmspoke("rollback", "--now", "--wait")
    assert back.returncode == 0, back
    assert versions() == ["1.0.0"] * 4

    # It holds through a tool that replaces the set, a restart of the hub, and a newer version.
    publish("1.1.2")
    live = {"resourceVersion": shop.get()["metadata"]["resourceVersion"]}
    fleet.hub.kubectl(
        "replace",
        "-f",
        "-",
        stdin=yaml.safe_dump(manifest | {"metadata": live | manifest["metadata"]}),
    )
    with fleet.stopped("hub", kill=True):
        assert "helmspoke.io/rollbackAt" not in shop.get()["metadata"].get("annotations", {})
    east = shop.child("east")
    east.until(lambda: east.get()["status"]["sources"][0].get("newest", "").startswith("1.1.2"))
    shop.request("still").wait("RolledBack", revision=good, ready=4, lastHandledReconcileAt="still")
    assert versions() == ["1.0.0"] * 4
    assert [(each["action"], each["result"]) for each in reversed(shop.status["history"])] == [
        ("Rollout", "Succeeded"),
        *[("Rollout", "RolledBack"), ("Rollback", "Succeeded")] * 2,
    ]
    assert helmspoke("history").stdout.count(approval["by"]) == 3
    events = {e["reason"] for e in fleet.hub.list("Event") if e["involvedObject"]["name"] == "shop"}
    assert events >= {
        *("RolloutStarted", "WaveStarted", "Soaking", "WavePassed", "AwaitingApproval"),
        *("WaveApproved", "AwaitingWindow", "RolloutSucceeded", "RollingBack", "RolledBack"),
    }

    assert uids() == installed, "no rollback has uninstalled anything"

    assert helmspoke("resume").returncode == 0
    shop.wait("Soaking", updated=1)
    assert versions() == ["1.1.2", "1.0.0", "1.0.0", "1.0.0"]
    assert all("helmspoke.io/lapsed" in a["metadata"]["labels"] for a in fleet.hub.list("Approval"))
    shop.delete().gone()
    assert not (shop.secrets() or fleet.hub.list("Approval"))


def whoami(fleet):
    return fleet.hub.kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}")
