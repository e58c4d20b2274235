"""What a set concludes from its status, its memory and its children."""

from dataclasses import replace

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_core.api.release_set import SetSpec, SetStatus
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_hub.sets import status as summary
from helmspoke_hub.sets.members import Entry
from helmspoke_hub.sets.next_revision import defer as pace
from helmspoke_hub.sets.next_revision.decide import Newest
from helmspoke_hub.sets.plan import proven_revision
from helmspoke_hub.sets.progress import Memory, failure
from helmspoke_hub.sets.rollout.child_state import Child, Upstream
from helmspoke_hub.sets.rollout.waves import Health, Member, Policy, Progress, plan
from helmspoke_hub.sets.template.selection import Seat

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
    class OnRevision(Child):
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
    ("said", "children", "at_work", "waits"),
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
        pytest.param(status(), [], pace.STUCK_SECONDS, False, id="a later wave hangs"),
        pytest.param(status("WaveBlocked"), [], 0, False, id="blocked"),
        pytest.param(status(wave=None), [], 0, False, id="done"),
        pytest.param(status(observedGeneration=1), [], 0, False, id="an edit"),
        pytest.param(status(lastHandledReconcileAt="then"), [], 0, False, id="a request"),
    ],
)
def test_a_newer_commit_waits_only_for_a_healthy_rollout(said, children, at_work, waits):
    assert pace.may_finish(PARENT.meta, said, children, at_work) is waits


@pytest.mark.parametrize("scouts", [(KEY,), ()], ids=["a scout", "another cluster"])
@pytest.mark.parametrize(("owes_answer", "handled"), [(True, None), (False, "now")])
def test_an_old_failure_is_no_answer_to_a_request(scouts, owes_answer, handled):
    member = Member("east", 0, "new", Health.FAILED)
    failed = child("new", Health.FAILED, owes_answer=owes_answer)
    why = failure("east", "UpgradeFailed", "no", "new")
    entry = Entry(Seat("east", 0, None), failed, member, Upstream(), why, None, None)
    made = plan(Policy(), [member], Progress("new"), 0, halted=False)
    facts = summary.Facts(PARENT, Newest(None, scouts=scouts), [entry], made, [], False)

    assert summary.compose(facts, None).get("lastHandledReconcileAt") == handled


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
    seats = [Seat(name, int(name != "0"), None) for name in children]
    assert proven_revision(seats, children) == proven


def test_a_child_is_unchanged_until_it_has_something_to_apply():
    memory, busy = Memory(), Child(KEY, True, health=Health.BUSY, desired="a")

    def unchanged(**changes):
        return memory.is_unchanged("east", replace(busy, **changes), soaking=False)

    assert not unchanged()
    assert unchanged(health=Health.READY) and unchanged()
    assert not unchanged(desired="b")
    assert not unchanged(moving_on=True) and not unchanged()
    assert Memory().is_unchanged("east", busy, soaking=True)
    assert not Memory().is_unchanged("east", replace(busy, ready_on="b"), soaking=True)


def test_a_new_hub_recalls_who_went_silent():
    memory, offline = Memory.recalling(SetStatus(silent=("east",))), Child(KEY, False, object())

    assert memory.has_started("east", offline) and not memory.has_started("west", offline)
    assert not memory.has_started("east", replace(offline, started=False))
