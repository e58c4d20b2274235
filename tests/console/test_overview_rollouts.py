"""The overview's rollouts under way and approvals that wait, with no cluster."""

import re

import pytest

from tests.cli.hub_objects import NOON, member, release, release_set
from tests.console.reading import Part

REVISION = "0123456789abcdef0123"
WAVES = [
    {"name": "canary", "clusterSelector": {}, "soak": "1h"},
    {"name": "prod", "clusterSelector": {}, "approval": "Manual"},
]


def rolling(reason, canary="Done", prod="Pending", *, name="web", spec=None, **more):
    waves = [
        {"name": "canary", "state": canary, "clusters": 1, "updated": 1, "ready": 1},
        {"name": "prod", "state": prod, "clusters": 2},
        {"name": "rest", "state": "Done" if prod == "Done" else "Pending"},
    ]
    status = {"revision": REVISION, "waves": waves, "clusters": 3, "updated": 1, "ready": 3}
    status["wave"] = "prod" if canary == "Done" else "canary"
    spec = {"rollout": {"waves": WAVES}} | (spec or {})
    return release_set(name, reason, spec=spec, **status | more)


def at_gate(**more):
    return rolling("AwaitingApproval", prod="AwaitingApproval", **more)


def deleting(*names):
    objects = [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": n} for n in names]
    pending = {"request": "0" * 16, "action": "upgrade", "objects": objects, "total": len(names)}
    return {"reason": "ApprovalRequired", "pendingDeletion": pending}


def test_a_wave_that_waits_can_be_approved_for_exactly_the_revision_that_is_shown(exhibit):
    entry = {"number": 2, "revision": REVISION, "started": NOON, "result": "InProgress"}
    page = exhibit.put(at_gate(history=[entry | {"changes": list("abcde")}])).get("/")
    approvals = Part(page, "approvals")

    assert approvals.has_in_order("apps/web", "Wave prod, 2 clusters", "a, b, c and 2 more")
    to_approve = approvals.link("Approve prod of web")
    assert to_approve == f"/sets/apps/web/approve?wave=prod&revision={REVISION}"
    assert Part(page).has_in_order("Nothing is wrong", "1 approval waiting", "1 rollout under way")


def test_a_gate_of_an_earlier_spec_is_not_offered(exhibit):
    assert not Part(exhibit.put(at_gate(seen=0)).get("/"), "approvals")


def test_the_deletions_of_a_set_are_one_approval_and_its_orphan_has_its_own(exhibit):
    exhibit.put(release_set("db", "ApprovalRequired", orphans=["north"]))
    exhibit.put(*(member("db", on, **deleting("data")) for on in ("east", "west", "north")))
    approvals = Part(exhibit.put(release("cache", **deleting(*"abcd"))).get("/"), "approvals")

    assert "Would delete 2 protected objects on 2 clusters" in approvals
    assert approvals.has_in_order("Would delete 4 protected objects on east", "and 1 more")
    assert [each for each in approvals.links if "approve" in each] == [
        "/releases/apps/cache/approve-deletion",
        "/releases/apps/db-north/approve-deletion",
        "/sets/apps/db/approve-deletion",
    ]


HOLD = {"to": REVISION, "at": NOON, "by": "admin"}


@pytest.mark.parametrize(
    ("subject", "said"),
    [
        (at_gate(), ["canary: Done prod: Awaiting approval 1 of 3 updated"]),
        (rolling("Progressing", "Rolling"), ["canary: Rolling prod: Pending 1 of 3", "About web"]),
        (rolling("RolloutFailed", "Rolling"), ["canary: Stopped"]),
        (rolling("Paused", "Rolling", spec={"paused": True}), ["canary: Paused", "is resumed"]),
        (
            rolling("Soaking", "Soaking", soakingSince=NOON),
            ["The soak of wave canary ends", "2030-01-01T13:00:00Z"],
        ),
        (
            rolling("AwaitingWindow", prod="AwaitingWindow", nextWindow=NOON),
            ["The next window opens", NOON],
        ),
        (rolling("RolledBack", prod="Done", rollback=HOLD), ["rollback to 0123456, by admin"]),
        (rolling("Progressing", "OfANewerHub"), ["Progressing", "About web"]),
    ],
    ids=lambda each: getattr(each, "state", ""),
)
def test_a_rollout_says_where_it_stands_and_what_it_waits_for(exhibit, subject, said):
    assert Part(exhibit.put(subject).get("/"), "rollout:apps/web").has_in_order(*said)


def test_a_rollout_that_has_ended_or_has_no_clusters_is_not_under_way(exhibit):
    exhibit.put(rolling("Fine", prod="Done"), rolling("NoClusters", "Rolling", name="empty"))

    assert "None. A rollout begins when" in Part(exhibit.get("/"), "rollouts")


def test_rollouts_and_approvals_have_their_own_pages_with_the_worst_rollout_first(exhibit):
    exhibit.put(*(at_gate(name=f"app{n}") for n in range(7)))
    page = exhibit.put(rolling("RolloutFailed", "Rolling", name="worst")).get("/")
    second = exhibit.get(Part(page, "rollouts").link("Next"))

    assert re.findall(r'id="rollout:apps/(\w+)', page)[:2] == ["worst", "app0"]
    assert re.findall(r'id="rollout:apps/(\w+)', second) == ["app5", "app6"]
    assert Part(second, "approvals").has_in_order("app0", "app5", "of 7")
