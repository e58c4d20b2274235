"""The sandbox that the fault tests break, and helpers to compare a release before and after."""

import base64
import contextlib
import json
import ssl
from dataclasses import replace
from urllib.parse import urlsplit

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from helmspoke_sandbox import accounts, services
from helmspoke_sandbox.layout import DEFAULT
from helmspoke_sandbox.publish import Publisher
from helmspoke_sandbox.sandbox import Sandbox
from tests.faults.proxy import Proxy
from tests.harness import Client, chart_files, eventually
from tests.harness.fleet import ECHO_REPOSITORY

TARGETS = ("east", "west")
SHORT_TIMES = ("--offline-after=6s", "--watch-timeout=3s")


class Lab:
    """A sandbox with a hub, east and west, and a proxy on each of the hub's connections."""

    def __init__(self, directory):
        self.sandbox = Sandbox(directory)
        self.api = Proxy()
        """Between the hub and its API server."""
        self.links = {name: Proxy() for name in TARGETS}
        """Between each agent and the hub."""
        self._hub_kubeconfig = self.sandbox.layout.state / "hub-through-proxy"

    @contextlib.contextmanager
    def running(self, *hub_args):
        sandbox = self.sandbox
        with contextlib.ExitStack() as stack:
            for proxy in (self.api, *self.links.values()):
                stack.callback(proxy.close)
            sandbox.up(TARGETS, bare=True)
            stack.enter_context(sandbox.owned())
            Publisher(sandbox).index_chart(ECHO_REPOSITORY, chart_files())
            self.install_hub_chart()
            flags = (f"--kubeconfig={self._hub_kubeconfig}", *SHORT_TIMES, *hub_args)
            sandbox.add_installation(DEFAULT, [], flags)
            for name, proxy in self.links.items():
                proxy.upstream = self.flag("hub", "--listen")
                sandbox.add_agents([name], [f"--hub-address={proxy.address}"])
            yield self

    # Observing

    @property
    def home(self):
        """A client for the hub's namespace."""
        return Client(self.sandbox.layout, "hub", DEFAULT.hub_namespace)

    def agent_home(self, cluster):
        return Client(self.sandbox.layout, cluster, DEFAULT.agent_namespace)

    def flag(self, service, name):
        return self.sandbox.processes.get(service).option(name)

    def agent_status(self, cluster):
        status = self.sandbox.cluster("hub").get("TargetCluster", cluster).get("status", {})
        return next(iter(status.get("agents", ())), {})

    def identity(self, cluster):
        stored = self.agent_home(cluster).data("Secret", "helmspoke-identity")["identity"]
        return json.loads(stored)["enrolled"]

    def metric(self, service, name):
        """The sum of a metric's series."""
        url = f"{self.sandbox.processes.get(service).url}/metrics"
        families = text_string_to_metric_families(urllib3.request("GET", url).data.decode())
        return sum(s.value for family in families for s in family.samples if s.name == name)

    def in_session(self, cluster):
        """Whether the agent says that it is connected. The hub's status lags by design."""
        return self.metric(f"agent-{cluster}", "helmspoke_agent_connected") == 1

    def wait_connected(self, **options):
        def explain():
            services = ("hub", *(f"agent-{name}" for name in TARGETS))
            return "\n".join(map(self.sandbox.supervisor.tail, services))

        eventually(
            lambda: all(self.in_session(c) and self.sandbox.connected(c) for c in TARGETS),
            explain=explain,
            **options,
        )

    # Breaking

    @contextlib.contextmanager
    def killed(self, service):
        self.sandbox.stop(service, kill=True)
        try:
            yield
        finally:
            self.sandbox.start(service)

    @contextlib.contextmanager
    def api_server_killed(self, cluster):
        """Kill a cluster's API server during the block.

        Kubernetes' own controllers are restarted after it, because they would back off for a
        minute.
        """
        with self.killed(f"controllers-{cluster}"), self.killed(f"apiserver-{cluster}"):
            yield

    @contextlib.contextmanager
    def api_server_down(self, client):
        """Take a cluster's API server away from Helmspoke. `client` uses a second one meanwhile."""
        first = self.sandbox.processes.get(f"apiserver-{client.name}")
        address = services.free_address()
        argv = [*first.argv, f"--secure-port={address.partition(':')[2]}"]
        second = replace(first, name="second-api", argv=argv, url=f"https://{address}", pids=())
        self.sandbox.supervisor.add(second)
        client.url = second.url
        try:
            with self.api_server_killed(client.name):
                yield
        finally:
            client.url = first.url
            self.sandbox.remove(second.name)

    def compact_etcd(self):
        def call(method, body):
            url = f"{self.sandbox.processes.get('etcd').url}/v3/kv/{method}"
            answer = urllib3.request("POST", url, json=body)
            assert answer.status == 200, answer.data
            return answer.json()

        call("compaction", {"revision": call("range", {"key": "AA=="})["header"]["revision"]})

    def rebuild(self, fleet, cluster):
        """Replace a cluster with an empty one, and leave its hub or agent stopped."""
        service = self.sandbox.processes.get("hub" if cluster == "hub" else f"agent-{cluster}")
        self.sandbox.stop(service.name, kill=True)
        self.sandbox.remove_cluster(cluster)
        self.sandbox.add_cluster(cluster)
        self.sandbox.processes.put(service)
        fleet.reconnect(cluster)
        if cluster == "hub":
            self.install_hub_chart()
        else:
            self._install_chart(cluster, "agent", DEFAULT.agent_namespace)

    # Repairing

    def install_hub_chart(self):
        """Install the chart's CRDs and account, and write a kubeconfig that uses the proxy."""
        config = json.loads(self._install_chart("hub", "hub", DEFAULT.hub_namespace).read_text())
        server = config["clusters"][0]["cluster"]
        ca = base64.b64decode(server["certificate-authority-data"]).decode()
        self.api.upstream = urlsplit(server["server"]).netloc
        self.api.tls = ssl.create_default_context(cadata=ca)
        config["clusters"][0]["cluster"] = {"server": f"http://{self.api.address}"}
        self._hub_kubeconfig.write_text(json.dumps(config))

    def backup(self):
        """The objects that let agents connect: the CA and the TargetClusters."""
        home = self.home
        clusters = [home.get("TargetCluster", name) for name in TARGETS]
        return [exported(each) for each in (home.get("Secret", "helmspoke-ca"), *clusters)]

    def restore(self, objects):
        home = self.home
        for each in objects:
            home.apply(each)

    def _install_chart(self, cluster, chart, namespace):
        client = self.sandbox.cluster(cluster)
        objects = accounts.render(self.sandbox.layout.bin / "helm", chart, namespace)
        kinds = accounts.install(client, namespace, objects)
        eventually(lambda: all(map(client.serves, kinds)))
        return self.sandbox.account_kubeconfig(cluster, namespace, f"helmspoke-{chart}")


def exported(body):
    """An object as a backup restores it: with no UID, generation or status."""
    kept = ("name", "namespace", "labels", "annotations")
    metadata = {field: value for field, value in body["metadata"].items() if field in kept}
    return {field: value for field, value in body.items() if field != "status"} | {
        "metadata": metadata
    }


def footprint(release):
    """The UIDs and Helm history of a release. An upgrade or a reinstall changes them."""
    objects = (release.target.find(kind, release.helm_name) for kind in ("ConfigMap", "Deployment"))
    uids = [each["metadata"]["uid"] for each in objects if each]
    assert uids, f"{release.name} is not installed"
    return uids, release.statuses()
