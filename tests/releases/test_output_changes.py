"""A change to an output costs another reconciliation only if the running one won't read it."""

from unittest.mock import Mock

import pytest

from helmspoke_agent.cluster.kind_watches import KindWatches, Subject
from helmspoke_agent.cluster.watches import ObjectWatches, Watched
from helmspoke_agent.controller.assigned_release import AssignedRelease
from helmspoke_core.api.kinds import CONFIG_MAP, Key

WEB, DATA = Key("apps", "web"), Key("apps", "data")
INPUT, OUTPUT = Watched("ConfigMap", DATA), Watched("ConfigMap", DATA, is_output=True)


@pytest.mark.parametrize(
    ("watched", "called"), [([INPUT], "wake"), ([OUTPUT], "output"), ([INPUT, OUTPUT], "wake")]
)
async def test_an_output_that_is_also_an_input_counts_as_an_input(watched, called):
    calls, kinds = Mock(), KindWatches(None)
    watches = ObjectWatches(kinds, calls.wake, calls.records, calls.output)
    watches.subscribe(WEB, [OUTPUT])
    watches.subscribe(WEB, watched)

    kinds.notify(Subject.of(CONFIG_MAP, DATA), {"resourceVersion": "1"})

    assert calls.mock_calls == [(called, (WEB,), {})]


@pytest.mark.parametrize(
    ("steps", "delay"), [("change read", 60), ("read change", 0), ("change", 0), ("", 60)]
)
async def test_only_a_change_that_was_not_read_calls_for_another_reconciliation(steps, delay):
    release = AssignedRelease(WEB, Mock(), Mock(seal_key="key"), None, Mock(), Mock())

    async def run(reconciliation):
        for step in steps.split():
            if step == "read":
                reconciliation._will_read_outputs()
            else:
                assert not release.note_output_change()
        return 60

    release._run_and_report = run

    assert await release.reconcile() == delay
    assert release.note_output_change()
