"""What the tests of health share: waits for the condition, and the custom kind Turbine."""

from tests.harness import eventually

GROUP = "health.example.test"

TURBINE = f"""\
apiVersion: {GROUP}/v1
kind: Turbine
metadata:
  name: {{{{ .Release.Name }}}}
"""

CHECK = {
    "apiVersion": f"{GROUP}/v2",
    "kind": "Turbine",
    "current": "status.phase == 'Up'",
    "failed": "status.phase == 'Down'",
}


def healthy(release):
    __tracebackhide__ = True
    return release.wait_condition("Healthy", "True", "WorkloadsReady")


def degraded(release, *words):
    __tracebackhide__ = True
    return release.wait_condition("Healthy", "False", "Degraded", words)


def unknown(release, reason, *words):
    __tracebackhide__ = True
    return release.wait_condition("Healthy", "Unknown", reason, words)


class Turbines:
    """The CRD of Turbine in one cluster. A Turbine may have any fields."""

    NAME = f"turbines.{GROUP}"

    def __init__(self, cluster):
        self._cluster = cluster

    def serve(self, *served):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        versions = [
            {"name": name, "served": name in served, "storage": name == "v1"}
            | {"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}
            for name in ("v1", "v1beta1")
        ]
        names = {"kind": "Turbine", "plural": "turbines"}
        spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": versions}
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        self._cluster.apply(head | {"metadata": {"name": self.NAME}, "spec": spec})

        def is_served():
            listed = self._cluster.kubectl("api-versions").split()
            return {each for each in listed if GROUP in each} == {f"{GROUP}/{v}" for v in served}

        eventually(is_served)

    def set_status(self, name, **status):
        self._cluster.patch("Turbine", name, {"status": status}, "status")
