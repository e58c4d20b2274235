"""`make compat-test` runs the versions that it asks for, and the manual states them."""

import os

from helmspoke_sandbox.programs import version
from tests.shipping.pages import ROOT


def test_the_agent_reports_the_versions_that_the_manual_names(fleet):
    kubernetes = os.environ["HELMSPOKE_KUBERNETES_VERSION"]
    helm = os.environ.get("HELMSPOKE_HELM_VERSION", version("tools", "kubernetes-helm"))

    (agent,) = fleet.hub.get("TargetCluster", "east")["status"]["agents"]

    assert agent["kubernetesVersion"].startswith(f"v{kubernetes}")
    assert agent["helmVersion"].startswith(f"v{helm}")
    assert f"| {kubernetes} | {helm} |" in (ROOT / "docs" / "compatibility.md").read_text()
