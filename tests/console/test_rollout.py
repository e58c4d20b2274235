"""The page of a set, with no cluster. The hub's own planners write most of the statuses."""

import html
import re

import pytest
import time_machine

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.rollout.pipeline import shares
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.api.release_set import Counts
from tests.cli.hub_objects import member, release_set
from tests.console.reading import Part
from tests.sets.played_fleet import MIDNIGHT, PlayedFleet, wave

PAGE, HOUR, LONG_AGO = "/sets/apps/web", 3600, "2020-01-01T00:00:00Z"
FIRST_HOUR = [{"schedule": "0 0 * * *", "duration": "1h"}]


def bodies_of(fleet):
    for kind in (TARGET_CLUSTER, HELM_RELEASE_SET, HELM_RELEASE):
        for each in fleet.hub.view.all(kind):
            meta = {"generation": each.meta.generation, "labels": dict(each.meta.labels)}
            yield kind.body(each.key, meta, spec=each.spec.as_set(), status=each.status)


def page_of(exhibit, fleet, query=""):
    with time_machine.travel(MIDNIGHT):  # A played fleet has its own clock, which starts then.
        return exhibit.put(*bodies_of(fleet)).get(PAGE + query)


def plan_address(page):
    found = re.search('data-load="([^"]*)"', page)
    return found and html.unescape(found[1])


def approvals_offered(page):
    return [link for link in Part(page, "waves").links if "/approve" in link]


def promote(fleet):
    return fleet.run().wait(60).approve("prod").run()


@pytest.fixture
def fleet():
    """v1 has passed both waves. The window is open."""
    prod = wave("prod", "b", "c", approval="Manual", windows=FIRST_HOUR)
    return promote(PlayedFleet(["a", "b", "c"], {"waves": [wave("canary", "a", soak="1m"), prod]}))


def test_the_pipeline_follows_a_change_through_its_soak_its_approval_and_its_window(exhibit, fleet):
    page = page_of(exhibit, fleet.wait(HOUR).edit("v2").run())
    revision = fleet.status.revision

    assert "Soaking" in Part(page, "wave-canary")
    assert "Soak of 1m ends at 2030-01-01T01:02:00Z" in Part(page, "wave-canary")
    assert "Pending" in Part(page, "wave-prod") and "Approval required" in Part(page, "wave-prod")
    assert "At 00:00 every day, for 1h (UTC)" in Part(page, "wave-prod")
    assert not approvals_offered(page) and not plan_address(page)
    assert not Part(page, "wave-rest")

    page = page_of(exhibit, fleet.wait(60))

    assert "Done" in Part(page, "wave-canary") and "0 of 2" in Part(page, "wave-prod")
    assert approvals_offered(page) == [f"{PAGE}/approve?wave=prod&revision={revision}"]
    assert f"--wave prod --revision {revision}" in Part(page, "notice-course")
    assert "values.tag" in Part(page, "notice-course")
    assert plan_address(page) == f"{PAGE}/plan?revision={revision}&wave=prod"

    page = page_of(exhibit, fleet.approve("prod", by="ops").run())

    assert "Approved by ops" in Part(page, "wave-prod") and not approvals_offered(page)
    assert "opens at 2030-01-02T00:00:00Z" in Part(page, "wave-prod")
    assert plan_address(page) == f"{PAGE}/plan?revision={revision}&wave=prod"

    page = page_of(exhibit, fleet.wait(23 * HOUR))

    assert "2 of 2" in Part(page, "wave-prod")
    assert not plan_address(page) and "notice-" not in page and not Part(page, "why")


def test_a_failure_is_in_its_wave_with_a_link_and_the_chain_has_the_remedy(exhibit, fleet):
    fleet.broken.add(("v2", "c1"))
    page = page_of(exhibit, fleet.edit("v2").run())

    canary = Part(page, "wave-canary")
    assert all(word in canary for word in ("Stopped", "UpgradeFailed", "it crashed", "1 failed"))
    assert "/releases/apps/web-a" in canary.links and "it crashed" not in Part(page, "wave-prod")
    assert "Root cause" in Part(page, "why") and "Remedy" in Part(page, "why")
    assert "Failed" in Part(page, "entry-2") and "it crashed" in Part(page, "entry-2")


def test_failures_find_their_waves_without_the_clusters_labels(exhibit):
    waves = [
        {"name": n, "state": "Done", "clusters": 9, "failed": f} for n, f in ("a1", "b0", "c9")
    ]
    failures = [{"cluster": f"edge-{n}", "reason": "AccessDenied"} for n in range(10)]
    spec = {"rollout": {"waves": [wave(name, name) for name in "abc"]}}

    page = exhibit.put(release_set(spec=spec, waves=waves, failures=failures)).get(PAGE)

    named = [re.findall(r"edge-\d", Part(page, f"wave-{name}").text) for name in "abc"]
    assert named == [["edge-0"], [], ["edge-1", "edge-2", "edge-3"]]
    assert "See all 9 that failed" in page
    assert not any(link.startswith("/releases/") for link in Part(page, "waves").links)


def test_a_pause_plans_the_change_that_it_holds_back_and_again_after_an_edit(exhibit, fleet):
    fleet.spec["paused"] = True
    page = page_of(exhibit, fleet.save().run())
    assert "helmspoke resume -n apps set/web" in Part(page, "notice-paused")
    assert not plan_address(page)

    first = plan_address(page_of(exhibit, fleet.edit("v2").run()))

    assert first.startswith(f"{PAGE}/plan?of=")
    assert plan_address(page_of(exhibit, fleet.disconnect("b").run())) == first
    assert plan_address(page_of(exhibit, fleet.edit("v3").run())) != first


def test_history_says_who_acted_and_offers_only_proven_revisions_to_go_back_to(exhibit, fleet):
    first = fleet.status.revision
    promote(fleet.edit("unproven").run().edit("v3"))

    page = page_of(exhibit, fleet)

    assert Part(page, "history").links == [f"{PAGE}/rollback?to={first}"]
    assert "Superseded" in Part(page, "entry-2")
    assert Part(page, "entry-3").has_in_order("values.tag", "approver approved prod")
    assert Part(page, "pins").links == ["/sources/gitrepository/apps/charts"]

    page = page_of(exhibit, fleet.roll_back(first).run())

    assert "operator rolled back" in Part(page, "entry-4")
    assert "Rolled back" in Part(page, "entry-3") and "Rolled back" in Part(page, "wave-prod")
    assert "helmspoke resume -n apps set/web" in Part(page, "notice-course")
    assert Part(page, "notice-course").text.count("helmspoke") == 1
    assert re.findall(r"(\w+) skipped", Part(page, "waves").text) == ["Soak", "Approval", "Window"]
    assert "What ending the hold would change" in page and not Part(page, "why")


def test_a_rollback_under_way_is_told_once(exhibit, fleet):
    first = fleet.status.revision

    page = page_of(exhibit, promote(fleet.edit("v2")).roll_back(first).run(1))

    assert "Rolling back" in Part(page, "wave-canary") and "operator" in Part(page, "notice-course")
    assert not Part(page, "why")


def test_a_rollback_that_is_refused_has_rolled_no_wave_back(exhibit, fleet):
    page = page_of(exhibit, fleet.roll_back("f" * 20).run())

    assert "RollbackStopped" in Part(page, "why") and "Rolled back" not in Part(page, "waves")


def test_a_pause_that_holds_back_a_rollback_does_not_plan_the_failed_spec(exhibit):
    hold = {"to": "a" * 20, "at": LONG_AGO, "automatic": True}

    page = exhibit.put(release_set(reason="Paused", spec={"paused": True}, rollback=hold)).get(PAGE)

    assert "This set is paused" in page and "Held by a rollback" in page and not plan_address(page)


def test_releases_are_listed_worst_first_and_by_wave_if_clusters_may_be_read(exhibit, fleet):
    def listed(page):
        return [name.removeprefix("web-") for name in Part(page, "releases").rows]

    page = page_of(exhibit, fleet.edit("v2").run().disconnect("c").run())

    assert listed(page) == ["c", "b", "a"] and page.count("not updated") == 2
    assert listed(exhibit.get(f"{PAGE}?wave=prod")) == ["c", "b"]
    assert "This wave has no release" in exhibit.get(f"{PAGE}?wave=gone")

    exhibit.limit_to(Rights(frozenset({("HelmReleaseSet", "apps"), ("HelmRelease", "apps")})))
    page = exhibit.get(f"{PAGE}?wave=prod")
    assert listed(page) == ["c", "b", "a"] and "All waves" not in page

    exhibit.limit_to(Rights(frozenset({("HelmReleaseSet", "apps")})))
    assert "You may not read its releases" in exhibit.get(PAGE)

    exhibit.limit_to(Rights(frozenset({("HelmReleaseSet", "other")})))
    assert "canary" not in exhibit.get(PAGE, 403)


def test_orphans_are_named_and_marked(exhibit):
    exhibit.put(release_set(orphaned=30, orphans=["east", "west"]), member("web", "east"))

    page = exhibit.get(PAGE)

    assert "no longer selects east, west and 28 more" in Part(page, "notice-orphans")
    assert "orphaned" in Part(page, "releases")


@pytest.mark.parametrize(
    ("clusters", "waves", "name", "words"),
    [
        (["a"], [], "rest", ("All clusters", "Done", "1 of 1")),
        ([], [], "rest", ("Not started", "It selects no cluster")),
        (["a"], [wave("empty", "z")], "empty", ("Blocked", "It selects no cluster", "name in (z)")),
        (["a", "b"], [wave("canary", "a")], "rest", ("All other clusters", "Done")),
    ],
)
def test_a_set_with_no_waves_or_no_clusters_says_so(exhibit, clusters, waves, name, words):
    page = page_of(exhibit, PlayedFleet(clusters, {"waves": waves}).run())

    assert all(word in Part(page, f"wave-{name}") for word in words)


def test_a_set_with_no_status_shows_the_waves_of_its_spec(exhibit):
    never = [{"schedule": "0 0 30 2 *", "duration": "1h"}]
    canary = wave("canary", "a", windows=never, fieldOfANewerHub=1)

    page = page_of(exhibit, PlayedFleet(["a"], {}))
    assert "No hub has looked" in page and "No releases yet" in page and "none yet" in page

    page = exhibit.put(release_set(spec={"rollout": {"waves": [canary]}}, seen=0)).get(PAGE)
    assert "not counted" in Part(page, "wave-canary") and "can't be used" in Part(page, "waves")


def test_windows_that_overlap_do_not_count_down_to_a_close(exhibit):
    always = wave("all", "a", windows=[{"schedule": "* * * * *", "duration": "1h"}])

    page = Part(page_of(exhibit, PlayedFleet(["a"], {"waves": [always]})), "wave-all")

    assert "Window is open" in page and "closes" not in page


def test_a_status_of_a_newer_hub_is_no_crash(exhibit):
    exhibit.put(release_set(waves=[{"name": "rest", "state": "Dreaming"}]))

    assert "upgrade helmspoke" in exhibit.get(PAGE, 502)


@pytest.mark.parametrize(("soak", "words"), [("1m", "1m ended"), ("9999999d", "9999999d began")])
def test_a_soak_with_no_end_in_sight_does_not_count_down(exhibit, soak, words):
    spec = {"rollout": {"waves": [wave("canary", "a", soak=soak)]}}
    status = {"wave": "canary", "waves": [{"name": "canary", "state": "Soaking"}]}

    page = exhibit.put(release_set(spec=spec, soakingSince=LONG_AGO, **status)).get(PAGE)

    assert words in page and 'data-clock="until"' not in page


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"ready": 10}, {"unknown": 10}),
        ({"ready": 0}, {"unknown": 10}),
        (
            {"ready": 7, "updated": 5, "failed": 1},
            {"unknown": 5, "failed": 1, "progressing": 2, "ready": 2},
        ),
        (
            {"ready": 9, "updated": 10, "offline": 1, "degraded": 2},
            {"offline": 1, "degraded": 2, "ready": 7},
        ),
        ({"failed": 10, "offline": 10}, {"failed": 10}),
    ],
)
def test_a_bar_is_green_only_for_clusters_that_are_ready_on_the_newest_revision(counts, expected):
    found = shares(Counts(clusters=10, **counts))

    assert {tone: n for tone, n in found.items() if n} == {Tone(t): n for t, n in expected.items()}


def largest_set():
    """Every list is as long as the API allows, and every text is long and full of markup."""
    text, names = "<script>" * 31, [f"{'w' * 60}{number}" for number in range(32)]
    windows = [{"schedule": f"{minute} 2 * * Tue", "duration": "3h"} for minute in range(16)]
    gates = {"approval": "Manual", "soak": "10m", "windows": windows}
    counts = {"clusters": 99, "failed": 9, "degraded": 9, "offline": 9, "suspended": 9}
    entry = {"revision": "a" * 20, "started": LONG_AGO, "message": text * 16, "changes": [text] * 8}
    entry["approvals"] = [{"wave": name, "by": text, "at": LONG_AGO} for name in names]
    pin = {"kind": "GitRepository", "namespace": "apps", "name": "s" * 253, "revision": text * 4}
    yield release_set(
        reason="RolloutFailed",
        spec={"rollout": {"waves": [wave(name, *names, **gates) for name in names]}},
        revision="a" * 20,
        waves=[{"name": name, "state": "Pending", **counts} for name in names],
        failures=[{"cluster": "c" * 63, "reason": "UpgradeFailed", "message": text * 16}] * 10,
        history=[{"number": number, **entry} for number in range(52, 0, -1)],
        sources=[pin] * 20,
    )
    yield from (member("web", f"{'c' * 59}{number}", "UpgradeFailed") for number in range(1000))


def test_the_largest_set_is_under_300_kb_and_its_text_stays_text(exhibit):
    page = exhibit.put(*largest_set()).get(f"{PAGE}?history=9&page=2")

    assert len(page.encode()) < 300_000 and "<script>" not in page
    assert page.count('<li id="wave-') == 32 and 'id="entry-1"' in page and "50 of 1,000" in page
    assert len(exhibit.get(PAGE).encode()) < 300_000
