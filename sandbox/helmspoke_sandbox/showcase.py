"""The showcase: a small fleet with something to see, for `helmspoke demo --ui`.

The real agents deploy all of it. examples/showcase has the files, and says how the fleet ends up.
"""

from collections.abc import Callable, Iterator
from string import Template

import yaml

from helmspoke_core.api.base import timestamp
from helmspoke_core.api.status import HEALTHY, READY, Condition, current_condition
from helmspoke_core.faults import Reason, UserError
from helmspoke_sandbox.nodes import OUTCOME
from helmspoke_sandbox.publish import Files, Publisher, read_files
from helmspoke_sandbox.rest import Object
from helmspoke_sandbox.sandbox import Sandbox
from helmspoke_sandbox.shipped import EXAMPLES
from helmspoke_sandbox.tour import Reading, Step

CLUSTERS = ("hub", "east", "west", "north")
NAMESPACE = "shop"

_FILES = EXAMPLES / "showcase"
_SET, _RELEASE = "HelmReleaseSet", "HelmRelease"


class Showcase:
    """Deploys the showcase in one namespace of a sandbox that has the clusters in `CLUSTERS`.

    The labels that it gives the clusters have the namespace in their prefix, so it can share them.
    """

    def __init__(self, sandbox: Sandbox, namespace: str = NAMESPACE) -> None:
        self._sandbox = sandbox
        self._namespace = namespace
        self._publisher = Publisher(sandbox)
        self._clusters = {name: sandbox.cluster(name).within(namespace) for name in CLUSTERS}
        self._hub = self._clusters["hub"]
        self.on_progress: Callable[[str], object] = lambda _: None
        """Called repeatedly while a step waits, with the status of what it waits for."""

    def steps(self) -> list[Step]:
        return [
            Step("Publish the charts and values to a Helm repository, Git and OCI", self._publish),
            Step("Deploy four sets and four releases", self._deploy),
            Step("Roll a new storefront out, with an approval", self._roll_out),
            Step("Start two more rollouts, fail an upgrade, and crash a Pod", self._make_trouble),
        ]

    @property
    def hub_flags(self) -> tuple[str, ...]:
        """The flags that aim a `helmspoke` command at the showcase's hub and namespace."""
        return f"--kubeconfig={self._hub.kubeconfig}", f"--namespace={self._namespace}"

    def load(self) -> None:
        for step in self.steps():
            step.run()

    def unlabel(self) -> None:
        """Remove its labels from the clusters. All else goes with its namespace."""
        for name, labels in self._labels().items():
            self._label(name, dict.fromkeys(labels))

    def _publish(self) -> list[Reading]:
        publisher, namespace = self._publisher, self._namespace
        publisher.index_chart(f"{namespace}/charts", *_charts())
        publisher.commit(f"{namespace}/config", read_files(_FILES / "git"))
        publisher.push_artifact(f"{namespace}/feature-flags", read_files(_FILES / "oci"))
        for name, labels in self._labels().items():
            self._clusters[name].apply(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
            )
            self._label(name, labels)
        self._apply("sources")
        return []

    def _deploy(self) -> list[Reading]:
        self._apply("platform", "orders", "storefront", "services")
        self._approve_storefront()
        return []

    def _roll_out(self) -> list[Reading]:
        self._change("last-week")
        self._approve_storefront()
        return []

    def _make_trouble(self) -> list[Reading]:
        self._until_all_are_ready()
        self._change("today")
        self._crash_a_pod("west", "cache")
        self._until(_RELEASE, "cache", Reason.DEGRADED, HEALTHY)
        self._apply("latecomers")
        return [
            self._until(_SET, "storefront", Reason.AWAITING_APPROVAL),
            self._until(_SET, "checkout", Reason.SOAKING),
            self._until(_RELEASE, "reports", Reason.UPGRADE_FAILED),
            self._until(_RELEASE, "cache", Reason.DEGRADED, HEALTHY),
            self._until(_RELEASE, "recommendations", Reason.DEPENDENCY_NOT_READY),
            self._until(_RELEASE, "newsletter", Reason.DEPENDENCY_NOT_READY),
        ]

    def _approve_storefront(self) -> None:
        self._until(_SET, "storefront", Reason.AWAITING_APPROVAL)
        revision = self._hub.get(_SET, "storefront")["status"]["revision"]
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        user = self._hub.create({**review, "metadata": {}})["status"]["userInfo"]["username"]
        self._hub.create(
            {
                "apiVersion": "helmspoke.io/v1",
                "kind": "Approval",
                "metadata": {"generateName": "storefront-production-"},
                "spec": {
                    "set": "storefront",
                    "wave": "production",
                    "revision": revision,
                    "by": user,
                },
            }
        )
        self._until(_SET, "storefront", Reason.ROLLOUT_SUCCEEDED)

    def _crash_a_pod(self, cluster: str, release: str) -> None:
        """Make the node simulator fail a Pod, and write the Event that a kubelet would."""
        client = self._clusters[cluster]
        pod = client.list("Pod", f"app={release}")[0]
        name, container = pod["metadata"]["name"], pod["spec"]["containers"][0]["name"]
        identity = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        client.patch("Pod", name, {"metadata": {"annotations": {OUTCOME: "fail"}}})
        client.create(
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"generateName": f"{name}."},
                "involvedObject": {"apiVersion": "v1", "kind": "Pod", **identity},
                "type": "Warning",
                "reason": "BackOff",
                "message": f"Back-off restarting failed container {container} in pod {name}",
                "source": {"component": "kubelet"},
                "count": 1,
                "firstTimestamp": timestamp(),
                "lastTimestamp": timestamp(),
            }
        )

    def _labels(self) -> dict[str, Object]:
        return next(self._documents("clusters.yaml"))

    def _label(self, cluster: str, labels: Object) -> None:
        self._hub.patch("TargetCluster", cluster, {"metadata": {"labels": labels}})

    def _apply(self, *manifests: str) -> None:
        for manifest in manifests:
            for document in self._documents(f"manifests/{manifest}.yaml"):
                self._hub.apply(document)

    def _change(self, changes: str) -> None:
        for named, patch in next(self._documents(f"changes/{changes}.yaml")).items():
            kind, name = named.split("/")
            self._hub.patch(kind, name, {"spec": patch})

    def _documents(self, path: str) -> Iterator[Object]:
        publisher, namespace = self._publisher, self._namespace
        text = Template((_FILES / path).read_text()).safe_substitute(
            CHARTS_URL=f"{publisher.files_url}/{namespace}/charts",
            PLATFORM_URL=f"{publisher.git_url}/{namespace}/config.git",
            ORG_CONFIG_URL=f"oci://{publisher.registry}/{namespace}/feature-flags",
        )
        return yaml.safe_load_all(
            text.replace(f"{NAMESPACE}.example.com/", f"{namespace}.example.com/")
        )

    def _until_all_are_ready(self) -> None:
        for name in ("metrics", "checkout"):
            self._until(_SET, name, Reason.ROLLOUT_SUCCEEDED)
        for name in ("cache", "reports"):
            self._until(_RELEASE, name, Reason.WORKLOADS_READY, HEALTHY)

    def _until(self, kind: str, name: str, reason: Reason, type_: str = READY) -> Reading:
        """Wait until a condition has this reason, for the object's current spec."""
        body: Object = {}
        line = ""

        def reached() -> bool:
            nonlocal body, line
            body = self._hub.get(kind, name)
            condition = _current(body, type_)
            line = f"{name}: {condition.reason}: {condition.message}"
            self.on_progress(line)
            return condition.reason == reason

        services = ("hub", *(f"agent-{cluster}" for cluster in CLUSTERS))
        try:
            self._sandbox.supervisor.until(reached, f"{name} to show {reason}", *services)
        except UserError as error:
            raise UserError(f"{error}\n{line}") from error
        return Reading(body["spec"].get("cluster", "set"), name, reason)


def _current(body: Object, type_: str) -> Condition:
    found = current_condition(body.get("status", {}), body["metadata"]["generation"], type_)
    return found or Condition.progressing("No status yet")


def _charts() -> Iterator[Files]:
    """The one chart, under each name and version of the catalog."""
    files = read_files(_FILES / "chart")
    for name, versions in yaml.safe_load((_FILES / "catalog.yaml").read_text()).items():
        for version in versions:
            metadata = yaml.safe_load(files["Chart.yaml"]) | {"name": name, "version": version}
            yield {**files, "Chart.yaml": yaml.safe_dump(metadata)}
