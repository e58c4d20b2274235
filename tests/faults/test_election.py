"""The rules of leader election, on a virtual clock."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_core.kube.election import Candidate

KEY = Key("helmspoke", "lease")
START = datetime(2030, 1, 1, tzinfo=UTC)
ASKED = {"helmspoke.io/asked-by": "two"}


def turn(candidate, lease, now):
    """Let a candidate see the Lease, and store what it wants to. Returns the stored Lease."""
    candidate.observe(lease, now)
    if (write := candidate.next_write(now, START + timedelta(seconds=now))) is None:
        return lease
    candidate.observe(write.body, now)
    if write.claims:
        candidate.claimed(now)
    return write.body


@pytest.fixture
def one():
    return Candidate(KEY, "one", 60)


@pytest.fixture
def two():
    return Candidate(KEY, "two", 60)


def test_a_renewal_changes_only_the_renew_time(one):
    lease = turn(one, turn(one, None, 0), 15)

    assert lease["spec"] == {
        "holderIdentity": "one",
        "leaseDurationSeconds": 60,
        "acquireTime": "2030-01-01T00:00:00.000000Z",
        "renewTime": "2030-01-01T00:00:15.000000Z",
        "leaseTransitions": 0,
    }
    assert one.leads(62.9) and not one.leads(63)


def test_a_standby_writes_nothing_for_a_day_and_takes_over_a_minute_after_the_last_renewal(
    one, two
):
    lease, day = None, 24 * 3600
    for now in range(0, day + 1, 15):
        lease = turn(one, lease, now)
        assert turn(two, lease, now) is lease

    assert turn(two, lease, day + 59.9) is lease
    spec = turn(two, lease, day + 60)["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("two", 1)
    assert spec["acquireTime"] == spec["renewTime"] == "2030-01-02T00:01:00.000000Z"


def test_a_released_lease_is_taken_at_once(one, two):
    two.observe(turn(one, None, 0), 0)
    assert two.released() is None

    assert turn(two, one.released(), 1)["spec"]["leaseTransitions"] == 1
    assert two.leads(1)


def test_a_deleted_lease_counts_for_its_duration(one, two):
    turn(two, turn(one, None, 0), 0)

    assert turn(two, None, 30) is turn(two, None, 89) is None
    assert turn(two, None, 90)["spec"]["holderIdentity"] == "two"


def test_a_holder_of_version_0_1_is_asked_before_its_silence_counts(two):
    silent = LEASE.body(KEY, spec={"holderIdentity": "old", "leaseDurationSeconds": 60})
    two.observe(silent, 0)

    asked = turn(two, silent, 3600)
    assert asked["metadata"]["annotations"] == ASKED and asked["spec"] == silent["spec"]
    assert turn(two, asked, 3659) is asked

    # Such a holder takes the question off now and then, and is then silent again.
    asked = turn(two, silent, 3700)
    assert asked["metadata"]["annotations"] == ASKED and not two.leads(3700)

    assert turn(two, asked, 3760)["metadata"]["annotations"] == {}
    assert two.leads(3760)


@pytest.mark.parametrize("seed", range(10))
def test_there_is_never_a_second_leader_whatever_pauses(seed):
    chance = random.Random(seed)
    candidates = [Candidate(KEY, name, 60) for name in "abc"]
    due, lease, leaders = dict.fromkeys(candidates, 0), None, set()
    for now in range(3 * 3600):
        for candidate in candidates:
            if due[candidate] <= now:
                lease = turn(candidate, lease, now)
                paused = chance.random() < 0.05
                due[candidate] = now + (chance.uniform(30, 90) if paused else 15)
        leading = [candidate for candidate in candidates if candidate.leads(now)]
        assert len(leading) <= 1
        leaders.update(leading)
    assert len(leaders) > 1
