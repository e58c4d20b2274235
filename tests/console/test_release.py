"""The page of a release, with no cluster. test_why.py has its `why` chain."""

from datetime import UTC, datetime

import pytest

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.release import events, snapshot
from helmspoke_cli.console.pages.release.conditions import conditions_of
from helmspoke_core.api.inspection import InspectionResult
from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Key
from tests.cli.hub_objects import NOON, item, member, release, release_set
from tests.console.reading import Part

PAGE = "/releases/apps/web"
COMMIT = "0123456789" * 4
CHART = {
    "chart": {"spec": {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "all"}}}
}


def revision(number, status="superseded", **more):
    helm = {"name": "web", "namespace": "apps", "chartName": "shop", "configDigest": str(number)}
    return helm | {"version": number, "status": status, "chartVersion": f"1.{number}.0", **more}


def installed(reason="Fine", **more):
    return release("web", reason, **{"history": [revision(1, "deployed")], **more})


def part(exhibit, name, *objects):
    return Part(exhibit.put(*objects).get(PAGE), name)


def reads(name, output, kind="HelmRelease"):
    return {"valuesFrom": [{"kind": kind, "name": name, "output": output}]}


def test_the_heading_says_what_runs_where(exhibit):
    child = member("web", "east", history=[revision(1, "deployed")])
    heading = Part(exhibit.put(child, release_set("web")).get(f"{PAGE}-east"), "heading")

    assert heading.has_in_order("web-east", "Ready", "Cluster east", "Set web", "shop 1.1.0")
    below = (f"{PAGE}-east/{name}" for name in ("graph", "reconcile", "suspend"))
    assert {"/clusters/east", "/sets/apps/web", *below} <= set(heading.links)


def test_a_release_that_no_hub_has_seen_has_a_page(exhibit):
    bare = HELM_RELEASE.body(
        Key("apps", "web"), {"generation": 1}, spec={"cluster": "east"} | CHART
    )

    assert part(exhibit, "main", bare).has_in_order(
        "NotObserved", "see that the hub runs", "Nothing is installed yet", "Not fetched"
    )


def test_an_absent_release_and_a_forbidden_one_are_refused(exhibit):
    assert "There is no HelmRelease apps/web" in exhibit.get(PAGE, 404)
    exhibit.put(installed()).limit_to(Rights(frozenset({("HelmRelease", "other")})))

    assert "About web" not in exhibit.get(PAGE, 403)
    for name in ("snapshot", "events"):
        assert "You may not read" in exhibit.post(f"{PAGE}/{name}", 403)


def test_a_condition_is_good_or_bad_by_its_meaning_and_unknown_if_outdated():
    stored = [("Drifted", "True", 1), ("Released", "False", 1), ("TestSuccess", "True", 0)]
    subject = installed(health="Degraded")
    subject.status["conditions"] += [
        {"type": type_, "status": status, "reason": "Any", "observedGeneration": seen}
        for type_, status, seen in stored
    ]

    assert [(each.condition.type, each.tone) for each in conditions_of(subject)] == [
        ("Ready", Tone.READY),
        ("Healthy", Tone.DEGRADED),
        ("Released", Tone.FAILED),
        ("TestSuccess", Tone.UNKNOWN),
        ("Drifted", Tone.DEGRADED),
    ]


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (installed(health="WorkloadsReady"), "Healthy Pods of web"),
        (installed(health="Progressing"), "Settling"),
        (installed(health="AccessDenied"), "Health unknown Pods of web"),
        (installed(), "upgrade the hub and that agent"),
        (installed(spec={"health": {"disabled": True}}), "Health is not checked"),
    ],
)
def test_it_says_how_healthy_the_workloads_are_or_why_that_is_unknown(exhibit, subject, words):
    assert words in part(exhibit, "live", subject)


def test_history_says_what_changed_and_offers_only_revisions_that_a_rollback_can_go_to(exhibit):
    hooks = {"smoke": {"phase": "Failed"}, "ping": {"phase": "Succeeded"}}
    approved = {"approvedBy": ["approver@example.com"], "approvedDeletion": "Namespace old"}
    history = [
        revision(4, "deployed", action="rollback", rolledBackTo=2, by="oncall@example.com"),
        revision(3, "failed", action="upgrade", changes=["values: size"], testHooks=hooks),
        revision(2, action="upgrade", **approved),
        revision(1, action="install"),
    ]
    shown = part(exhibit, "history", installed(history=history))

    assert shown.has_in_order(
        *("4 Deployed 1.4.0 Rollback to revision 2 by oncall@example.com", "3 Failed"),
        *("values: size", "1 test failed smoke", "1 test succeeded ping"),
        "approver@example.com approved the deletion of Namespace old",
    )
    assert shown.links == [f"{PAGE}/rollback?to=2", f"{PAGE}/rollback?to=1"]
    deleting = installed(history=history, meta={"deletionTimestamp": NOON})
    assert part(exhibit, "history", deleting).links == []


def test_a_source_shows_its_revision_a_newer_one_its_pin_and_its_error(exhibit):
    files = [{"kind": "GitRepository", "name": name} for name in ("config", "extra")]
    common = {"namespace": "apps", "selector": ""}
    reported = [
        {"kind": "HelmRepository", "name": "all", "revision": "1.0.0", "newest": "1.1.0"} | common,
        files[0]
        | common
        | {"revision": f"main@sha1:{COMMIT}", "pinned": True, "error": "No route"},
    ]
    subject = installed(spec=CHART | {"valuesRef": files}, sources=reported, skipped=["extra.yaml"])
    shown = part(exhibit, "inputs", subject)

    assert shown.has_in_order(
        *("all HelmRepository 1.0.0", "Newer 1.1.0 is not admitted yet"),
        *("config GitRepository main@0123456 pinned", "The last poll failed No route"),
        *("extra GitRepository Not fetched", "Skipped", "extra.yaml"),
    )
    assert "/sources/gitrepository/apps/config" in shown.links


def test_it_names_the_input_of_each_key_and_shows_no_value(exhibit):
    origins = [{"input": "Secret login", "keys": ["db.password"]}]
    spec = {"values": {"size": "hidden-1"}, "valuesYAML": "colour: hidden-2"}
    shown = part(exhibit, "inputs", installed(spec=spec, valuesOrigins=origins))

    assert shown.has_in_order("Secret login db.password", "Any other key has the chart's default")
    assert "hidden-" not in exhibit.get(PAGE)
    origins.append({"input": "spec.values", "keys": [f"key{n}" for n in range(99)]})
    assert "The list is shortened" in part(exhibit, "inputs", installed(valuesOrigins=origins))


def test_manifests_show_their_commit_and_have_no_values(exhibit):
    spec = {"manifests": {"path": "./apps", "sourceRef": {"kind": "GitRepository", "name": "all"}}}
    history = [revision(1, "deployed", appVersion=f"main@sha1:{COMMIT}")]
    page = exhibit.put(installed(spec=spec, history=history)).get(PAGE)

    assert "main@0123456" in Part(page, "history")
    assert "./apps" in Part(page, "settings")
    assert not Part(page, "origins-note")


def test_it_lists_dependencies_and_dependents_the_worst_first_and_who_reads_an_output(exhibit):
    outputs = [
        {"name": name, "kind": "Secret", "copyName": f"web-{name}", "state": state}
        for name, state in (("conn", "Synced"), ("spare", "Pending"), ("odd", "OfANewerHub"))
    ]
    page = exhibit.put(
        installed(needs=["db", "gone"], outputs=outputs),
        release("db", cluster="west"),
        release("app", spec=reads("web", "conn")),
        *(
            member("probe", f"c{n}", "InstallFailed" if n else "Fine", needs=["web"])
            for n in range(9)
        ),
    ).get(PAGE)

    assert Part(page, "dependencies").has_in_order("apps/gone NotFound", "db on west Ready")
    assert Part(page, "dependents").has_in_order("Set probe 8 failed", "app on east", "Reads conn")
    assert Part(page, "outputs").has_in_order(
        "conn Synced", "Secret web-conn", "Read by app.", "spare Pending", "No release"
    )
    assert "odd OfANewerHub" in Part(page, "outputs")


def test_what_depends_on_a_whole_set_depends_on_its_child(exhibit):
    outputs = [{"name": "ip", "kind": "ConfigMap", "copyName": "ip-east", "state": "Synced"}]
    reader = release("dns", spec=reads("web", "ip", "HelmReleaseSet"))
    exhibit.put(member("web", "east", outputs=outputs), release_set("web"), reader)

    assert "Read by dns." in Part(exhibit.get(f"{PAGE}-east"), "outputs")


def test_dependents_are_bounded_and_only_those_that_the_user_may_read(exhibit):
    needs = [{"name": "web", "namespace": "apps"}]
    exhibit.put(*(release(f"app-{n}", needs=needs) for n in range(30)))
    exhibit.put(release("theirs", "InstallFailed", needs=needs, meta={"namespace": "other"}))

    assert part(exhibit, "dependents", installed()).has_in_order("theirs", "19 more in the graph")
    exhibit.limit_to(Rights(frozenset({("HelmRelease", "apps")})))
    assert "18 more in the graph" in part(exhibit, "dependents")
    assert "theirs" not in exhibit.get(PAGE)


def cluster_with(**agent):
    agents = [{"installation": "helmspoke", "connected": True, "version": "0.1.0", **agent}]
    return item(TARGET_CLUSTER, "east", agents=agents)


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([installed("ClusterOffline")], "The agent of east is offline"),
        ([installed(), cluster_with()], "Upgrade the agent to see live objects"),
        ([release("web", "DependencyNotReady")], "Nothing is installed yet"),
        ([release("web", "Progressing")], None),
        ([installed(), cluster_with(capabilities=["inspect"])], None),
    ],
)
def test_the_agent_is_asked_unless_status_says_why_it_cannot_answer(exhibit, objects, words):
    page = exhibit.put(*objects).get(PAGE)

    assert (words or "Asking the agent") in Part(page, "live")
    assert bool(Part(page, "snapshot")) == (words is None)


def test_a_snapshot_is_outdated_by_a_new_state_health_or_revision_and_not_by_a_message():
    reworded = installed()
    reworded.status["conditions"][0]["message"] = "Other words"
    others = [installed("UpgradeFailed"), installed(health="Degraded")]
    others.append(installed(history=[revision(2, "deployed")]))

    assert snapshot.version_of(reworded) == snapshot.version_of(installed())
    assert len({snapshot.version_of(each) for each in (installed(), *others)}) == 4


def test_a_snapshot_shows_what_is_unhealthy_first_and_folds_the_rest():
    healths = ["Current"] * 20 + ["InProgress"] * 3 + ["Failed", "NotFound"]
    objects = [{"kind": "Job", "name": "a", "health": health} for health in healths]
    result = InspectionResult.model_validate({"objects": objects})
    table = snapshot.arranged(result, datetime.now(UTC)).objects

    assert [each.health for _, each in table.shown] == ["Failed", "NotFound", *["InProgress"] * 3]
    assert len(table.folded) == 20


def test_events_that_say_the_same_become_one_and_the_newest_comes_first():
    def event(version, reason, **more):
        metadata = {"resourceVersion": str(version), "creationTimestamp": NOON}
        return {"metadata": metadata, "reason": reason, **more}

    bodies = [event(8, "Failed", count=2), event(9, "Failed", count=-1), event(10, "Succeeded")]
    bodies.append(event(99, "Started", lastTimestamp="2020-01-01T00:00:00Z"))

    assert [(each.reason, each.count) for each in events.merged(bodies)] == [
        ("Succeeded", 1),
        ("Failed", 3),
        ("Started", 1),
    ]
