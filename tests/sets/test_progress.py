"""What the hub concludes about a set's rollout from its status and its children."""

from dataclasses import replace

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_core.api.release_set import SetSpec, SetStatus
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_hub.sets.members import AssessedMember
from helmspoke_hub.sets.memory import MemberMemory, failure, memory_from
from helmspoke_hub.sets.next_revision import defer
from helmspoke_hub.sets.next_revision.decide import NewestRevision
from helmspoke_hub.sets.progress import proven_revision
from helmspoke_hub.sets.rollout.child_state import ChildDependencies, ChildState
from helmspoke_hub.sets.rollout.model import Health, MemberState, RolloutPolicy, RolloutProgress
from helmspoke_hub.sets.rollout.waves import plan_rollout
from helmspoke_hub.sets.status.compose import compose
from helmspoke_hub.sets.status.inputs import StatusInputs
from helmspoke_hub.sets.template.selection import Member

KEY = Key("apps", "web")
FAILURE = Condition.of(READY, False, Reason.UPGRADE_FAILED, "no")
PARENT = parse_resource(
    HELM_RELEASE_SET,
    SetSpec,
    HELM_RELEASE_SET.body(
        KEY,
        {"generation": 2, "annotations": {REQUESTED_AT: "now"}},
        spec={"clusterSelector": {}, "template": {"spec": {}}},
    ),
)


def child(revision, health=Health.READY, **more):
    class OnRevision(ChildState):
        pass

    OnRevision.revision = revision
    return OnRevision(KEY, True, health=health, **more)


def status(reason="Progressing", first="Done", **more):
    return SetStatus.model_validate(
        {
            "observedGeneration": 2,
            "lastHandledReconcileAt": "now",
            "revision": "new",
            "wave": "rest" if first == "Done" else "canary",
            "waves": [{"name": "canary", "state": first}, {"name": "rest", "state": "Pending"}],
            "conditions": [Condition.of(READY, None, Reason(reason), "").as_json()],
        }
        | more
    )


@pytest.mark.parametrize(
    ("said", "children", "longest_busy", "waits"),
    [
        pytest.param(status(), [], 1, True, id="a later wave"),
        pytest.param(
            status("Soaking", "Soaking", soakingSince="2026-01-01T00:00:00Z"),
            [],
            0,
            True,
            id="soak",
        ),
        pytest.param(status(), [child("old", failure=FAILURE)], 0, True, id="an older failure"),
        pytest.param(status(first="Rolling"), [], 0, False, id="the canary is not Ready"),
        pytest.param(status(), [child("new", failure=FAILURE)], 0, False, id="a failure"),
        pytest.param(status(), [], defer.STUCK_SECONDS, False, id="a later wave hangs"),
        pytest.param(status("WaveBlocked"), [], 0, False, id="blocked"),
        pytest.param(status(wave=None), [], 0, False, id="done"),
        pytest.param(status(observedGeneration=1), [], 0, False, id="an edit"),
        pytest.param(status(lastHandledReconcileAt="then"), [], 0, False, id="a request"),
    ],
)
def test_a_newer_commit_waits_only_for_a_healthy_rollout(said, children, longest_busy, waits):
    assert defer.may_finish(PARENT.meta, said, children, longest_busy) is waits


@pytest.mark.parametrize("pollers", [(KEY,), ()], ids=["a poller", "another cluster"])
@pytest.mark.parametrize(("request_pending", "handled"), [(True, None), (False, "now")])
def test_an_old_failure_is_no_answer_to_a_request(pollers, request_pending, handled):
    member = MemberState("east", 0, "new", Health.FAILED)
    failed = child("new", Health.FAILED, request_pending=request_pending)
    why = failure("east", "UpgradeFailed", "no", "new")
    entry = AssessedMember(Member("east", 0, None), failed, member, ChildDependencies(), why, None)
    made = plan_rollout(RolloutPolicy(), [member], RolloutProgress("new"), 0, halted=False)
    inputs = StatusInputs(PARENT, NewestRevision(None, pollers=pollers), [entry], made, [], False)

    assert compose(inputs, None, 0).get("lastHandledReconcileAt") == handled


@pytest.mark.parametrize(
    ("canary", "rest", "proven"),
    [
        pytest.param(
            child("new", Health.FAILED), [child("old")], "old", id="stopped in the canary"
        ),
        pytest.param(child("new"), [child("new"), child("old")], "old", id="half way"),
        pytest.param(child("new"), [child("new"), child("new"), child("old")], "new", id="laggard"),
        pytest.param(child("old", Health.FAILED), [child("old")], None, id="it fails somewhere"),
        pytest.param(child("new"), [child("old", Health.BUSY)], None, id="unheard"),
        pytest.param(child("new"), [child(None, Health.ABSENT)], None, id="a first rollout"),
    ],
)
def test_the_last_wave_tells_which_revision_was_good(canary, rest, proven):
    children = {str(number): each for number, each in enumerate([canary, *rest])}
    members = [Member(name, int(name != "0"), None) for name in children]
    assert proven_revision(members, children) == proven


def test_a_child_is_unchanged_until_it_has_something_to_apply():
    memory, busy = MemberMemory(), ChildState(KEY, True, health=Health.BUSY, desired="a")

    def unchanged(**changes):
        nonlocal memory
        memory = memory.after_observing("east", observed := replace(busy, **changes))
        return memory.is_unchanged(observed)

    def unchanged_for_a_new_hub(observed):
        return MemberMemory().after_observing("east", observed, soaking=True).is_unchanged(observed)

    assert not unchanged()
    assert unchanged(health=Health.READY) and unchanged()
    assert not unchanged(desired="b")
    assert not unchanged(has_newer_source=True) and not unchanged()
    assert unchanged_for_a_new_hub(busy)
    assert not unchanged_for_a_new_hub(replace(busy, ready_digest="b"))


def test_a_new_hub_recalls_who_went_silent():
    memory, offline = memory_from(SetStatus(silent=("east",))), ChildState(KEY, False, object())

    def has_started(cluster, observed):
        return memory.get(cluster, MemberMemory()).after_observing(cluster, observed).started

    assert has_started("east", offline) and not has_started("west", offline)
    assert not has_started("east", replace(offline, started=False))
