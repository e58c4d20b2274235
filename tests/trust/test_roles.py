"""The shipped roles and admission policies, with real RBAC: who may approve, and in whose name."""

import pytest

from helmspoke_core.api import names
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_sandbox.rest import ApiError, Cluster
from helmspoke_sandbox.shipped import EXAMPLES
from tests.check.objects import body, release, release_set
from tests.harness import eventually
from tests.sets.support import ReleaseSet

SET = "HelmReleaseSet"
GATED = {"waves": [{"name": "prod", "clusterSelector": {}, "approval": "Manual"}]}
UNWATCHED = {"labels": {names.RELEASE_LABEL: "nobody"}}
KEEP = {"helmspoke.io/keep-gates": "true"}


def person(fleet, name, *roles):
    """A client that has these ClusterRoles in the test's namespace. `.user` is its user name."""
    fleet.hub.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    for role in roles:
        fleet.hub.create(
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "RoleBinding",
                "metadata": {"name": f"{name}-{role}"},
                "subjects": [{"kind": "ServiceAccount", "name": name}],
                "roleRef": {"kind": "ClusterRole", "name": f"helmspoke-{role}"},
            }
        )
    client = Cluster(
        fleet.sandbox.account_kubeconfig("hub", fleet.namespace, name), fleet.namespace
    )
    client.user = f"system:serviceaccount:{fleet.namespace}:{name}"
    eventually(lambda: may(client, "list", "helmreleases"))
    return client


def may(client, verb, resource, name=""):
    resource, _, subresource = resource.partition("/")
    group = {"secrets": "", "events": "", "gitrepositories": "sources.helmspoke.io"}
    group["leases"] = "coordination.k8s.io"
    asked = {"verb": verb, "resource": resource, "subresource": subresource, "name": name}
    asked |= {"group": group.get(resource, "helmspoke.io"), "namespace": client.namespace}
    review = {"spec": {"resourceAttributes": asked}}
    return client.request("POST", client.path("SelfSubjectAccessReview"), review)["status"][
        "allowed"
    ]


def refusal(action, *args):
    """The API server's message if it forbids the action, or else an empty string."""
    try:
        action(*args)
    except ApiError as error:
        if error.status != 403:
            raise
        return error.message
    return ""


def approval(name, by, revision="0" * 20, **metadata):
    spec = {"set": "web", "wave": "prod", "revision": revision, "by": by}
    return body("Approval", name, metadata, spec=spec)


@pytest.mark.concurrent
def test_each_role_has_its_own_rights_and_no_others(fleet):
    views = {"watch helmreleasesets", "list approvals", "get gitrepositories", "list events"}
    views |= {"list leases helmspoke-hub"}
    plans = views | {"create releaseplans"}
    edits = {"patch helmreleasesets", "create helmreleases", "patch gitrepositories"}
    expected = {
        "viewer": views,
        "planner": plans,
        "approver": plans | {"create approvals", "delete approvals"},
        "editor": plans | edits | {"create releaseinspections"},
    }
    nobodys = {"patch approvals", "lapse approvals", "get secrets", "patch targetclusters"} | {
        f"{verb} {kind}/status"
        for verb in ("patch", "update")
        for kind in ("helmreleasesets", "helmreleases", "releaseplans")
    }
    nobodys |= {"list leases", "update leases helmspoke-hub"}
    asked = nobodys.union(*expected.values())

    for role, rights in expected.items():
        client = person(fleet, role, role)
        assert {right for right in asked if may(client, *right.split())} == rights, role


@pytest.mark.concurrent
def test_an_editor_cannot_approve_and_an_approver_only_in_their_own_name(fleet, sets):
    editor, approver = person(fleet, "editor", "editor"), person(fleet, "approver", "approver")
    sets.join("east")
    editor.create(sets.manifest("web", rollout=GATED))
    web = ReleaseSet(fleet, "web").wait("AwaitingApproval")
    revision = web.status["revision"]

    for by in (editor.user, approver.user):
        assert "cannot create" in refusal(editor.create, approval("a", by, revision))
    passed = {"status": {"lastGoodRevision": revision}}
    assert "cannot patch" in refusal(editor.patch, SET, "web", passed, "status")
    assert "cannot patch" in refusal(approver.patch, SET, "web", {"spec": {"rollout": None}})
    forged = approval("a", editor.user, revision)
    assert f"set spec.by to {approver.user}" in refusal(approver.create, forged)
    assert fleet.hub.list("Approval") == web.children() == []

    approver.create(approval("a", approver.user, revision))

    assert [each["by"] for each in web.ready().status["history"][0]["approvals"]] == [approver.user]
    web.until(lambda: names.LAPSED in fleet.hub.get("Approval", "a")["metadata"]["labels"])


@pytest.mark.concurrent
def test_only_the_hub_makes_an_approval_lapse_or_count_again(fleet):
    fleet.hub.create(release_set("web", meta=UNWATCHED, rollout=GATED))
    owner = person(fleet, "owner", "viewer")
    everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "owner"}}
    fleet.hub.create(rbac | {"kind": "Role", "rules": [everything]})
    subjects = [{"kind": "User", "name": owner.user}]
    role = {"kind": "Role", "name": "owner"}
    fleet.hub.create(rbac | {"kind": "RoleBinding", "subjects": subjects, "roleRef": role})
    eventually(lambda: may(owner, "patch", "approvals"))
    hubs_account = fleet.sandbox.account_kubeconfig("hub", "helmspoke-system", "helmspoke-hub")
    hub, lapsed = Cluster(hubs_account, fleet.namespace), {names.LAPSED: "true"}

    def label(client, labels):
        return refusal(client.patch, "Approval", "a", {"metadata": {"labels": labels}})

    # Every right in a namespace is not enough to use another user's name.
    assert "another user" in refusal(owner.create, approval("a", "another"))
    assert "only the hub" in refusal(owner.create, approval("a", owner.user, labels=lapsed))
    assert "cannot create" in refusal(hub.create, approval("a", "another"))
    owner.create(approval("a", owner.user))
    assert "only the hub" in label(owner, lapsed)
    assert label(hub, lapsed) == label(owner, {"ticket": "7"}) == ""
    assert "only the hub" in label(owner, {names.LAPSED: None})
    assert "only the hub" in label(owner, None)

    # An administrator restores a backup.
    fleet.hub.create(approval("restored", "another", labels=lapsed))


@pytest.mark.concurrent
@pytest.mark.parametrize("make", [release, release_set])
def test_a_rollback_names_only_the_user_who_asks_for_it(fleet, make):
    first, second = (person(fleet, name, "editor") for name in ("first", "second"))
    kind = first.create(make("web", meta=UNWATCHED))["kind"]

    def annotate(client, annotations):
        return refusal(client.patch, kind, "web", {"metadata": {"annotations": annotations}})

    asked = RollbackRequest("1", "3", now=True, by=first.user).as_annotations()
    assert f"rollbackBy to {second.user}" in annotate(second, asked)
    assert annotate(first, asked) == ""
    for key in (names.ROLLBACK_AT, names.ROLLBACK_TO, names.ROLLBACK_NOW, names.ROLLBACK_BY):
        assert "another user" in annotate(second, {key: "2"}), key
    assert annotate(second, {"note": "it leaves the request alone"}) == ""
    assert annotate(second, RollbackRequest("2", None, by=second.user).as_annotations()) == ""
    assert annotate(first, dict.fromkeys(asked)) == ""

    backup = make("restored", meta=UNWATCHED | {"annotations": asked})
    assert "another user" in refusal(second.create, backup)
    fleet.hub.create(backup)


@pytest.fixture
def keep_gates(fleet):
    """The example's policy. It applies to no namespace until a test labels one."""
    fleet.hub.kubectl("apply", "-f", EXAMPLES / "gates" / "keep-gates.yaml")
    yield
    fleet.hub.delete("ValidatingAdmissionPolicyBinding", "helmspoke-keep-gates")


def test_an_editor_can_remove_a_gate_until_the_examples_policy_forbids_it(fleet, sets, keep_gates):
    editor, keeper = person(fleet, "editor", "editor"), person(fleet, "k", "gatekeeper", "editor")
    web = sets.create("web", rollout=GATED)

    def edit(client, kind, name, **spec):
        return refusal(client.patch, kind, name, {"spec": spec})

    assert edit(editor, SET, "web", rollout=None) == ""

    fleet.hub.patch("Namespace", fleet.namespace, {"metadata": {"labels": KEEP}})
    another = editor.path(SET), sets.manifest("another"), {"dryRun": "All"}
    eventually(lambda: "only a gatekeeper creates" in refusal(editor.request, "POST", *another))
    sets.join("east")
    east = web.ready().child("east")  # The hub may still write children.
    assert edit(keeper, SET, "web", rollout=GATED) == ""

    ungated = {"name": "first", "clusterSelector": {}}
    for spec in (
        {"rollout": None},
        {"rollout": {"waves": [ungated, *GATED["waves"]]}},
        {"clusterSelector": {"matchLabels": {"a": "b"}}},
    ):
        assert "other than template, overrides" in edit(editor, SET, "web", **spec), spec
    for spec in ({"values": {"a": 1}}, {"setRevision": None}):
        assert "other than suspend" in edit(editor, "HelmRelease", east.name, **spec), spec
    assert "only a gatekeeper" in refusal(editor.create, fleet.manifest("web", adopt=True))
    assert "only a gatekeeper" in refusal(editor.delete, "HelmRelease", east.name)
    assert "only a gatekeeper" in refusal(editor.delete, SET, "web")

    assert edit(editor, "HelmRelease", east.name, suspend=True) == ""
    assert edit(editor, SET, "web", paused=True, template={"spec": {"values": {"a": 1}}}) == ""
