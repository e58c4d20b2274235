"""The overview's verdict, counts and problems, with no cluster."""

import random
import re

import pytest

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_core.api.base import timestamp
from helmspoke_core.api.kinds import HELM_RELEASE, Key
from helmspoke_core.fleet.reader import blocker_chain, root_causes
from tests.cli.hub_objects import Cached, member, release, release_set
from tests.console.listed import cluster, source, tenant
from tests.console.reading import Part

WAITS, FAILED, OFFLINE = "DependencyNotReady", "InstallFailed", "ClusterOffline"
NO_SOURCE = "SourceNotReady"


def saying(message, subject):
    subject.status["conditions"][0]["message"] = message
    return subject


def waiting(name, on, namespace="apps", **more):
    need = {"name": on, "namespace": namespace}
    return release(name, WAITS, needs=[need], waitingFor=f"HelmRelease {namespace}/{on}", **more)


def problems(exhibit, path="/"):
    page = exhibit.get(path)
    return [Part(page, each) for each in re.findall(r'id="(problem-\w+)"', page)]


def verdict(exhibit, path="/"):
    return Part(exhibit.get(path), "verdict").text


def test_a_chain_across_clusters_is_one_problem_with_what_it_holds_up_and_its_remedy(exhibit):
    db = saying("No disk", release("db", FAILED))
    exhibit.put(db, waiting("api", "db", cluster="west"), waiting("web", "api"), release("other"))

    [problem] = problems(exhibit)

    assert verdict(exhibit) == "1 problem affects 3 of 4 releases"
    assert problem.has_in_order("db on east", FAILED, "No disk", "Holds up 2 releases: api, web")
    assert problem.commands == ["helmspoke reconcile -n apps db"]
    assert problem.link("api") == "/releases/apps/api"


def test_a_set_that_fails_on_many_clusters_is_one_problem_which_tells_each_text_once(exhibit):
    texts = {f"edge-{n}": f"Pod web-7d9c{n}bx on edge-{n} has no disk" for n in range(6)}
    texts["edge-6"] = "The quota is used up"
    children = [saying(text, member("web", on, FAILED)) for on, text in texts.items()]
    exhibit.put(release_set("web", "RolloutFailed"), *children)

    [problem] = problems(exhibit)

    assert problem.has_in_order("Set apps/web on 7 clusters", "has no disk", "quota", "and 3 more")
    assert problem.text.count("has no disk") == 1
    assert "Holds up" not in problem
    whole = exhibit.get(problem.link("3 more"))
    assert list(Part(whole, "causes").rows) == [f"web-{on}" for on in texts]
    assert list(Part(whole, "held").rows) == ["web"]


@pytest.mark.parametrize(
    ("reason", "one", "other", "count"),
    [
        (NO_SOURCE, "GitRepository apps/a: 401", "GitRepository apps/a: timed out", 1),
        (NO_SOURCE, "GitRepository apps/a: 401", "GitRepository apps/b: 401", 2),
        (NO_SOURCE, *["HelmRepository apps/a: there is no chart x"] * 2, 1),
        (NO_SOURCE, *[f"HelmRepository apps/a: there is no chart {c}" for c in "xy"], 2),
        ("ArtifactFailed", *[f"GitRepository apps/a: {c}.yaml does not exist" for c in "xy"], 2),
        ("ValuesError", *["Secret apps/login does not exist"] * 2, 1),
        ("ValuesError", "Secret apps/a does not exist", "Secret apps/b does not exist", 2),
        (FAILED, *["context deadline exceeded"] * 2, 2),
    ],
)
def test_two_applications_are_one_problem_only_if_they_share_the_cause(
    exhibit, reason, one, other, count
):
    exhibit.put(saying(one, release("db", reason)), saying(other, release("web", reason)))

    assert len(problems(exhibit)) == count


def test_releases_that_are_named_after_their_clusters_are_one_application(exhibit):
    exhibit.put(release("db-east", FAILED), release("db-west", FAILED, cluster="west"))

    [problem] = problems(exhibit)

    assert problem.has_in_order("2 releases", "Affects apps/db-east, apps/db-west", "for db-east")


@pytest.mark.parametrize("may_read_clusters", [True, False])
def test_offline_clusters_are_one_problem_whoever_looks(exhibit, may_read_clusters):
    exhibit.put(cluster("east", OFFLINE), cluster("west", OFFLINE), cluster("north"))
    exhibit.put(release("db", OFFLINE), release("api", OFFLINE, cluster="west"))
    exhibit.put(waiting("web", "db", cluster="north"))
    exhibit.limit_to(tenant("apps", clusters=may_read_clusters))

    [problem] = problems(exhibit)

    assert problem.has_in_order("2 clusters", OFFLINE, "east", "Holds up 3 releases", "Remedy")
    assert {"/clusters/east", "/clusters/west"} <= set(problem.links)


@pytest.mark.parametrize(
    ("db", "alone", "needed"),
    [
        (release("db", "Progressing"), False, False),
        (release("db", seen=0), False, False),
        (release("db", "Suspended", spec={"suspend": True}), False, True),
        (release("db", "ApprovalRequired"), False, True),
        (release("db", FAILED), True, True),
    ],
    ids=lambda each: getattr(each, "state", each),
)
def test_progress_is_no_problem_and_a_deliberate_stop_is_one_if_it_holds_something_up(
    exhibit, db, alone, needed
):
    assert bool(problems(exhibit.put(db))) == alone
    assert bool(problems(exhibit.put(waiting("web", "db")))) == needed
    assert (verdict(exhibit) == "Nothing is wrong") != needed


def test_a_degraded_release_is_a_problem_although_it_is_ready_or_waits(exhibit):
    exhibit.put(release("db", health="Degraded"), release("slow", "Progressing"))
    exhibit.put(waiting("web", "slow", health="Degraded"))

    db, web = problems(exhibit)

    assert db.has_in_order("db on east", "Degraded", "Pods of db")
    assert web.commands == ["helmspoke why -n apps web --live"]


def test_a_ready_release_whose_source_can_no_longer_be_polled_is_a_problem(exhibit):
    web = release("web")
    stale = {"type": "InputsStale", "status": "True", "reason": NO_SOURCE, "observedGeneration": 1}
    web.status["conditions"].append(stale | {"message": "GitRepository apps/config: 401"})

    [problem] = problems(exhibit.put(web))

    assert problem.has_in_order("GitRepository apps/config", "InputsStale", "1 release: web")
    assert problem.commands == ["helmspoke reconcile -n apps web"]


def test_a_dependency_that_is_absent_or_of_the_other_kind_is_the_cause(exhibit):
    exhibit.put(waiting("api", "db"), waiting("web", "db"))
    [absent] = problems(exhibit)
    [mistaken] = problems(exhibit.put(release_set("db")))

    assert absent.has_in_order("apps/db", "does not exist", "Holds up 2 releases")
    assert "Set kind: HelmReleaseSet" in mistaken
    assert verdict(exhibit) == "1 problem affects 2 of 2 releases"


def test_a_cycle_is_one_problem(exhibit):
    for name, other in ("ab", "ba"):
        text = f"Cycle: apps/{name} -> apps/{other} -> apps/{name}"
        exhibit.put(saying(text, release(name, "DependencyCycle", needs=[other])))

    [problem] = problems(exhibit)

    assert problem.has_in_order("2 releases", "DependencyCycle", "Affects apps/a, apps/b")


def test_a_release_that_no_hub_has_looked_at_becomes_a_problem_with_time(exhibit):
    def created(at):
        metadata = {"generation": 1, "creationTimestamp": at}
        return HELM_RELEASE.body(Key("apps", "db"), metadata, spec={"cluster": "east"})

    assert not problems(exhibit.put(created(timestamp()), waiting("web", "db")))
    [problem] = problems(exhibit.put(created("2020-01-01T00:00:00Z")))
    assert problem.has_in_order("No hub has looked", "Holds up 1 release: web")


def test_the_worst_and_then_the_widest_come_first_ten_to_a_page(exhibit):
    exhibit.put(*(release(f"ill{n}", health="Degraded") for n in range(9)))
    exhibit.put(release("narrow", FAILED), release("wide", FAILED), waiting("web", "wide"))

    first = problems(exhibit)
    [last] = problems(exhibit, Part(exhibit.get("/"), "problems").link("Next"))

    names = [each.text.split()[0].removeprefix("apps/") for each in (*first, last)]
    assert names == ["wide", "narrow", *(f"ill{n}" for n in range(9))]


def test_a_problem_keeps_its_address_while_it_lasts(exhibit):
    [problem] = problems(exhibit.put(member("web", "east", FAILED)))
    address = problem.link("Details")

    exhibit.put(member("web", "east"), member("web", "west", FAILED))
    assert list(Part(exhibit.get(address), "causes").rows) == ["web-west"]
    exhibit.put(member("web", "west"))
    assert "no such problem now" in Part(exhibit.get(address, 404))


def test_each_count_leads_to_the_objects_that_it_counts(exhibit):
    exhibit.put(release("a"), release("b"), release("c", health="Degraded"), release("d", FAILED))
    page = exhibit.put(cluster("east"), cluster("west", OFFLINE)).get("/")
    releases, clusters = Part(page, "tile-releases"), Part(page, "tile-clusters")

    assert releases.text == "Releases 4 1 failed 1 degraded 2 ready"
    assert list(Part(exhibit.get(releases.link("2 ready"))).rows) == ["a", "b"]
    assert list(Part(exhibit.get(clusters.link("1 offline"))).rows) == ["west"]
    assert list(Part(exhibit.get(clusters.link("1 connected"))).rows) == ["east"]


def test_a_source_that_a_problem_blames_is_not_counted_as_well(exhibit):
    web = saying("GitRepository apps/config: 401", release("web", NO_SOURCE))
    page = exhibit.put(source("config"), source("other"), web).get("/")

    assert Part(page, "tile-sources").text == "Sources 2 1 failed 1 active"


def test_a_namespace_shows_a_cause_in_another_only_to_those_who_may_read_it(exhibit):
    db = saying("No disk", release("db", FAILED, meta={"namespace": "data"}))
    unrelated = release("hidden", FAILED, meta={"namespace": "data"})
    exhibit.put(db, unrelated, waiting("web", "db", "data"), release("api"))
    exhibit.put(cluster("far", OFFLINE))
    of_unrelated = next(each for each in problems(exhibit) if "hidden" in each).link("Details")

    [problem] = problems(exhibit, "/?namespace=apps")
    assert problem.has_in_order("data/db", "No disk", "Holds up 1 release: web")
    assert verdict(exhibit, "/?namespace=apps") == "1 problem affects 1 of 2 releases"

    exhibit.limit_to(tenant("apps"))
    [problem] = problems(exhibit)
    assert problem.has_in_order("You may not read HelmRelease data/db", "Holds up 1 release")
    assert not re.search("No disk|hidden<|far<", exhibit.get("/"))
    assert "You may not read them" in Part(exhibit.get("/"), "tile-clusters")
    exhibit.get(of_unrelated, 404)
    exhibit.get("/?namespace=data", 403)


def test_with_nothing_to_show_it_says_what_to_do_next(exhibit):
    steps = Part(exhibit.get("/"), "first-steps")
    assert steps.commands == ["helmspoke cluster add NAME", "kubectl apply -f release.yaml"]

    page = Part(exhibit.put(release("a"), release("b")).get("/"))
    assert page.has_in_order("All 2 releases are ready", "In namespace apps", "No problems")
    assert "All namespaces" not in page

    exhibit.limit_to(Rights(frozenset()))
    assert "--clusterrole=helmspoke-viewer --user=operator" in Part(exhibit.get("/")).commands[-1]


def tangled(chance):
    """Releases and sets in any state, of which each needs only earlier ones."""
    objects, needable = [cluster("east", OFFLINE), cluster("west")], [("HelmRelease", "absent")]

    def state():
        needed = chance.sample(needable, min(len(needable), chance.randint(1, 3)))
        needs = [{"kind": k, "name": n, "healthy": chance.random() < 0.3} for k, n in needed]
        return {
            "reason": chance.choice(["Fine", "Fine", FAILED, OFFLINE, "Suspended", *[WAITS] * 5]),
            "needs": needs,
            "health": chance.choice([None, "Degraded"]),
            "waitingFor": chance.choice(["", *["{} apps/{}".format(*needed[0])] * 3]),
        }

    for name in (f"app{number}" for number in range(12)):
        if chance.random() < 0.7:
            made = [release(name, cluster=chance.choice(["east", "west"]), **state())]
        else:
            reason = chance.choice(["Fine", "Progressing", "RolloutFailed", WAITS, "Paused"])
            made = [member(name, on, **state()) for on in ("east", "west")]
            made.append(release_set(name, reason, healthy=1, degraded=chance.randint(0, 1)))
        objects += made
        needable += [(each.kind.name, each.meta.key.name) for each in made]
    return objects


async def test_each_root_cause_is_where_helmspoke_why_ends():
    for seed in range(150):
        chance = random.Random(seed)
        objects = tangled(chance)
        chance.shuffle(objects)
        reader = Cached(objects, hidden=chance.sample(["app1", "app4", "east"], 1))
        seen = [each for each in objects if each.meta.key.name not in reader.hidden]

        roots = await root_causes(reader, seen)

        ends = [(await blocker_chain(reader, each))[-1] for each in seen]
        assert [each.ref for each in roots] == [each.ref for each in ends], seed
