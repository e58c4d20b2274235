"""A reference with the right name and the wrong kind: the message names the kind to set."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET
from helmspoke_core.fleet.diagnosis import remedy
from helmspoke_core.fleet.reader import blocker_chain
from helmspoke_hub.releases.plan import plan_release
from tests.cli.hub_objects import Cached, release, release_set
from tests.harness.hub_state import CHART, NOW, FilledHub

OF_A_REPOSITORY = {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"dependsOn": [{"name": "mesh"}]}, "set kind: HelmReleaseSet in"),
        ({"dependsOn": [{"name": "db", "kind": "HelmReleaseSet"}]}, "set kind: HelmRelease in"),
        ({"dependsOn": [{"name": "nothing"}]}, "create it, or remove the dependency"),
        ({"dependsOn": [{"name": "mesh", "kind": "HelmReleaseSet"}]}, "why -n apps set/mesh"),
        ({"chart": {"spec": OF_A_REPOSITORY}}, "set kind: GitRepository in"),
    ],
)
def test_the_hub_names_the_kind_that_exists(spec, said):
    hub = FilledHub("east")
    hub.put(
        HELM_RELEASE_SET, "mesh", {"clusterSelector": {}, "template": {"spec": {"chart": CHART}}}
    )
    hub.put(HELM_RELEASE, "db", {"cluster": "east", "chart": CHART})
    web = hub.put(HELM_RELEASE, "web", {"cluster": "east", "chart": CHART} | spec)

    assert said in plan_release(hub.view, web, NOW).status["conditions"][0]["message"]


@pytest.mark.parametrize(
    ("hidden", "said"), [((), "Set kind: HelmReleaseSet"), (("mesh",), "Ask someone")]
)
async def test_why_names_it_too_if_the_user_may_read_it(hidden, said):
    web = release(reason="DependencyNotReady", needs=["mesh"])
    chain = await blocker_chain(Cached([release_set("mesh")], hidden), web)
    assert said in remedy(chain[-1])
