"""Tables for the hub's pure decisions: the gate, readiness, deletion and access."""

import random
from dataclasses import replace

import pytest

from helmspoke_core.api.cluster import ClusterSpec
from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import READY, Condition, Observed, SourceStatus
from helmspoke_core.assignment import Stamp
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.report import Findings
from helmspoke_hub.access import account_of
from helmspoke_hub.assignment.build import Assignment
from helmspoke_hub.gate.dependencies import Blocker, trace
from helmspoke_hub.gate.release_state import ReleaseState
from helmspoke_hub.releases.decide import Situation, order_for, readiness
from helmspoke_hub.releases.deletion import Deletion, DeletionStep, next_step
from helmspoke_hub.state.agents import Presence

KEY = Key("apps", "web")
OLD, NEW = Stamp("old", "controls", "uid", 1), Stamp("new", "controls", "uid", 2)
WANTED = Assignment(NEW, b"desired", b"controls", None, False, ())
BROKEN = replace(WANTED, desired=b"", fault=Fault(Reason.VALUES_ERROR, "no such key"))
BLOCKER = Blocker(Ref("HelmRelease", Key("apps", "db")), "is not Ready")
UP = Condition.of(READY, True, Reason.INSTALL_SUCCEEDED, "")
DOWN = Condition.of(READY, False, Reason.INSTALL_FAILED, "")
NEWER = SourceStatus(kind="", name="", namespace="", revision="1", newest="2", selector="s")
BEHIND = Findings(conditions=(UP,), observed=Observed(sources=(NEWER,)))
PINNED = Findings(conditions=(UP,), observed=Observed(sources=(NEWER.copy_with(pinned=True),)))
IN_STEP = ReleaseState(WANTED, Presence.ONLINE, NEW, Findings(conditions=(UP,)), True, (), None)

EDITED = {"agent_stamp": OLD, "report_is_current": False}
SILENT = {"findings": None, "report_is_current": False}
FULL, CONTROLS, ADMIT = "everything", "controls only", "everything, and the newer revision"


@pytest.mark.parametrize(
    ("state", "situation", "sent", "reason"),
    [
        ({}, {}, FULL, "InstallSucceeded"),
        ({"findings": Findings(conditions=(DOWN,))}, {}, FULL, "InstallFailed"),
        (EDITED, {}, FULL, "Progressing"),
        (EDITED, {"blocker": BLOCKER}, CONTROLS, "DependencyNotReady"),
        (SILENT | {"agent_stamp": None}, {"blocker": BLOCKER}, None, "DependencyNotReady"),
        (EDITED, {"cycle": (BLOCKER.ref, BLOCKER.ref)}, CONTROLS, "DependencyCycle"),
        (EDITED | {"assignment": BROKEN}, {}, CONTROLS, "ValuesError"),
        ({"findings": BEHIND}, {}, ADMIT, "Progressing"),
        ({"findings": BEHIND}, {"blocker": BLOCKER}, FULL, "DependencyNotReady"),
        ({"findings": PINNED}, {}, FULL, "InstallSucceeded"),
        ({"findings": BEHIND, "assignment": replace(WANTED, suspended=True)}, {}, FULL, UP.reason),
        ({"output_fault": Fault(Reason.OUTPUT_CONFLICT, "")}, {}, FULL, "OutputConflict"),
        (SILENT | {"presence": Presence.OFFLINE}, {"stored_ready": UP}, FULL, "ClusterOffline"),
        (SILENT | {"presence": Presence.UNKNOWN}, {"stored_ready": UP}, FULL, None),
        (SILENT | {"presence": Presence.UNKNOWN}, {}, FULL, "Progressing"),
        (SILENT, {"stored_ready": UP}, FULL, None),
        (SILENT | {"agent_stamp": None}, {"stored_ready": UP}, FULL, "Progressing"),
    ],
)
def test_what_is_sent_and_what_status_says(state, situation, sent, reason):
    given = Situation(KEY, "east", replace(IN_STEP, **state), **situation)

    order, ready = order_for(given), readiness(given)

    assert (order and (ADMIT if order.admitted else FULL if order.desired else CONTROLS)) == sent
    assert (ready and ready.reason) == reason


@pytest.mark.parametrize(
    ("deletion", "step"),
    [
        (Deletion(), DeletionStep.UNINSTALL),
        (Deletion(presence=Presence.OFFLINE), DeletionStep.UNINSTALL),
        (Deletion(confirmed=True), DeletionStep.FINISH),
        (Deletion(cluster_exists=False), DeletionStep.FINISH),
        (Deletion(dependent=KEY), DeletionStep.AWAIT_DEPENDENTS),
        (Deletion(cluster_suspended=True), DeletionStep.AWAIT_RESUME),
        (Deletion(keep_running=True, dependent=KEY), DeletionStep.FORGET),
        (Deletion(keep_running=True, presence=Presence.UNKNOWN), DeletionStep.FORGET),
        (Deletion(keep_running=True, presence=Presence.OFFLINE), DeletionStep.FINISH),
    ],
)
def test_what_follows_a_deletion(deletion, step):
    assert next_step(deletion) is step


@pytest.mark.parametrize(
    ("access", "asked", "account"),
    [
        ([{"namespace": "*"}], None, None),
        ([{"namespace": "apps"}], "deployer", "apps/deployer"),
        ([{"namespace": "*"}, {"namespace": "apps", "serviceAccount": "t/a"}], None, "t/a"),
        ([{"namespace": "*", "serviceAccount": "t/a"}, {"namespace": "apps"}], None, None),
        ([{"namespace": "*", "serviceAccount": "t/a"}], "a", "t/a"),
        ([{"namespace": "*", "serviceAccount": "t/a"}], "admin", Fault),
        ([{"namespace": "other"}], None, Fault),
        ([], None, Fault),
    ],
)
def test_the_account_that_a_release_acts_as(access, asked, account):
    spec = ReleaseSpec(cluster="east", service_account_name=asked)
    cluster = ClusterSpec.model_validate({"access": access})

    if account is Fault:
        with pytest.raises(Fault, match="east"):
            account_of(spec, "apps", cluster)
    else:
        assert account_of(spec, "apps", cluster).on_wire == (account or "")


@pytest.mark.parametrize("seed", range(50))
def test_ancestry_is_the_transitive_closure_and_a_cycle_is_a_real_path(seed):
    dice = random.Random(seed)
    edges = {node: dice.sample(range(9), dice.randrange(3)) for node in range(9)}
    reachable = set(edges[0])
    for _ in edges:
        reachable |= {target for node in reachable for target in edges[node]}

    ancestry = trace(0, edges.get)

    assert set(ancestry.ancestors) == reachable - {0}
    assert bool(ancestry.cycle) == (0 in reachable)
    assert all(b in edges[a] for a, b in zip(ancestry.cycle, ancestry.cycle[1:], strict=False))
    assert ancestry.cycle[:1] == ancestry.cycle[-1:]
