"""The object behind the `fleet` fixture."""

import contextlib
import itertools
import os
import sys
from functools import cached_property, partial

import psutil
import pytest
import yaml

from helmspoke_sandbox.publish import Publisher
from helmspoke_sandbox.sandbox import Sandbox
from tests.harness.charts import chart_files
from tests.harness.client import Client, run
from tests.harness.release import Release
from tests.harness.scraping import scrape
from tests.harness.sources import Chart, Source
from tests.harness.waiting import eventually

ALL_CLUSTERS = ("hub", "east", "west", "north")
ECHO_REPOSITORY = "echo"


@contextlib.contextmanager
def running_sandbox(folder):
    """The sandbox that most tests share, with the echo chart. Its hub may notify 127.0.0.1."""
    chosen = os.environ.get("HELMSPOKE_TEST_CLUSTERS")
    sandbox = Sandbox(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HELMSPOKE_NOTIFICATION_HOSTS", "127.0.0.1")
        sandbox.up(chosen.split(",") if chosen else ALL_CLUSTERS)
    with sandbox.owned():
        Publisher(sandbox).index_chart(ECHO_REPOSITORY, chart_files())
        yield sandbox


class Fleet:
    """One test's part of a sandbox: a namespace of its own, on the hub and on every target."""

    def __init__(self, sandbox, namespace):
        self.sandbox = sandbox
        self.namespace = namespace
        self.publisher = Publisher(sandbox)
        self._clients = {}
        self._others = []
        self._numbers = itertools.count(1)
        self._log_starts = {log.stem: log.stat().st_size for log in sandbox.layout.logs.iterdir()}

    hub = property(lambda self: self.cluster("hub"))
    east = property(lambda self: self.cluster("east"))
    west = property(lambda self: self.cluster("west"))
    north = property(lambda self: self.cluster("north"))

    def cluster(self, name):
        if name not in self._clients:
            if not self.sandbox.layout.kubeconfig(name).exists():
                pytest.skip(f"HELMSPOKE_TEST_CLUSTERS leaves out {name}")
            client = Client(self.sandbox.layout, name, self.namespace).reuse_connections()
            metadata = {"name": self.namespace}
            client.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
            self._clients[name] = client
        return self._clients[name]

    def reconnect(self, name):
        """Make a new client and namespace for a cluster that has been rebuilt."""
        self._clients.pop(name, None)
        self.cluster(name)

    def open(self):
        for kubeconfig in self.sandbox.layout.kubeconfigs.iterdir():
            self.cluster(kubeconfig.name)
        return self

    def close(self):
        """Delete the namespace on the hub. That orphans its releases: to uninstall is slower."""
        for other in self._others:
            other.close()
        self.hub.delete("Namespace", self.namespace)
        for kind in ("HelmReleaseSet", "HelmRelease"):  # the namespace controller would wait 5 s
            if self.hub.serves(kind):
                self.hub.delete(kind, "")
        self._end_waits()

    def _end_waits(self):
        """Stop the Helm processes that still wait for an orphaned release.

        Each would use one of the agent's slots, and delay its next stop.
        """
        processes = self.sandbox.processes
        agents = {processes.pid(name) for name in processes.names() if "agent-" in name}
        for helm in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if helm.ppid() in agents and helm.name() == "helm" and self._may_end(helm):
                    eventually(lambda: not self.hub.list("HelmRelease") or not helm.is_running())  # noqa: B023
                    helm.terminate()

    def _may_end(self, helm):
        is_alone = "PYTEST_XDIST_WORKER" not in os.environ
        return is_alone or f"--namespace={self.namespace}" in helm.cmdline()

    def new_namespace(self):
        self._others.append(Fleet(self.sandbox, f"{self.namespace}-{next(self._numbers)}").open())
        return self._others[-1]

    # Releases

    def release(self, name, cluster="east", chart=None, metadata=None, **spec):
        """Create a HelmRelease. `chart` is a `Chart`, or the field of that name."""
        __tracebackhide__ = True
        created = self.hub.create(self.manifest(name, cluster, chart, metadata, **spec))
        return Release(self, name, created)

    def manifest(self, name, cluster="east", chart=None, metadata=None, **spec):
        """The HelmRelease that `release` would create."""
        if cluster in ALL_CLUSTERS and f"agent-{cluster}" not in self.sandbox.processes.names():
            pytest.skip(f"HELMSPOKE_TEST_CLUSTERS leaves out {cluster}")
        if isinstance(chart, dict):
            spec["chart"] = chart
        elif not spec.keys() & {"chartRef", "manifests"}:
            spec |= (chart or self.echo).spec()
        return {
            "apiVersion": "helmspoke.io/v1",
            "kind": "HelmRelease",
            "metadata": {"name": name, **(metadata or {})},
            "spec": {"cluster": cluster, **spec},
        }

    def existing(self, name):
        return Release(self, name)

    # Sources

    def source(self, kind, name, **spec):
        return self.hub.apply(
            {
                "apiVersion": "sources.helmspoke.io/v1",
                "kind": kind,
                "metadata": {"name": name},
                "spec": {"interval": "1s", **spec},
            }
        )

    def git(self, name, files, **spec):
        repository = f"{self.namespace}/{name}"
        url = f"{self.publisher.git_url}/{repository}.git"
        push = partial(self.publisher.commit, repository)
        return self._published(Source("GitRepository", name, url, push), files, spec)

    def oci(self, name, files, **spec):
        repository = f"{self.namespace}/{name}"
        url = f"oci://{self.publisher.registry}/{repository}"
        push = partial(self.publisher.push_artifact, repository)
        spec = {"insecure": True, **spec}
        return self._published(Source("OCIRepository", name, url, push), files, spec)

    def chart(self, files=None, via="git", **spec):
        """Publish a chart from `chart_files`, with a source of its own. `spec` is the source's."""
        files = files or chart_files()
        chart = yaml.safe_load(files["Chart.yaml"])["name"]
        name = f"charts-{next(self._numbers)}"
        repository = f"{self.namespace}/{name}"
        registry = f"oci://{self.publisher.registry}/{repository}"
        push = partial(self.publisher.push_chart, repository)
        match via:
            case "git":
                source = self.git(name, _under("chart", files), **spec)
                return Chart(source, "./chart", lambda new: source.push(_under("chart", new)))
            case "http":
                url = f"{self.publisher.files_url}/{repository}"
                push = partial(self.publisher.index_chart, repository)
                source = Source("HelmRepository", name, url, push)
            case "oci":
                source = Source("HelmRepository", name, registry, push)
                spec = {"type": "oci", "insecure": True, **spec}
            case "ocirepository":
                source = Source("OCIRepository", name, f"{registry}/{chart}", push)
                spec = {"ref": {"semver": "*"}, "insecure": True, **spec}
            case _:
                raise ValueError(f"via={via!r}: use git, http, oci or ocirepository")
        return Chart(self._published(source, files, spec), chart, push)

    @cached_property
    def echo(self):
        """The echo chart, from a Helm repository that all tests share and none changes."""
        url = f"{self.publisher.files_url}/{ECHO_REPOSITORY}"
        self.source("HelmRepository", "echo", url=url, interval="1h")
        return Chart(Source("HelmRepository", "echo", url, None), "echo", None)

    def _published(self, source, files, spec):
        source.push(files)
        self.source(source.kind, source.name, **{"url": source.url, **spec})
        return source

    # Commands and services

    def helmspoke(self, *args, env=None, **options):
        """Run the command with the hub's kubeconfig, and return the `CompletedProcess`."""
        env = self.hub.env | (env or {})
        return run(sys.executable, "-m", "helmspoke_cli", *args, env=env, **options)

    @contextlib.contextmanager
    def stopped(self, service, kill=False):
        self.sandbox.stop(service, kill=kill)
        try:
            yield
        finally:
            self.sandbox.start(service)
        self.reconnected(service)

    @contextlib.contextmanager
    def restarted(self, service, *args, env=None, kill=False):
        """Run a service with more arguments or variables, and afterwards as it was."""
        try:
            self.sandbox.restart(service, args, env, kill=kill)
            yield
        finally:
            self.sandbox.restart(service)
        self.reconnected(service)

    def reconnected(self, service):
        """Wait until an agent has a session. The hub's status alone hides a short absence."""

        def connected():
            metrics = scrape(self.sandbox.processes.get(service).url)
            is_in_session = metrics.value("helmspoke_agent_connected") == 1
            return is_in_session and self.sandbox.connected(service.removeprefix("agent-"))

        if service.startswith("agent-"):
            eventually(connected, explain=partial(self.tails, "hub", service))

    def logs(self, service):
        with self.sandbox.processes.log(service).open("rb") as log:
            log.seek(self._log_starts.get(service, 0))
            return log.read().decode(errors="replace")

    def tails(self, *services, lines=20):
        tails = []
        for name in services:
            if (log := self.sandbox.processes.log(name)).exists():
                tails += [f"--- {log}", *self.logs(name).splitlines()[-lines:]]
        return "\n".join(tails)


def _under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}
