"""A reconcile request reaches an agent that is uninstalling, and so ends its backoff."""

from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_hub.releases.deletion import LiveRead, plan_deletion
from tests.harness.hub_state import CHART, NOW, FilledHub


def test_an_uninstall_is_ordered_again_for_each_new_request():
    hub = FilledHub("east")
    agent = hub.state.agents["east"]

    def is_sent(token):
        spec = {"cluster": "east", "chart": CHART}
        web = hub.put(HELM_RELEASE, "web", spec, annotations={REQUESTED_AT: token})
        order = hub.plan_purely(plan_deletion, LiveRead(web, True, False), NOW).order
        is_new = not agent._is_known(agent.session, order)
        agent.sending(agent.session, order)
        return is_new

    assert [is_sent(token) for token in "aabb"] == [True, False, True, False]
