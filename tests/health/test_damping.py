"""From verdicts to the condition that is shown, with no cluster and no clock."""

import math
import random
from itertools import pairwise
from types import SimpleNamespace

import pytest

from helmspoke_agent.health.condition import Assessment, Damper, Level, assess
from helmspoke_agent.health.pods import WorkloadPods
from helmspoke_agent.health.verdict import CURRENT, State, Verdict, failed, in_progress
from helmspoke_helm.manifests import ObjectRef

SLOW = in_progress("slow")
FORBIDDEN = Verdict(State.FORBIDDEN)
UP, DOWN = Assessment(Level.CURRENT), Assessment(Level.DEGRADED, "down")


def objects(*verdicts):
    """Each has been as it is since the time 100."""
    refs = (ObjectRef("v1", "Thing", "apps", name) for name in "abcdefgh")
    pairs = zip(refs, verdicts, strict=False)
    return [SimpleNamespace(ref=ref, verdict=v, not_current_since=100) for ref, v in pairs]


@pytest.mark.parametrize(
    ("verdicts", "now", "level", "named", "due"),
    [
        ([], 100, Level.CURRENT, "", math.inf),
        ([CURRENT], 999, Level.CURRENT, "", math.inf),
        ([CURRENT, SLOW], 219, Level.IN_PROGRESS, "Thing b (slow)", 220),
        ([CURRENT, SLOW], 220, Level.DEGRADED, "Thing b (slow)", math.inf),
        ([SLOW, failed("no")], 100, Level.DEGRADED, "Thing b (no), Thing a (slow)", math.inf),
        ([Verdict(State.NOT_FOUND)], 100, Level.DEGRADED, "Thing a", math.inf),
        ([CURRENT._replace(broken=True)], 100, Level.DEGRADED, "Thing a", math.inf),
        ([Verdict(State.TERMINATING)], 100, Level.IN_PROGRESS, "Thing a", 220),
        ([FORBIDDEN, SLOW], 100, Level.FORBIDDEN, "Thing a", 220),
        ([FORBIDDEN, failed("no")], 100, Level.DEGRADED, "Thing b (no)", math.inf),
        (
            [CURRENT, Verdict(State.UNREADABLE, "503")],
            999,
            Level.UNREADABLE,
            "Thing b (503)",
            math.inf,
        ),
    ],
)
def test_a_failure_counts_at_once_and_progress_after_the_grace(verdicts, now, level, named, due):
    assert assess(objects(*verdicts), 120, now) == (Assessment(level, named), due)


def test_only_five_objects_are_named():
    assessment, _ = assess(objects(*[SLOW] * 7, failed("no")), 120, 100)
    assert assessment.objects.startswith("Thing h (no), Thing a (slow)")
    assert assessment.objects.endswith("Thing d (slow), and 3 more")


def shown_over_time(changes, end):
    """Each time at which what is shown changes, given the times at which the objects do."""
    damper, shown = Damper(), []
    for (now, actual), (following, _) in pairwise([*changes, (end, None)]):
        while now < following:
            due = damper.update(actual, now)
            if not shown or shown[-1][1] != damper.shown:
                shown.append((now, damper.shown))
            assert due > now
            now = due
    return shown


def test_a_scale_up_changes_nothing_and_a_first_rollout_is_not_called_healthy():
    moving = Assessment(Level.IN_PROGRESS, "slow")
    assert shown_over_time([(0, moving), (5, UP), (9, moving)], 99) == [(0, moving), (5, UP)]
    assert shown_over_time([(0, DOWN), (5, moving)], 99) == [(0, DOWN)]


def test_recovery_takes_longer_after_each_relapse_until_a_calm_time_has_passed():
    times = [*range(0, 800, 100), 2000]
    changes = [change for time in times for change in ((time, DOWN), (time + 10, UP))]
    recoveries = [time % 100 - 10 for time, seen in shown_over_time(changes, 3000) if seen == UP]
    assert recoveries == [1, 2, 4, 8, 16, 30, 30, 30, 1]


@pytest.mark.parametrize("seed", range(20))
def test_any_flapping_makes_few_changes_and_no_failure_is_hidden(seed):
    rng, now, changes = random.Random(seed), 0.0, []
    mean = rng.choice([0.2, 2, 10, 40])
    while now < 3600:
        kinds = (UP, UP, Assessment(Level.IN_PROGRESS, "slow"), DOWN._replace(objects=str(now)))
        changes.append((now, rng.choice(kinds)))
        now += rng.expovariate(1 / mean)
    changes.append((now, UP))

    shown = shown_over_time(changes, now + 31)

    assert len(shown) < 240  # Four a minute, however often the objects change.
    assert shown[-1][1] == UP
    for time, actual in changes:
        if actual.level is Level.DEGRADED:
            assert [seen for at, seen in shown if at <= time][-1].level is Level.DEGRADED


def pod(restarts=0, waiting=None, *, init=False, phase="Running", **metadata):
    state = {"waiting": {"reason": waiting, "message": "private"}} if waiting else {"running": {}}
    container = {"name": "main", "restartCount": restarts, "state": state}
    status = {
        "phase": phase,
        "conditions": [{"type": "Ready", "status": str(not waiting)}],
        "initContainerStatuses" if init else "containerStatuses": [container],
    }
    return {"metadata": {"name": "web-1", **metadata}, "status": status}


@pytest.mark.parametrize(
    ("seen", "kind", "state", "broken"),
    [
        (pod(waiting="CrashLoopBackOff"), "Deployment", State.IN_PROGRESS, True),
        (pod(waiting="CrashLoopBackOff"), "StatefulSet", State.FAILED, True),
        (pod(waiting="CrashLoopBackOff", init=True), "StatefulSet", State.IN_PROGRESS, True),
        (pod(waiting="ImagePullBackOff", phase="Pending"), "Job", State.IN_PROGRESS, True),
        (pod(waiting="ContainerCreating", phase="Pending"), "DaemonSet", State.IN_PROGRESS, False),
        (pod(waiting="CrashLoopBackOff", phase="Failed"), "StatefulSet", State.IN_PROGRESS, False),
        (pod(0, "CrashLoopBackOff", deletionTimestamp="x"), "ReplicaSet", State.IN_PROGRESS, False),
    ],
)
def test_what_a_pod_adds_to_the_verdict_on_its_workload(seen, kind, state, broken):
    pods = WorkloadPods()
    pods.note(seen, None)
    verdict = pods.added_to(SLOW, kind)
    assert (verdict.state, verdict.broken) == (state, broken)
    assert "private" not in verdict.explanation


@pytest.mark.parametrize(
    ("counts", "until"),
    [
        ([(None, 7)], None),
        ([(None, 7), (10, 8), (20, 8)], None),
        ([(None, 7), (10, 8), (20, 9)], 620),
        ([(None, 0), (10, 2)], 610),
        ([(10, 1), (3611, 2)], None),
        ([(10, 1), (3611, 2), (3700, 3)], 4300),
        ([(None, 7), (10, 0), (20, 1)], None),
        ([(10, 1), "again", (20, 2)], None),
        ([(10, 5), "again"], None),
    ],
)
def test_a_container_keeps_restarting_if_it_restarts_twice_in_an_hour(counts, until):
    pods = WorkloadPods()
    for each in counts:
        if each == "again":
            pods.count_restarts_from_now()
        else:
            pods.note(pod(each[1]), each[0])
    expected = ("container main of pod web-1", until) if until else ("", -math.inf)
    assert (pods.restarting, pods.restarting_until) == expected
