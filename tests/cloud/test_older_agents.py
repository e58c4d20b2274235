"""An agent that knows no providers would ignore one, so the hub says that it is too old."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE, SOURCE_KINDS
from helmspoke_hub.assignment.build import assignment_of
from tests.harness.hub_state import FilledHub

URL = {"url": "oci://gcr.io/shop"}


def assigned(kind, capable, **spec):
    hub = FilledHub("east")
    hub.connect("east", **({} if capable else {"capabilities": ()}))
    hub.put(SOURCE_KINDS[kind], "private", URL | spec)
    source = {"kind": kind, "name": "private"}
    chart = {"chart": {"spec": {"chart": "web", "sourceRef": source}}}
    chart = {"chartRef": source} if kind == "OCIRepository" else chart
    return assignment_of(hub.view, hub.put(HELM_RELEASE, "web", {"cluster": "east", **chart}))


@pytest.mark.parametrize(
    ("spec", "named"),
    [({"provider": "gcp"}, "provider: gcp in OCI"), ({"serviceAccountName": "a"}, "serviceAcc")],
)
def test_an_identity_is_required(spec, named):
    old = assigned("OCIRepository", False, **spec)
    assert (old.fault.reason, old.desired) == ("AgentTooOld", b"")
    assert named in old.fault.message
    assert assigned("OCIRepository", True, **spec).fault is None


def test_the_generic_provider_and_ignored_digests_stop_no_release():
    old = assigned("HelmRepository", False, provider="generic", ignoreDigests=True)
    assert old.fault is None and b"ignoreDigests" not in old.desired
    assert "ignoreDigests" in old.agent_outdated
