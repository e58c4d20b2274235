"""The page of a cluster, with no cluster."""

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_core.api.kinds import TARGET_CLUSTER
from helmspoke_core.capabilities import Capability
from tests.cli.hub_objects import NOON, item, member, release, release_set
from tests.console.reading import Part

PAGE = "/clusters/east"
TENANT = {("HelmRelease", "apps"), ("HelmReleaseSet", "apps")}
ELSEWHERE = {"namespace": "other"}


def agent(installation="helmspoke", **more):
    versions = {"version": "0.2.0", "helmVersion": "v4.2.0", "kubernetesVersion": "v1.34.3"}
    able = {"connected": True, "lastSeen": NOON, "capabilities": [*map(str, Capability)]}
    return {"installation": installation} | versions | able | more


def east(reason="Fine", **more):
    return item(TARGET_CLUSTER, "east", reason, **{"agents": [agent()], **more})


def test_it_shows_the_agent_of_each_installation_and_the_remedy_for_one_that_is_offline(exhibit):
    agents = [agent(), agent("blue", connected=False, version="0.1.0", capabilities=["ping"])]
    page = exhibit.put(east("ClusterOffline", agents=agents)).get(PAGE)

    assert Part(page, "agent:helmspoke").has_in_order("Connected", "0.2.0", "v4.2.0", "v1.34.3")
    assert "Outdated" not in Part(page, "agent:helmspoke")
    assert Part(page, "agent:blue").has_in_order("Offline last heard", "Outdated", "inspect")
    assert Part(page, "why").commands == ["kubectl logs -n helmspoke-agent deploy/helmspoke-agent"]


def test_a_cluster_that_never_enrolled_says_how_to_install_its_agent(exhibit):
    page = exhibit.put(east("NotEnrolled", agents=[])).get(PAGE)

    assert Part(page, "why").commands == ["helmspoke cluster token --command east"]
    assert "Create a HelmRelease with cluster: east" in Part(page, "releases")


def test_it_shows_labels_and_access_and_no_value_of_a_var(exhibit):
    access = [{"namespace": "*", "serviceAccount": "all/guest"}, {"namespace": "apps"}]
    access.append({"namespace": "apps", "serviceAccount": "never/used"})
    spec = {"access": access, "vars": {"domain": "hidden-1"}}
    page = exhibit.put(east(spec=spec, meta={"labels": {"ring": "canary"}})).get(PAGE)

    assert Part(page, "labels").links == ["/clusters?q=ring%3Dcanary"]
    assert Part(page, "access").text == (
        "Who may deploy apps no account is forced Every other namespace as all/guest"
    )
    assert "domain" in Part(page, "vars")
    assert "hidden-1" not in page


def test_a_suspended_or_cordoned_cluster_says_what_that_means_and_how_to_end_it(exhibit):
    page = exhibit.put(east(spec={"suspend": True, "cordoned": True})).get(PAGE)

    assert "Nothing changes on this cluster" in Part(page, "suspended")
    assert f"{PAGE}/resume" in Part(page, "heading").links
    assert Part(page, "cordoned").commands == ["helmspoke cluster uncordon east"]


def test_its_releases_are_counted_paged_and_filtered_with_the_worst_first(exhibit):
    exhibit.put(east(), release("far", cluster="west"), release("zebra", "InstallFailed"))
    exhibit.put(*(release(f"app-{n:02}") for n in range(60)))

    def shown(query=""):
        return Part(exhibit.get(PAGE + query), "releases")

    assert shown().has_in_order("Failed 1", "Ready 60", "zebra", "app-00", "1–50 of 61")  # noqa: RUF001
    assert "app-59" in shown("?page=2")
    assert "app-00" not in shown("?state=failed")
    assert next(iter(shown("?sort=name").rows)) == "app-00"
    assert "No release matches" in shown("?namespace=other")


def test_it_lists_orphans_of_both_kinds_with_what_to_do(exhibit):
    page = exhibit.put(
        east(agents=[agent(orphaned=["apps/lost", "apps/moved"], orphanedCount=52)]),
        release("moved", cluster="west"),
        release_set("web", orphans=["east"]),
        member("web", "east"),
        member("gone", "east", spec={"deletionPolicy": "Orphan"}),
        release_set("kept"),
        member("kept", "east"),
    ).get(PAGE)

    assert Part(page, "left-behind").has_in_order(
        *("set gone does not exist", "leave it running"),
        *("set web no longer selects this cluster", "To uninstall it"),
    )
    assert Part(page, "left-behind").commands == [
        f"kubectl delete -n apps helmreleases.helmspoke.io {name}-east" for name in ("gone", "web")
    ]
    assert Part(page, "strays").has_in_order(
        "create a HelmRelease with its name", "apps/lost", "apps/moved", "is for west", "50 more"
    )
    assert Part(page, "heading").link("54 orphans") == "#orphans"
    assert Part(exhibit.get("/clusters")).link("54 orphans") == f"{PAGE}#orphans"


def test_a_tenant_who_may_read_clusters_sees_no_other_namespace(exhibit):
    agents = [agent(orphaned=["apps/lost", "other/lost"], orphanedCount=70)]
    access = [{"namespace": "apps"}, ELSEWHERE]
    exhibit.put(east(agents=agents, spec={"access": access}), release(), release(meta=ELSEWHERE))
    exhibit.limit_to(Rights(frozenset({*TENANT, ("TargetCluster", "")})))
    main = Part(exhibit.get(PAGE), "main")

    assert main.has_in_order("1 orphan", "All 1", "apps/lost", "are left out")
    assert "other" not in main.text + " ".join(main.links)


def test_a_user_who_may_not_read_clusters_gets_their_releases_and_learns_nothing_else(exhibit):
    exhibit.put(east(meta={"labels": {"ring": "canary"}}), item(TARGET_CLUSTER, "west"))
    exhibit.put(release(), release("theirs", cluster="west", meta=ELSEWHERE))
    exhibit.limit_to(Rights(frozenset(TENANT)))
    page = exhibit.get(PAGE)

    assert Part(page, "main").has_in_order("You may not read TargetClusters", "apps/web")
    assert not any(word in page for word in ("canary", "v1.34.3", "Suspend"))
    existing, absent = (Part(exhibit.get(f"/clusters/{n}", 403), "main") for n in ("west", "none"))
    assert existing.text.replace("west", "none") == absent.text


def test_a_cluster_that_does_not_exist_shows_the_releases_that_name_it(exhibit):
    exhibit.get(PAGE, 404)
    main = Part(exhibit.put(release("web", "ClusterNotFound")).get(PAGE), "main")

    assert main.has_in_order("There is no TargetCluster east", "apps/web")
    assert main.commands == ["helmspoke cluster add east"]
