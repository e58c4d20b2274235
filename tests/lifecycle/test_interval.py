"""When a release at rest is reconciled again, with no cluster."""

import pytest

from helmspoke_agent.cluster.watches import RecordVersions
from helmspoke_agent.controller.interval import seconds_until_next
from helmspoke_agent.lifecycle.loop import LifecycleResult, watches_suffice
from helmspoke_core.accounts import AgentAccount, ServiceAccount
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.report import Findings


@pytest.mark.parametrize(
    ("interval", "releases", "is_watched", "again_in", "expected"),
    [
        (600, 1, True, None, 600),
        (600, 200, True, None, 600),
        (600, 300, True, None, 900),
        (600, 1000, True, None, 3000),
        (600, 1000, False, None, 600),
        (600, 1000, False, 5, 5),
        (10, 1, False, 300, 10),
        (0, 1, False, None, 1),
    ],
)
def test_only_a_watched_release_of_a_busy_agent_waits_longer_than_its_interval(
    interval, releases, is_watched, again_in, expected
):
    result = LifecycleResult(Findings(), again_in, RecordVersions(0, 0), is_watched)
    assert seconds_until_next(interval, result, releases) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("drift", "account", "has_crds", "expected"),
    [
        ("disabled", AgentAccount(), False, True),
        ("warn", AgentAccount(), False, False),
        ("enabled", AgentAccount(), False, False),
        ("disabled", AgentAccount(), True, False),
        ("disabled", ServiceAccount("apps", "deployer"), False, False),
    ],
)
def test_what_no_watch_reports_keeps_the_interval(drift, account, has_crds, expected):
    spec = ReleaseSpec.model_validate({"cluster": "east", "driftDetection": {"mode": drift}})
    assert watches_suffice(spec, account, has_crds) is expected
