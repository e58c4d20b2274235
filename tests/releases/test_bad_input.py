"""A mistake in a release is reported, harms nothing, and clears once it is fixed."""

import pytest

from helmspoke_sandbox.rest import ApiError
from tests.harness import chart_files


@pytest.mark.concurrent
def test_each_mistake_is_named_leaves_the_release_alone_and_clears_once_fixed(fleet):
    config = fleet.git("config", {"bad.yaml": "a: 1\nb: [\n"})
    chart = fleet.chart(via="http")
    fleet.east.config_map("site", {"other": "x"})
    fleet.hub.config_map("broken", {"values.yaml": "a: 1\n\tb: 2"})

    def from_(name, **more):
        return {"valuesFrom": [{"kind": "ConfigMap", "name": name, **more}]}

    def ref(path, name="config"):
        return {"valuesRef": [{"kind": "GitRepository", "name": name, "path": path}]}

    mistakes = {
        "source": (ref("new.yaml", "later"), "SourceNotReady", "GitRepository", "later"),
        "version": (chart.spec(version="2.x"), "SourceNotReady", "2.x", "1.0.0"),
        "file": (ref("new.yaml"), "ArtifactFailed", "config", "new.yaml"),
        "yaml": (ref("bad.yaml"), "ValuesError", "config", "bad.yaml", "line"),
        "key": (from_("site"), "ValuesError", "site", "values.yaml", "other"),
        "object": (from_("absent"), "ValuesError", "absent", "target cluster"),
        "hub-object": (from_("absent", location="Hub"), "ValuesError", "absent", "hub"),
        "hub-yaml": (from_("broken", location="Hub"), "ValuesError", "broken", "line 2"),
        "template": ({"values": {"broken": "no such size"}}, "UpgradeFailed", "no such size"),
    }
    releases = {name: fleet.release(name, chart=chart) for name in mistakes}
    for name, (edit, *_) in mistakes.items():
        releases[name].ready().patch(**edit)

    for name, (_, reason, *words) in mistakes.items():
        releases[name].wait(reason, *words)
        assert releases[name].condition()["status"] == "False"
        assert releases[name].statuses() == ["deployed"]
    fleet.release("bystander").ready()

    good = "fixed: true"
    config.push({"new.yaml": good, "bad.yaml": good})
    fleet.source("GitRepository", "later", url=config.url)
    chart.publish(chart_files(version="2.0.0", values={"fixed": True}))
    for cluster, name in ((fleet.east, "site"), (fleet.east, "absent")):
        cluster.config_map(name, {"values.yaml": good})
    for name in ("absent", "broken"):
        fleet.hub.config_map(name, {"values.yaml": good})
    releases["template"].patch(values={"broken": None, "fixed": True})
    for release in releases.values():
        release.echoes({"fixed": True}).ready()


def test_a_missing_cluster_is_named_and_the_release_installs_when_it_joins(fleet):
    name = f"{fleet.namespace}-new"
    web = fleet.release("web", name)
    web.wait("ClusterNotFound", name, "helmspoke cluster add")
    never = fleet.release("never", name).wait("ClusterNotFound")
    never.delete().gone()

    fleet.sandbox.add_cluster(name)
    try:
        fleet.cluster(name)
        fleet.sandbox.add_agents([name])
        web.ready()
    finally:
        fleet.hub.delete("TargetCluster", name)
        fleet.sandbox.remove_cluster(name)


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("created", "edit"),
    [
        ({}, {"cluster": "elsewhere"}),
        ({}, {"releaseName": "other"}),
        ({"releaseName": "one"}, {"releaseName": None}),
        ({}, {"targetNamespace": "other"}),
        ({"targetNamespace": "one"}, {"targetNamespace": "two"}),
    ],
)
def test_what_places_a_release_is_immutable_set_or_unset(fleet, created, edit):
    web = fleet.release("web", "nowhere", **created)

    with pytest.raises(ApiError, match=f"{next(iter(edit))} is immutable"):
        web.patch(**edit)
