"""The next action of a release that a rollback holds, and what its history says has changed."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from helmspoke_agent.lifecycle.decide import (
    Action,
    LatestRevision,
    NoAction,
    ObservedState,
    Ownership,
    RollbackTo,
    WantedState,
)
from helmspoke_agent.lifecycle.hold.decide import Bookkeeping, Progress, Stop, decide
from helmspoke_agent.lifecycle.snapshots import changes_between
from helmspoke_agent.ownership.record import ActionResult, RollbackAttempt
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.faults import Reason
from helmspoke_helm.storage.record import Record

WANTED = WantedState(ReleaseSpec(cluster="east"), datetime(2030, 1, 1, tzinfo=UTC))
SUSPENDED, FORCED = replace(WANTED, suspended=True), replace(WANTED, forced=True)
BEGUN = RollbackAttempt(token="t", to=1, revision=3)
NEW, RUNNING = Progress(1), Progress(1, BEGUN)
DONE, FAILED = (
    Progress(1, BEGUN.copy_with(result=ActionResult(ok=ok, reason=reason, message="")))
    for ok, reason in ((True, Reason.ROLLBACK_SUCCEEDED), (False, Reason.ROLLBACK_FAILED))
)


def at(revision, status="deployed", ours=True, **more):
    return ObservedState(latest=LatestRevision(revision, status, ours), **more)


CASES = {
    "a new request": (WANTED, at(2), NEW, RollbackTo(1)),
    "after a failed upgrade": (WANTED, at(2, "failed"), NEW, RollbackTo(1)),
    "an upgrade's wait ends first": (WANTED, at(2, awaited=True), NEW, Action.WAIT),
    "done": (WANTED, at(3), DONE, NoAction.IN_SYNC),
    "force repeats nothing": (FORCED, at(3), DONE, NoAction.IN_SYNC),
    "a failure is not retried": (FORCED, at(3, "failed"), FAILED, Stop.FAILED),
    "a crash before Helm": (WANTED, at(2), RUNNING, RollbackTo(1)),
    "a crash in Helm": (WANTED, at(3, "pending-rollback"), RUNNING, Action.UNLOCK),
    "which was unlocked": (WANTED, at(3, "failed"), RUNNING, RollbackTo(1)),
    "a crash after Helm": (WANTED, at(3), RUNNING, Bookkeeping.RECORD_SUCCESS),
    "a manual upgrade since": (WANTED, at(4, ours=False), DONE, Stop.REPLACED),
    "a manual uninstall since": (WANTED, ObservedState(), DONE, Stop.REPLACED),
    "another's lock": (WANTED, at(2, "pending-upgrade", False), NEW, NoAction.LOCKED),
    "which force breaks": (FORCED, at(2, "pending-upgrade", False), NEW, Action.UNLOCK),
    "no number": (WANTED, at(2), Progress(None), Stop.NOT_A_NUMBER),
    "no such revision": (WANTED, at(2), Progress(1, exists=False), Stop.NO_SUCH_REVISION),
    "no seal": (WANTED, at(2), Progress(1, sealed=False), Stop.NOT_SEALED),
    "never installed": (WANTED, ObservedState(), NEW, Stop.NOT_INSTALLED),
    "not adopted": (WANTED, at(2, ownership=Ownership.NOBODY), NEW, Stop.NOT_INSTALLED),
    "another's": (WANTED, at(2, ownership=Ownership.OTHER_RELEASE), NEW, NoAction.CONFLICT),
    "handed over": (
        *(WANTED, at(3, ownership=Ownership.OTHER_INSTALLATION), DONE, Action.TAKE_RECORD),
    ),
    "on another driver": (WANTED, at(2, misplaced=True), NEW, Action.MOVE_HISTORY),
    "suspended before": (SUSPENDED, at(2), NEW, NoAction.SUSPENDED),
    "suspended during": (SUSPENDED, at(3, awaited=True), RUNNING, Action.WAIT),
    "suspended after": (SUSPENDED, at(3), DONE, NoAction.IN_SYNC),
}


@pytest.mark.parametrize(("wanted", "observed", "progress", "due"), CASES.values(), ids=CASES)
def test_the_next_action(wanted, observed, progress, due):
    assert decide(wanted, observed, progress) == due


def test_a_hold_never_deploys_or_uninstalls_and_never_repeats_a_finished_rollback():
    _, observed, progress, _ = zip(*CASES.values(), strict=True)
    for each in itertools.product((WANTED, SUSPENDED, FORCED), observed, progress):
        due = decide(*each)
        assert due not in (Action.INSTALL, Action.UPGRADE, Action.UNINSTALL, Action.TEST)
        assert not (
            isinstance(due, RollbackTo) and (each[2] in (DONE, FAILED) or each[0].suspended)
        )


def record(
    config=None,
    *,
    secret=False,
    name="web",
    version="1.0.0",
    data="a",
    manifest="",
    made=3,
    description="",
):
    chart = {
        "metadata": {"name": name, "version": version},
        "templates": [{"name": "a.yaml", "data": data}],
    }
    labels = {"helmspoke.io/inputs": "f", "helmspoke.io/no-secrets": "false" if secret else "f"}
    body = {"chart": chart, "config": config, "manifest": manifest, "version": 3}
    labels["helmspoke.io/made"] = f"{made}.abc"
    return Record(body | {"info": {"description": description}}, labels)


@pytest.mark.parametrize(
    ("new", "changes"),
    [
        (record(), ()),
        (record(version="1.1.0", data="b"), ("chart 1.0.0 → 1.1.0",)),
        (record(name="shop"), ("chart web@1.0.0 → shop@1.0.0",)),
        (record(data="b", manifest="b"), ("chart content",)),
        (record(manifest="b"), ("rendered objects",)),
        (record({"a": None, "image": {"tag": 2}}), ("values: a, image",)),
        (record(dict.fromkeys("abcdefg", 1)), ("values: a, b, c, d, e and 2 more",)),
        (record({"hunter2": 1}, secret=True), ("values",)),
        (record({"hunter2": 1}, made=2), ("values",)),
        (record({"a": 1}, made=1, description="Rollback to 1"), ("values: a",)),
        (record({"hunter2": 1}, made=1, description="Rollback to 2"), ("values",)),
    ],
)
def test_what_has_changed_since_the_revision_before(new, changes):
    assert changes_between(record(), new) == changes
