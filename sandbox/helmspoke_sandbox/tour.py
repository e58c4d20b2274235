"""The demo's tour, in which a release on one cluster provides values to a release on another.

Each step acts as a user would, waits for the result, and returns what it read from the clusters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Template

import yaml

from helmspoke_core.api.base import timestamp
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_core.api.status import READY, Condition, stored_condition
from helmspoke_core.faults import Reason, UserError
from helmspoke_sandbox.publish import Publisher, read_files
from helmspoke_sandbox.rest import Cluster
from helmspoke_sandbox.sandbox import Sandbox
from helmspoke_sandbox.shipped import EXAMPLES

CLUSTERS = ("east", "west")

_FILES = EXAMPLES / "tour"
_BRANCH = "new-port"


@dataclass(frozen=True, slots=True)
class Reading:
    """A value that was read from a cluster, to be shown to the user."""

    cluster: str
    what: str
    value: str
    origin: str = ""


@dataclass(frozen=True, slots=True)
class Step:
    """One step of the tour: its title, and the function that performs it."""

    title: str
    run: Callable[[], Sequence[Reading]]
    command: tuple[str, ...] = ()
    """The arguments of a `helmspoke` command to run afterwards. Its output is shown."""


class Tour:
    """Runs the demo's steps in one namespace of a sandbox that has the clusters in `CLUSTERS`."""

    def __init__(self, sandbox: Sandbox, namespace: str) -> None:
        self._sandbox = sandbox
        self._namespace = namespace
        self._publisher = Publisher(sandbox)
        self._hub, self._east, self._west = (
            sandbox.cluster(name).within(namespace) for name in ("hub", *CLUSTERS)
        )
        self.on_progress: Callable[[str], object] = lambda _: None
        """Called repeatedly while a step waits, with one line of status for each release."""

    def steps(self) -> list[Step]:
        return [
            Step("Publish the charts and values to Git, a Helm repository and OCI", self._publish),
            Step("Apply web for west: it waits, because it reads db's output", self._apply_web),
            Step("Apply db: it installs on east and produces its endpoint", self._apply_db),
            Step("web installs on west, with four inputs", self._see_web_install),
            Step("The endpoint changes on east, and web follows", self._fail_over),
            Step("A new OCI artifact is pushed, and web follows", self._push_admins),
            Step(
                "A branch changes db's port: see what merging it would do",
                self._push_branch,
                ("plan", "--ref", f"platform={_BRANCH}"),
            ),
            Step("The branch is merged, and both change as planned", self._merge_branch),
        ]

    @property
    def hub_flags(self) -> tuple[str, ...]:
        """The flags that aim a `helmspoke` command at the tour's hub and namespace."""
        return f"--kubeconfig={self._hub.kubeconfig}", f"--namespace={self._namespace}"

    def agents(self) -> list[Reading]:
        readings = []
        for name in CLUSTERS:
            agent = self._hub.get("TargetCluster", name)["status"]["agents"][0]
            state = "Connected" if agent["connected"] else "Offline"
            versions = "its agent, on Kubernetes {kubernetesVersion}".format(**agent)
            readings.append(Reading("hub", name, state, versions))
        return readings

    def _publish(self) -> list[Reading]:
        publisher, namespace = self._publisher, self._namespace
        publisher.commit(f"{namespace}/platform", read_files(_FILES / "git"))
        publisher.index_chart(f"{namespace}/charts", read_files(_FILES / "charts" / "web"))
        publisher.push_artifact(f"{namespace}/org-config", read_files(_FILES / "oci" / "v1"))
        for cluster in (self._hub, self._east, self._west):
            cluster.apply(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
            )
        self._apply(self._hub, "sources.yaml")
        self._apply(self._east, "east.yaml")
        self._apply(self._west, "west.yaml")
        return []

    def _apply_web(self) -> list[Reading]:
        self._apply(self._hub, "web.yaml")
        self._until("web to wait", lambda: self._ready("web").reason == Reason.DEPENDENCY_NOT_READY)
        return [Reading("hub", "web", self._ready("web").reason, self._ready("web").message)]

    def _apply_db(self) -> list[Reading]:
        self._apply(self._hub, "db.yaml")
        self._until("db to be Ready", lambda: self._ready("db").holds)
        return self._endpoint()

    def _see_web_install(self) -> list[Reading]:
        self._until("web to be Ready", lambda: self._ready("web").holds)
        return self._settings("database", "region", "greeting", "admins")

    def _fail_over(self) -> list[Reading]:
        before = self._revision()
        self._east.patch("ConfigMap", "topology", {"data": {"primary": "db-1"}})
        self._until_upgraded(before)
        return [*self._endpoint(), *self._settings("database")]

    def _push_admins(self) -> list[Reading]:
        before = self._revision()
        files = read_files(_FILES / "oci" / "v2")
        self._publisher.push_artifact(f"{self._namespace}/org-config", files)
        self._until_upgraded(before)
        return self._settings("admins")

    def _push_branch(self) -> list[Reading]:
        files = read_files(_FILES / "branch")
        self._publisher.commit(f"{self._namespace}/platform", files, branch=_BRANCH)
        return []

    def _merge_branch(self) -> list[Reading]:
        before = self._revision()
        self._publisher.commit(f"{self._namespace}/platform", {})
        # Poll now, as `helmspoke reconcile db` would ask.
        now = {"metadata": {"annotations": {REQUESTED_AT: timestamp()}}}
        self._hub.patch("HelmRelease", "db", now)
        self._until_upgraded(before)
        return [*self._endpoint(), *self._settings("database")]

    def _apply(self, cluster: Cluster, manifest: str) -> None:
        publisher, namespace = self._publisher, self._namespace
        text = Template((_FILES / "manifests" / manifest).read_text()).substitute(
            PLATFORM_URL=f"{publisher.git_url}/{namespace}/platform.git",
            CHARTS_URL=f"{publisher.files_url}/{namespace}/charts",
            ORG_CONFIG_URL=f"oci://{publisher.registry}/{namespace}/org-config",
        )
        for document in yaml.safe_load_all(text):
            cluster.apply(document)

    def _endpoint(self) -> list[Reading]:
        places = ((self._east, "conn", "written by the chart"), (self._hub, "db-conn", "its copy"))
        return [
            Reading(cluster.name, name, "{host}:{port}".format(**_data(cluster, name)), origin)
            for cluster, name, origin in places
        ]

    def _settings(self, *keys: str) -> list[Reading]:
        origins = {
            "database": "db's output, from east",
            "region": "a ConfigMap on west",
            "greeting": "a values file in Git",
            "admins": "a values file in OCI",
        }
        settings = _data(self._west, "web-settings")
        records = self._west.list("Secret", "owner=helm,name=web,status=deployed")
        return [
            *(Reading("west", key, settings[key], origins[key]) for key in keys),
            Reading("west", "revision", records[0]["metadata"]["labels"]["version"], "Helm's"),
        ]

    def _ready(self, release: str) -> Condition:
        status = (self._hub.find("HelmRelease", release) or {}).get("status", {})
        return stored_condition(status, READY) or Condition.progressing("No status yet")

    def _revision(self) -> int:
        return int(self._hub.get("HelmRelease", "web")["status"]["history"][0]["version"])

    def _until_upgraded(self, before: int) -> None:
        self._until(
            "web to upgrade", lambda: self._revision() > before and self._ready("web").holds
        )

    def _until(self, what: str, done: Callable[[], bool]) -> None:
        def report_and_check() -> bool:
            self.on_progress(self._summary())
            return done()

        try:
            self._sandbox.supervisor.until(
                report_and_check, what, "hub", "agent-east", "agent-west"
            )
        except UserError as error:
            raise UserError(f"{error}\n{self._summary()}") from error

    def _summary(self) -> str:
        lines = []
        for release in self._hub.list("HelmRelease"):
            if ready := stored_condition(release.get("status", {}), READY):
                place = f"{release['metadata']['name']} on {release['spec']['cluster']}"
                lines.append(f"{place}: {ready.reason}: {ready.message}")
        return "\n".join(lines)


def _data(cluster: Cluster, config_map: str) -> dict[str, str]:
    return dict(cluster.get("ConfigMap", config_map)["data"])
