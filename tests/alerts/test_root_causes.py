"""One message for each root cause: what is joined, what is kept apart, and what is no alarm."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.fleet.causes import cause_of
from tests.alerts.simulation import AT_WORK, HEALTHY, READY, now

OFFLINE = ("Ready", "Unknown", "ClusterOffline")
WAIT = "resource Deployment/apps/{} not ready. status: {}, message: Pod {}"


def degraded(text="Pod web-1: CrashLoopBackOff"):
    return ("Healthy", "False", "Degraded", text)


@pytest.mark.parametrize(
    ("on_east", "on_west", "same"),
    [
        ("web-east: no quota in east", "web-west: no quota in west", True),
        ("no zone in europe-north", "no zone in asia", True),
        ("db.east.example is down", "db.east.example is down", True),
        ("dial 10.0.0.1:443 took 5m0s", "dial 10.9.8.7:8443 took 4m59s", True),
        ("Pod web-7d4b9cfd8-xkqzp exited", "Pod web-5f6c8bb47-b2mwt exited", True),
        ("Helm install failed: boom", "Helm upgrade failed: boom", True),
        (WAIT.format("a", "Failed", "Error"), WAIT.format("a", "InProgress", "BackOff"), True),
        (WAIT.format("a", "Failed", "Error"), WAIT.format("b", "Failed", "Error"), False),
        ("template: the disk is full", "template: the licence has expired", False),
        ("boom", "boom again", False),
    ],
)
def test_texts_are_compared_without_what_differs_by_cluster_or_attempt(on_east, on_west, same):
    east = cause_of("web", "web", on_east, ["east", "europe-north"])
    west = cause_of("web", "web", on_west, ["west", "asia"])

    assert (east.is_same(west), west.is_same(east)) == (same, same)


async def test_a_message_says_what_failed_where_since_when_what_it_holds_up_and_what_to_run(hub):
    hub.alert(eventSources=[{"kind": "HelmRelease", "name": "db"}])
    began = now()
    hub.fail("db", lastAttemptedRevision="1.2.3")
    for n in range(10):
        hub.wait_for(f"web{n}", f"web{n - 1}" if n > 5 else "db")

    [told] = await hub.after(3)

    assert (told.state, told.severity, told.reason) == ("firing", "error", "UpgradeFailed")
    assert told.title == "HelmRelease apps/db failed on east"
    assert told.cause == "Helm upgrade of apps/db failed: quota exceeded"
    assert (told.clusters, told.since, told.metadata) == (("east",), began, {"revision": "1.2.3"})
    assert told.holds_up == tuple(f"HelmRelease apps/web{n}" for n in range(10))
    assert told.remedy.endswith("helmspoke reconcile -n apps db")
    assert told.commands == ("helmspoke why -n apps db",)
    assert await hub.after(86400) == []


async def test_an_alert_for_the_dependents_gets_one_message_about_the_dependency(hub):
    hub.alert(eventSources=[{"kind": "HelmRelease", "name": "*", "matchLabels": {"tier": "web"}}])
    hub.fail("db")
    hub.fail("unrelated")
    for name in ("a", "b"):
        hub.wait_for(name, "db", meta={"labels": {"tier": "web"}})
    assert await hub.titles(60) == ["HelmRelease apps/db failed on east"]

    hub.release("db", AT_WORK)
    assert await hub.titles(60) == []

    for name in ("db", "a", "b"):
        hub.release(name, READY)
    assert await hub.titles(60) == ["Resolved: HelmRelease apps/db has recovered on east"]


@pytest.mark.parametrize("seconds", [0, 1.5], ids=["at once", "over five minutes"])
async def test_a_failure_on_200_clusters_is_one_message_and_so_is_its_end(hub, seconds):
    hub.alert(eventSources=[{"kind": "HelmReleaseSet", "name": "web"}])
    hub.release_set("web", AT_WORK)
    clusters, told = [f"edge-{'abcdefghij'[n % 10] * 3}{n}" for n in range(200)], []
    for name in clusters:
        hub.cluster(name, vars={"host": f"db.{name[::-1]}.example"})
        hub.fail(hub.child("web", name), f"{name} can't reach db.{name[::-1]}.example")
        told += await hub.after(seconds)

    [failure] = told + await hub.after(6)
    assert failure.subject.kind == "HelmReleaseSet"
    assert seconds or (failure.cluster_count, len(failure.clusters)) == (200, 20)
    assert hub.status()["incidents"][0]["clusters"] == 200

    for name in clusters[1:]:
        hub.release(f"web-{name}", READY)
    assert await hub.after(600) == []
    hub.release(f"web-{clusters[0]}", READY)
    [end] = await hub.after(6)
    assert end.title == "Resolved: HelmReleaseSet apps/web has recovered on 200 clusters"
    assert (end.state, end.incident, end.severity) == ("resolved", failure.incident, "error")
    assert end.id != failure.id


async def test_the_message_waits_a_moment_for_the_clusters_that_are_still_at_work(hub):
    hub.alert()
    hub.release_set("web", AT_WORK, clusters=3, failed=1)
    hub.fail(hub.child("web", "east"))
    await hub.after(4, "nobody")
    hub.fail(hub.child("web", "west"))

    assert await hub.titles(2) == ["HelmReleaseSet apps/web failed on 2 clusters"]


async def test_two_causes_in_one_set_are_two_incidents_and_many_are_at_most_three(hub):
    hub.alert()
    hub.release_set("web", AT_WORK)
    hub.fail(hub.child("web", "east"), "the disk is full")
    hub.fail(hub.child("web", "west"), "the licence has expired")
    assert [each.clusters for each in await hub.after(6)] == [("east",), ("west",)]

    hub.release("web-west", READY)
    assert await hub.titles(6) == ["Resolved: HelmReleaseSet apps/web has recovered on west"]

    for n in range(30):
        hub.cluster(f"edge{n}")
        hub.fail(hub.child("web", f"edge{n}"), f"oddity{n}")
    assert [each.cluster_count for each in await hub.after(60)] == [1, 29]


@pytest.mark.parametrize(
    ("names", "reason", "titles"),
    [
        (("web-east", "web-west"), "InstallFailed", ["web-east failed on 2 clusters"]),
        (("a", "b"), "InstallFailed", ["a failed on east", "b failed on west"]),
        (("a", "b"), "ValuesError", ["a failed on 2 clusters"]),
    ],
)
async def test_releases_without_a_set_are_joined_by_their_name_or_a_shared_input(
    hub, names, reason, titles
):
    hub.alert()
    for name, cluster in zip(names, ("east", "west"), strict=True):
        hub.release(name, ("Ready", "False", reason, "the same text"), cluster=cluster)

    told = await hub.after(60)

    assert [each.title for each in told] == [f"HelmRelease apps/{title}" for title in titles]
    assert titles[1:] or told[0].cause.endswith(f"The same goes for HelmRelease apps/{names[1]}")


async def test_a_set_that_a_child_stops_has_no_message_of_its_own(hub):
    hub.alert()
    failures = [{"cluster": "east", "reason": "UpgradeFailed", "revision": "a" * 20}]
    hub.release_set("db", ("Ready", "False", "RolloutFailed"), failures=failures, failed=1)
    hub.fail(hub.child("db", "east"))
    hub.wait_for("web", "db", HELM_RELEASE_SET)

    [told] = await hub.after(60)
    assert told.holds_up == ("the rollout of HelmReleaseSet apps/db", "HelmRelease apps/web")

    hub.release("db-east", READY)  # The set still counts its failure.
    assert await hub.after(600) == []
    hub.release_set("db", ("Ready", "True", "RolloutSucceeded"))
    assert [each.state for each in await hub.after(60)] == ["resolved"]


async def test_a_set_that_stops_before_its_child_shows_why_is_one_message(hub):
    hub.alert()
    hub.release_set("web", ("Ready", "False", "RolloutFailed", "east: it restarts"), failed=1)
    child = hub.child("web", "east")
    assert await hub.titles(20) == ["HelmReleaseSet apps/web has stopped"]

    hub.release(child, READY, degraded())
    assert await hub.titles(60) == []


async def test_an_offline_cluster_is_one_message_and_not_one_for_each_release(hub):
    hub.alert(eventSources=[{"kind": "HelmRelease", "name": "*"}])
    hub.cluster("east", online=False)
    for n in range(30):
        hub.release(f"web{n}", OFFLINE)
    hub.wait_for("remote", "web0", cluster="west")

    [told] = await hub.after(11)
    assert (told.title, told.holds_up_count) == ("TargetCluster east is offline", 31)
    assert told.commands == ("helmspoke why cluster/east",)

    hub.cluster("east")
    assert await hub.titles(60) == ["Resolved: TargetCluster east is connected again"]


async def test_an_outage_is_one_message_and_a_cluster_that_goes_offline_later_has_its_own(hub):
    hub.alert()
    told = []
    for n in range(200):
        hub.cluster(f"edge{n}", online=False)
        told += await hub.titles(1)
    assert told == ["10 clusters are offline"]

    await hub.after(600)
    for name in ("east", "west"):
        hub.cluster(name, online=False)
        assert await hub.titles(15) == [f"TargetCluster {name} is offline"]


@pytest.mark.parametrize("kind", ["HelmRelease", "GitRepository"])
async def test_a_broken_source_is_one_message_however_its_releases_notice_it(hub, kind):
    hub.alert(eventSources=[{"kind": kind, "name": "*"}])
    text = "GitRepository apps/charts: {}"
    hub.release("new", ("Ready", "False", "SourceNotReady", text.format("connection refused")))
    stale = ("InputsStale", "True", "SourceNotReady", text.format("timeout. It stays at abc"))
    hub.release("old", READY, stale, cluster="west")

    [told] = await hub.after(3600)
    assert told.title == "GitRepository apps/charts can't be read on 2 clusters"
    assert told.holds_up == ("HelmRelease apps/new", "HelmRelease apps/old")

    hub.release("late", READY, stale, cluster="north")
    hub.release("new", READY)
    hub.release("old", READY)
    assert await hub.after(3600) == []
    hub.release("late", READY)
    assert await hub.titles(60) == ["Resolved: GitRepository apps/charts works again on 3 clusters"]


async def test_a_missing_chart_does_not_hide_an_outage_of_its_repository(hub):
    hub.alert()
    for name, text in (("a", "there is no chart wbe; charts: web"), ("b", "connection refused")):
        hub.release(
            name, ("Ready", "False", "SourceNotReady", f"GitRepository apps/charts: {text}")
        )
        assert len(await hub.after(60)) == 1


async def test_a_missing_dependency_is_one_message_unless_it_arrives_at_once(hub):
    hub.alert()
    for name, dependency in (("a", "typo"), ("b", "typo"), ("c", "db")):
        hub.wait_for(name, dependency)
    await hub.after(3)
    hub.release("db", AT_WORK)

    [told] = await hub.after(60)

    assert told.title == "HelmRelease apps/a depends on something that does not exist"
    assert told.cause.endswith("for HelmRelease apps/b")
    assert told.remedy == "Create it, or remove the dependency on it"


async def test_degraded_health_counts_and_a_later_wave_of_it_is_news(hub):
    hub.alert(eventSeverity="error")
    hub.release_set("web", ("Ready", "True", "RolloutSucceeded"))
    hub.release(hub.child("web", "east"), READY, degraded())
    hub.release(hub.child("web", "west"), READY, degraded("Deployment web: 0 of 2 are ready"))
    [told] = await hub.after(3)
    assert told.title == "HelmReleaseSet apps/web is degraded on 2 clusters"
    assert told.commands[0] == "helmspoke why -n apps web-east --live"

    await hub.after(86400)
    hub.release(hub.child("web", "north"), READY, degraded())
    assert await hub.titles(3) == ["HelmReleaseSet apps/web is degraded on north"]


async def test_a_degraded_dependency_holds_up_those_that_need_its_health(hub):
    hub.alert()
    hub.release("db", READY, degraded())
    ready, needs = ("Ready", "False", "DependencyNotReady"), [{"name": "db", "healthy": True}]
    hub.release("web", ready, spec={"dependsOn": needs}, waitingFor="HelmRelease apps/db")

    [told] = await hub.after(60)

    assert (told.reason, told.holds_up) == ("Degraded", ("HelmRelease apps/web",))


async def test_progress_and_ordinary_waits_are_no_alarm(hub):
    hub.alert()
    hub.release("installing", AT_WORK, degraded())
    hub.wait_for("waiting", "installing")
    hub.release("outputs", ("Ready", "False", "OutputsPending"))
    hub.release("suspended", ("Ready", "False", "Suspended"), degraded(), spec={"suspend": True})
    hub.release("reader", READY, HEALTHY, ("InputsStale", "True", "Suspended", "HelmRelease a/b "))
    hub.release("on-a-new-cluster", OFFLINE, cluster="north")
    for reason in ("Soaking", "AwaitingWindow", "Paused", "Progressing"):
        hub.release_set(reason.lower(), ("Ready", "False", reason))
    hub.fail("blip")
    await hub.after(1)
    hub.release("blip", READY)

    assert await hub.after(86400) == []
    assert hub.journals.writes == 0


async def test_a_status_that_makes_no_sense_spoils_no_other_message(hub):
    hub.alert()
    hub.release("odd", ("Ready", "False", "UpgradeFailed"), failing={"since": "never"})
    hub.wait_for("behind-odd", "odd")
    hub.fail("web")

    assert await hub.titles(60) == ["HelmRelease apps/web failed on east"]

    hub.release("web", ("Ready", "False", "UpgradeFailed"), failing={"since": "never"})
    hub.fail("db")
    assert await hub.titles(60) == ["HelmRelease apps/db failed on east"]
