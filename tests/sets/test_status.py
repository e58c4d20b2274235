"""A set's status stays small, however large and however broken its fleet."""

import json

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.api.status import READY, Condition, Failing
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_hub.sets.members import AssessedMember
from helmspoke_hub.sets.memory import MemberMemory, failure
from helmspoke_hub.sets.next_revision.decide import NewestRevision
from helmspoke_hub.sets.rollout.child_state import ChildDependencies, ChildState
from helmspoke_hub.sets.rollout.model import Health, MemberState, RolloutPolicy, RolloutProgress
from helmspoke_hub.sets.rollout.waves import plan_rollout
from helmspoke_hub.sets.status.compose import compose
from helmspoke_hub.sets.status.inputs import StatusInputs
from helmspoke_hub.sets.template.selection import Member

KEY = Key("apps", "web")


def test_five_thousand_failures_fit_in_a_few_kilobytes():
    body = HELM_RELEASE_SET.body(KEY, spec={"clusterSelector": {}, "template": {"spec": {}}})
    names = [f"cluster-{number:04}" for number in range(5000)]
    members = [MemberState(name, 0, "new", Health.FAILED) for name in names]
    entries = [
        AssessedMember(
            Member(member.cluster, 0, None),
            ChildState(KEY, online=True),
            member,
            ChildDependencies(),
            failure(member.cluster, "UpgradeFailed", "x" * 4000, "new"),
            None,
        )
        for member in members
    ]
    made = plan_rollout(RolloutPolicy(), members, RolloutProgress("new"), 0, halted=False)
    parent = parse_resource(HELM_RELEASE_SET, SetSpec, body)

    status = compose(
        StatusInputs(parent, NewestRevision(None), entries, made, names, False), None, 0
    )

    assert (status["failed"], status["orphaned"]) == (5000, 5000)
    assert [each["cluster"] for each in status["failures"]] == names[:10]
    assert len(json.dumps(status)) < 8000


def test_a_failure_outlasts_its_retries_but_not_a_change():
    failed = Condition.of(READY, False, Reason.UPGRADE_FAILED, "no")
    retrying = ChildState(KEY, True, health=Health.BUSY, desired="a")
    memory = MemberMemory()

    def failure_of(child):
        nonlocal memory
        memory = memory.after_observing("east", child)
        return memory.failure

    found = failure_of(ChildState(KEY, True, None, Health.FAILED, failed, "a"))

    assert failure_of(retrying) == found is not None
    assert failure_of(ChildState(KEY, True, health=Health.BUSY, desired="b")) is None
    assert failure_of(retrying) is None


def test_a_failure_counts_the_attempt_that_is_running():
    failed = Condition.of(READY, False, Reason.UPGRADE_FAILED, "no")
    third = Failing(since="2030-01-01T12:00:00Z", attempt=3, reason=failed.reason)
    children = [
        ChildState(KEY, True, health=Health.FAILED, failure=failed, desired="a"),
        ChildState(KEY, True, health=Health.BUSY, desired="a", failing=third),
    ]
    memory = MemberMemory()
    for child in children:
        memory = memory.after_observing("east", child)

    assert (memory.failure.attempt, memory.failure.since) == (3, third.since)
