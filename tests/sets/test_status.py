"""A set's status stays small, however large and however broken its fleet."""

import json

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_hub.sets import status as summary
from helmspoke_hub.sets.members import Entry
from helmspoke_hub.sets.next_revision.decide import Newest
from helmspoke_hub.sets.progress import Memory, failure
from helmspoke_hub.sets.rollout.child_state import Child, Upstream
from helmspoke_hub.sets.rollout.waves import Health, Member, Policy, Progress, plan
from helmspoke_hub.sets.template.selection import Seat

KEY = Key("apps", "web")


def test_five_thousand_failures_fit_in_a_few_kilobytes():
    body = HELM_RELEASE_SET.body(KEY, spec={"clusterSelector": {}, "template": {"spec": {}}})
    names = [f"cluster-{number:04}" for number in range(5000)]
    members = [Member(name, 0, "new", Health.FAILED) for name in names]
    entries = [
        Entry(
            Seat(member.cluster, 0, None),
            Child(KEY, online=True),
            member,
            Upstream(),
            failure(member.cluster, "UpgradeFailed", "x" * 4000, "new"),
            None,
            None,
        )
        for member in members
    ]
    made = plan(Policy(), members, Progress("new"), 0, halted=False)
    parent = parse_resource(HELM_RELEASE_SET, SetSpec, body)

    status = summary.compose(summary.Facts(parent, Newest(None), entries, made, names, False), None)

    assert (status["failed"], status["orphaned"]) == (5000, 5000)
    assert [each["cluster"] for each in status["failures"]] == names[:10]
    assert len(json.dumps(status)) < 8000


def test_a_failure_outlasts_its_retries_but_not_a_change():
    failed = Condition.of(READY, False, Reason.UPGRADE_FAILED, "no")
    retrying = Child(KEY, True, health=Health.BUSY, desired="a")
    memory = Memory()

    found = memory.failure_of("east", Child(KEY, True, None, Health.FAILED, failed, "a"))

    assert memory.failure_of("east", retrying) == found is not None
    assert memory.failure_of("east", Child(KEY, True, health=Health.BUSY, desired="b")) is None
    assert memory.failure_of("east", retrying) is None
