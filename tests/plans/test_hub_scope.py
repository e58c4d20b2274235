"""Which releases a plan covers, and what their agents are asked."""

import json
from dataclasses import replace

import pytest

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.names import RELEASE_LABEL, SHARE_WITH
from helmspoke_core.api.release import SourceKey
from helmspoke_core.assignment import selector_of
from helmspoke_core.faults import Fault
from helmspoke_hub.plans import scope
from helmspoke_hub.plans.overlay import TooLarge
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import RevisionContents, SetRevision, SourcePin
from helmspoke_hub.sets.template.render import blueprint_of
from helmspoke_hub.state.data_cache import DataRef
from tests.harness.hub_state import CHART
from tests.plans.hub_support import (
    PRODUCES,
    READY,
    PlanningHub,
    on_hub,
    proposal,
    release,
    set_spec,
)

URL = {"url": "https://git.example.com/charts"}
OPEN = {"access": [{"namespace": "*"}]}
COMMIT = "a" * 40
BLUE = proposal("ConfigMap", "colours", data={"values.yaml": "colour: blue"})


@pytest.fixture
def hub():
    hub = PlanningHub("east", "west")
    hub.data("colours", {"values.yaml": "colour: red"})
    return hub


def test_a_release_has_its_stored_identity_and_a_new_generation_if_it_differs(hub):
    hub.release("same")
    hub.release("named")
    hub.release("edited")
    hub.release("untouched")

    named = proposal("HelmRelease", "named")
    hub.plan(release("same"), named, release("edited", values={"a": 1}), release("new"))

    sent = {r.name: (r.fields.get("uid"), r.fields.get("generation", 1)) for r in hub.requests}
    assert sent == {
        "same": ("uid-same", 1),
        "named": ("uid-named", 1),
        "edited": ("uid-edited", 2),
        "new": (None, 1),
    }


@pytest.mark.parametrize(
    ("proposed", "reason", "words"),
    [
        (release("web", "west"), "InvalidSpec", "cluster is immutable"),
        (release("web", tiemout="1m"), "InvalidSpec", "no such field"),
        (release("web", chartRef={"kind": "OCIRepository", "name": "a"}), "InvalidSpec", "one of"),
        (release("new", "nowhere"), "ClusterNotFound", "nowhere"),
        (release("new", valuesFrom=[on_hub("absent")]), "ValuesError", "does not exist"),
        (
            release("new", valuesFrom=[on_hub("ca", "Secret", namespace="helmspoke-system")]),
            "AccessDenied",
            "hub's own namespace",
        ),
        (release("new", produces=[PRODUCES[0] | {"as": "colours"}]), "OutputConflict", "someone"),
        (proposal("GitRepository", "new", {"url": "file:///etc"}), "InvalidSpec", "spec.url"),
        (proposal("ConfigMap", "new", binaryData={"a": "a"}), "InvalidSpec", "base64"),
        (proposal("HelmReleaseSet", "new", {"paused": True}), "InvalidSpec", "template"),
    ],
)
def test_what_a_deployment_would_refuse_fails_and_reaches_no_agent(hub, proposed, reason, words):
    hub.release("web")

    [group] = hub.plan(proposed).groups

    assert (group.action, group.reason) == ("fail", reason)
    assert words in group.message
    assert hub.requests == []


@pytest.mark.parametrize("kind", ["HelmRelease", "HelmReleaseSet", "GitRepository", "ConfigMap"])
def test_naming_an_absent_object_gives_no_plan(hub, kind):
    with pytest.raises(Fault, match=f"{kind} apps/absent does not exist"):
        hub.plan(proposal(kind, "absent"))


def test_two_new_releases_cannot_have_one_helm_name_or_one_copy(hub):
    hub.release("old", "west", releaseName="web")
    twins = [release(name, releaseName="web") for name in ("a", "b")]
    makers = [release(name, produces=PRODUCES) for name in ("c", "d")]
    late = [proposal("HelmRelease", "old"), release("late", "west", releaseName="web")]

    assert hub.outcomes(*twins, *makers, *late) == {
        **dict.fromkeys(("a", "b", "late"), "ReleaseConflict"),
        **dict.fromkeys(("c", "d"), "OutputConflict"),
        "old": "upgrade",
    }


def test_a_release_of_another_installation_is_unknown(hub):
    hub.release("web", metadata={"labels": {RELEASE_LABEL: "blue"}})

    [group] = hub.plan(release("web")).groups

    assert group.action == "unknown"
    assert "--release-label=blue" in group.message
    assert hub.requests == []


def test_the_readers_of_a_config_map_are_planned_only_if_it_differs(hub):
    hub.release("reader", valuesFrom=[on_hub("colours")])
    hub.release("local", valuesFrom=[{"kind": "ConfigMap", "name": "colours"}])

    assert hub.outcomes(BLUE) == {"reader": "upgrade"}
    assert hub.asked("reader").inputs == ["colour: blue"]
    assert hub.outcomes(BLUE | {"data": {"values.yaml": "colour: red"}}) == {}
    assert hub.outcomes(proposal("ConfigMap", "colours")) == {}
    assert hub.outcomes(proposal("ConfigMap", "colours", delete=True)) == {"reader": "ValuesError"}


def test_the_readers_of_a_secret_are_unknown_but_a_source_uses_its_stored_credentials(hub):
    secret_proposal = proposal("Secret", "login")
    hub.store("GitRepository", "charts", URL | {"secretRef": {"name": "login"}})
    hub.release("reader", valuesFrom=[on_hub("login", "Secret")])
    hub.release("fetcher")
    assert hub.outcomes(secret_proposal, release("fetcher"))["fetcher"] == "NotPlanned"

    hub.data("login", {"values.yaml": "a: b"}, "Secret")

    assert hub.outcomes(secret_proposal) == {"reader": "NotPlanned"}
    assert hub.outcomes(secret_proposal, release("fetcher"))["fetcher"] == "upgrade"
    assert hub.outcomes(secret_proposal | {"delete": True})["fetcher"] == "SourceNotReady"


@pytest.mark.parametrize(
    ("kind", "ref", "field"),
    [
        ("GitRepository", "my-branch", "name"),
        ("GitRepository", "refs/tags/v1", "name"),
        ("GitRepository", COMMIT, "commit"),
        ("OCIRepository", "v1", "tag"),
        ("OCIRepository", "sha256:" + "b" * 64, "digest"),
    ],
)
def test_a_ref_replaces_that_of_a_source_even_if_it_is_suspended(hub, kind, ref, field):
    url = URL if kind == "GitRepository" else {"url": "oci://example.com/values"}
    hub.store(kind, "config", url | {"ref": {"semver": "1.x"}, "suspend": True})
    hub.release("reader", valuesRef=[{"kind": kind, "name": "config"}])
    hub.release("other")

    sent = "refs/*/my-branch" if ref == "my-branch" else ref
    assert hub.outcomes(proposal(kind, "config", ref=ref)) == {"reader": "upgrade"}
    assert hub.asked("reader").desired["sources"][1]["spec"] == url | {"ref": {field: sent}}


def test_a_deleted_source_fails_its_readers_and_an_equal_one_plans_nothing(hub):
    hub.release("web")
    hub.release_set("all", set_spec({"name": "west"}))

    assert hub.outcomes(proposal("GitRepository", "charts", URL)) == {}
    assert hub.outcomes(proposal("GitRepository", "charts", delete=True)) == {
        "web": "SourceNotReady",
        "all-west": "SourceNotReady",
    }


def test_a_reader_in_another_namespace_is_asked_only_if_that_is_in_the_plan(hub):
    hub.data("colours", {"values.yaml": "colour: red"}, **{SHARE_WITH: "guests"})
    for namespace in ("guests", "strangers"):
        hub.store("GitRepository", "charts", URL, namespace)
        hub.release("web", namespace=namespace, valuesFrom=[on_hub("colours", namespace="apps")])

    assert hub.outcomes(BLUE) == {"guests/web": "NotPlanned"}
    assert hub.statuses["apps"].other_namespaces == ("guests",)
    assert hub.requests == []

    assert hub.outcomes(BLUE, guests=[]) == {}
    assert hub.statuses["apps"].other_namespaces == ()
    assert [group.releases for group in hub.statuses["guests"].groups] == [("guests/web",)]

    hub.plan(BLUE | {"annotations": {SHARE_WITH: ""}}, guests=[])
    assert hub.statuses["guests"].groups[0].reason == "AccessDenied"


def test_a_set_is_planned_as_it_converges_whatever_its_pause(hub):
    old_pin = {"kind": "GitRepository", "name": "charts", "revision": COMMIT}
    template = {"values": {"at": "${cluster.name}"}, "valuesFrom": [on_hub("colours")]}
    hub.release_set("web", set_spec(paused=True, **template))
    hub.child("web", "east", pins=[old_pin], dependencyPins={"lib": "1"}, suspend=True)

    groups = hub.groups(proposal("HelmReleaseSet", "web"))

    east = hub.asked("web-east")
    assert east.spec == {"cluster": "east", "chart": CHART, "releaseName": "web"} | template | {
        "values": {"at": "east"}
    }
    assert (east.inputs, east.fields.get("dependencyPins")) == (["colour: red"], None)
    paused = "It waits until HelmReleaseSet apps/web is no longer paused"
    assert groups["web-west"].notes == (paused,)
    assert groups["web-east"].notes == ("It waits until the release is resumed", paused)


@pytest.mark.parametrize("suspended", [True, False])
def test_a_set_keeps_its_pins_only_for_a_suspended_source(hub, suspended):
    source, key = SourceKey("GitRepository", Key("apps", "charts")), Key("apps", "web")
    hub.store("GitRepository", "charts", URL | {"suspend": suspended})
    hub.release_set("web", set_spec())
    parent = hub.view.release_set(key)
    pin = SourcePin(source=source, selector=selector_of(source, URL, "", "*"), revision=COMMIT)
    blueprint = blueprint_of(parent.meta, parent.spec)
    contents = RevisionContents(
        blueprint=blueprint, pins={str(source): pin}, dependencies={"a": "1"}
    )
    revision = SetRevision.of(contents, key, b"key")
    ref = DataRef(SECRET, secret.secret_key("apps", revision.id))
    hub.state.data.store(ref, secret.body_for(key, revision))
    hub.state.objects.update(parent, replace(parent, status=READY | {"revision": revision.id}))

    hub.plan(proposal("HelmReleaseSet", "web"))

    asked = hub.asked("web-east")
    assert [each["revision"] for each in asked.spec.get("pins", ())] == [COMMIT] * suspended
    assert asked.fields.get("dependencyPins") == ({"a": "1"} if suspended else None)


def test_a_child_is_planned_as_its_set_would_write_it(hub):
    hub.release_set("web", set_spec(values={"by": "set"}), ["east", "west"])

    groups = hub.groups(release("web-east", releaseName="web", values={"by": "hand"}))

    assert list(groups) == ["web-east"]
    assert hub.asked("web-east").spec["values"] == {"by": "set"}
    assert "undoes any edit" in groups["web-east"].notes[0]


def test_a_new_selector_makes_clusters_join_and_leave(hub):
    hub.release_set("web", set_spec({"name": "east"}), ["east"])

    groups = hub.groups(proposal("HelmReleaseSet", "web", set_spec({"name": "west"})))

    found = {name: (group.action, group.dangers[0].kind) for name, group in groups.items()}
    assert found == {"web-east": ("none", "Leaves"), "web-west": ("upgrade", "Joins")}
    assert [request.name for request in hub.requests] == ["web-west"]
    assert not hub.groups(proposal("HelmReleaseSet", "new", set_spec()))["new-east"].dangers


def test_a_set_says_why_it_would_write_nothing(hub):
    hub.release_set("web", set_spec(), ["east"])
    hub.release("web-west", "west")
    empty = proposal("HelmReleaseSet", "empty", set_spec({"name": "none"}))
    lacking = proposal("HelmReleaseSet", "vars", set_spec(values={"a": "${cluster.vars.a}"}))

    groups = hub.groups(empty, lacking, proposal("HelmReleaseSet", "web"))

    assert "selects no cluster" in groups["empty"].notes[0]
    assert groups["vars-east"].releases == ("apps/vars-east", "apps/vars-west")
    assert groups["vars-east"].message.endswith("spec.vars of TargetCluster ${cluster.name}")
    assert groups["web-west"].reason == "NameTaken"


def test_a_template_that_would_change_an_immutable_field_of_a_child_fails(hub):
    hub.release_set("web", set_spec(), ["east"])
    hub.store("TargetCluster", "east", OPEN | {"vars": {"ns": "new"}}, labels={"name": "east"})
    hub.release_set("web", set_spec({"name": "east"}, targetNamespace="${cluster.vars.ns}"))

    [group] = hub.plan(proposal("HelmReleaseSet", "web")).groups

    assert group.reason == "TemplateError"
    assert "targetNamespace is immutable" in group.message


def test_a_proposed_cluster_plans_the_members_that_it_changes_in_the_plan_s_namespaces(hub):
    hub.release_set("tier", set_spec({"tier": "gold"}))
    hub.release_set("same", set_spec(), ["east", "west"])
    hub.release_set("vars", set_spec(values={"a": "${cluster.vars.a}"}))
    hub.store("HelmReleaseSet", "hidden", set_spec({"tier": "gold"}), "strangers")
    east = proposal("TargetCluster", "east", OPEN | {"vars": {"a": "b"}}, labels={"tier": "gold"})

    assert hub.outcomes(east) == {"tier-east": "upgrade", "vars-east": "upgrade"}
    assert hub.asked("vars-east").spec["values"] == {"a": "b"}
    assert (hub.statuses["apps"].other_namespaces, hub.statuses["apps"].notes) == ((), ())


def test_a_cluster_that_is_new_is_unknown_and_one_that_is_deleted_fails_its_releases(hub):
    hub.release_set("web", set_spec(), ["east", "west"])
    hub.release("single")

    assert hub.outcomes(proposal("TargetCluster", "south", OPEN)) == {"web-south": "NotEnrolled"}
    assert hub.requests == []
    assert hub.outcomes(proposal("TargetCluster", "east", delete=True)) == {
        "web-east": "none",
        "single": "ClusterNotFound",
    }


def test_a_proposed_cluster_does_not_change_a_tenant_s_account(hub):
    confined = {"access": [{"namespace": "apps", "serviceAccount": "apps/tenant"}]}
    hub.store("TargetCluster", "east", confined)

    status = hub.plan(proposal("TargetCluster", "east", OPEN), release("web"))

    assert hub.asked("web").controls["serviceAccount"] == "apps/tenant"
    assert "keeps the stored spec.access" in status.notes[0]


def test_a_deletion_is_a_removal_unless_the_release_would_keep_running(hub):
    hub.release("plain", targetNamespace="shop")
    hub.release("orphan", deletionPolicy="Orphan")
    hub.release("suspended", suspend=True)
    hub.release_set("all", set_spec(), ["east", "west"])
    hub.release_set("kept", set_spec(deletionPolicy="Orphan"), ["east"])
    singles = ("plain", "orphan", "suspended", "gone-already")

    groups = hub.groups(
        *(proposal("HelmRelease", name, delete=True) for name in singles),
        *(proposal("HelmReleaseSet", name, delete=True) for name in ("all", "kept")),
    )

    assert sorted(request.name for request in hub.requests) == ["all-east", "all-west", "plain"]
    removal = json.loads(hub.asked("plain").fields["removal"])
    assert (removal["namespace"], removal["name"]) == ("shop", "shop-plain")
    assert groups["orphan"].releases == ("apps/kept-east", "apps/orphan")
    assert groups["suspended"].dangers[0].message.endswith("keeps running, because it is suspended")


def test_a_deletion_names_a_dependent_that_stays(hub):
    hub.release("db")
    hub.release("web", dependsOn=[{"name": "db"}])
    db, web = (proposal("HelmRelease", name, delete=True) for name in ("db", "web"))

    assert "waits until HelmRelease apps/web" in hub.groups(db)["db"].notes[0]
    assert hub.groups(db, web)["db"].notes == ()
    assert hub.groups(db, release("web"))["db"].notes == ()


def test_a_plan_of_too_many_releases_is_refused(hub, monkeypatch):
    monkeypatch.setattr(scope, "MOST_SUBJECTS", 3)

    with pytest.raises(TooLarge, match="more than 3 releases"):
        hub.plan(*(proposal("HelmReleaseSet", name, set_spec()) for name in "ab"))
