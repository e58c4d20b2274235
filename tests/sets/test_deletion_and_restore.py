"""Only deleting a set uninstalls its children, and a restore changes nothing."""

from pathlib import Path

import pytest
import yaml

from tests.harness import eventually
from tests.sets.support import KIND, Sets, on_hub

CRD = Path(__file__).parents[2] / "manifests" / "crds" / "helmreleasesets.yaml"
RELEASE_LABEL = "helmspoke.io/release-label"


@pytest.mark.concurrent
def test_nothing_is_uninstalled_with_a_namespace_or_by_an_orphaning_deletion(fleet, sets):
    sets.join("east")
    other = Sets(fleet.new_namespace())
    other.label = sets.label
    swept, orphaning = other.create("swept"), sets.create("orphaning")
    detached = sets.create("detached")
    children = [each.ready().child("east") for each in (swept, orphaning, detached)]
    assert [child.statuses() for child in children] == [["deployed"]] * 3

    fleet.hub.delete("Namespace", other.fleet.namespace)
    swept.delete().gone()
    children[0].delete().gone()
    orphaning.edit(deletionPolicy="Orphan").delete().gone()
    fleet.hub.delete(KIND, "detached", propagationPolicy="Orphan")

    def finalizers():
        return (fleet.hub.find(KIND, "detached") or {}).get("metadata", {}).get("finalizers", ())

    detached.until(lambda: set(finalizers()) <= {"orphan"})
    assert "deletionTimestamp" not in children[2].reconcile().ready().get()["metadata"]
    assert [child.statuses() for child in children] == [["deployed"]] * 3


def test_a_deleted_cluster_leaves_its_child_as_an_orphan(fleet, sets):
    sets.join("east")
    spare = sets.without_agent("spare")
    web = sets.create("web").ready(updated=1, offline=1)

    fleet.hub.delete("TargetCluster", spare)

    web.ready(clusters=1, orphans=[spare])
    assert "deletionTimestamp" not in web.child(spare).get()["metadata"]


@pytest.mark.concurrent
def test_children_follow_a_relabelled_set_with_no_new_revision(fleet, sets):
    sets.join("east")
    web = sets.create("web").ready()
    east = web.child("east")

    web.patch_metadata(labels={RELEASE_LABEL: "blue"})
    web.until(lambda: not any(o["metadata"].get("finalizers") for o in (web.get(), east.get())))
    assert east.get()["metadata"]["labels"][RELEASE_LABEL] == "blue"

    web.patch_metadata(labels={RELEASE_LABEL: None})
    web.until(lambda: east.get()["metadata"].get("finalizers"))
    assert east.reconcile().ready().statuses() == ["deployed"]


@pytest.mark.usefixtures("blue")
def test_another_installation_takes_over_a_set_with_its_pending_change(fleet, sets):
    sets.join("east")
    config = fleet.git("config", {"values.yaml": "file: 1"})
    fleet.hub.config_map("shared", {"value": "1"})
    reads = {"valuesRef": [config.ref], "valuesFrom": [on_hub("ConfigMap", "shared", "map")]}
    web = sets.create("web", reads).ready()
    east = web.child("east")
    web.patch(paused=True).ready()
    fleet.hub.config_map("shared", {"value": "2"})
    config.push({"values.yaml": "file: 2"})
    web.wait("Paused")

    web.patch_metadata(labels={RELEASE_LABEL: "a"})

    def held_by(installation):
        finalizers = [each["metadata"].get("finalizers") for each in (web.get(), east.get())]
        return finalizers == [[f"finalizers.helmspoke.io/{installation}"]] * 2

    web.until(lambda: held_by("blue"))
    assert east.reconcile().ready().statuses() == ["deployed"]
    web.patch(paused=False)
    east.echoes({"file": 2, "map": 2})
    web.ready().patch_metadata(labels={RELEASE_LABEL: None}).until(lambda: held_by("helmspoke"))


def backup(release_set, *, with_revisions):
    secrets = release_set.secrets() if with_revisions else []
    objects = [*({"apiVersion": "v1", "kind": "Secret"} | s for s in secrets)]
    objects += [*release_set.children(), release_set.get()]
    kept = ("name", "labels", "annotations")
    return [
        {name: value for name, value in each.items() if name != "status"}
        | {"metadata": {name: value for name, value in each["metadata"].items() if name in kept}}
        for each in objects
    ]


def wipe(fleet):
    for kind in (KIND, "HelmRelease", "Secret"):
        for each in fleet.hub.list(kind, "" if kind == KIND else "helmspoke.io/set"):
            fleet.hub.patch(kind, each["metadata"]["name"], {"metadata": {"finalizers": None}})
            fleet.hub.delete(kind, each["metadata"]["name"])


def test_an_old_backup_is_held_and_a_current_one_is_taken_silently(fleet, sets):
    sets.join("east", ring="canary")
    sets.join("west")
    config = fleet.oci("config", {"values.yaml": "file: 1"})
    fleet.hub.config_map("shared", {"value": "1"})
    reads = {"valuesRef": [config.ref], "valuesFrom": [on_hub("ConfigMap", "shared", "map")]}
    old = sets.create("old", reads | {"values": {"v": 1}}, rollout=sets.canary())
    same = sets.create("same", reads, rollout=sets.canary())
    bare = sets.create("bare", reads, rollout=sets.canary())
    saved = backup(old.ready(), with_revisions=True)
    saved += backup(bare.ready(), with_revisions=False)[-1:]  # The set, without its children.
    old.edit(values={"v": 2}).ready()
    saved += backup(same.ready(), with_revisions=False)

    with fleet.stopped("hub"):
        wipe(fleet)
        for each in saved:
            fleet.hub.create(each)

    same.ready(ready=2)
    assert [same.child(c).statuses() for c in ("east", "west")] == [["deployed"]] * 2
    old.wait("HeldAfterRestore", failed=2)

    bare.wait("HeldAfterRestore").request("accept").ready(ready=2)
    assert [bare.child(c).statuses() for c in ("east", "west")] == [["deployed"]] * 2

    # A newer file must not carry the old template in with it.
    config.push({"values.yaml": "file: 2"})
    same.child("west").echoes({"file": 2, "map": 1})
    assert [old.child(c).echoed()["v"] for c in ("east", "west")] == [2, 2]

    old.patch(rollout=sets.canary(soak="1h")).wait("Soaking")
    assert [old.child(c).echoed()["v"] for c in ("east", "west")] == [1, 2]
    old.patch(rollout=sets.canary()).ready(heldAt=None)
    old.child("west").echoes({"v": 1, "file": 2, "map": 1})


def test_deleting_the_definition_of_sets_leaves_their_children(fleet, sets):
    sets.join("east")
    east = sets.create("web").ready().child("east")
    definition = yaml.safe_load(CRD.read_text())
    name = definition["metadata"]["name"]

    try:
        fleet.hub.delete("CustomResourceDefinition", name)
        eventually(lambda: not fleet.hub.find("CustomResourceDefinition", name))
    finally:
        fleet.hub.apply(definition)
        eventually(lambda: fleet.hub.list(KIND) == [])

    assert east.reconcile().ready().statuses() == ["deployed"]
    uid = east.get()["metadata"]["uid"]
    sets.create("web").ready()
    assert (east.get()["metadata"]["uid"], east.statuses()) == (uid, ["deployed"])
