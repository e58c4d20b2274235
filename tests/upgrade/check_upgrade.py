"""Upgrading a fleet that the released version set up changes none of its releases.

The agent of the cluster `hub` is upgraded first, under the released hub. Then come the CRDs, the
hub and east's agent. West keeps the released agent. Each test goes on from the one before.
"""

import contextlib
import json
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from helmspoke_core.version import VERSION
from helmspoke_sandbox import accounts, services
from helmspoke_sandbox.layout import DEFAULT
from helmspoke_sandbox.publish import Publisher
from helmspoke_sandbox.sandbox import Sandbox
from tests.faults.lab import footprint
from tests.harness import ECHO, Fleet, chart_files, eventually, hook, run
from tests.harness.fleet import ECHO_REPOSITORY
from tests.harness.private_servers import front
from tests.harness.scraping import scrape
from tests.harness.tenancy import confine
from tests.health.support import healthy
from tests.lifecycle.support import REMEDIATE_AT_ONCE
from tests.sets.support import Sets, on_hub
from tests.sources import servers

CLUSTERS = ("hub", "east", "west")
# One agent at a time: the released sandbox can trip over itself when it enrols several at once.
UP = """\
import sys
from pathlib import Path
from helmspoke_sandbox.layout import DEFAULT
from helmspoke_sandbox.sandbox import Sandbox
sandbox, clusters = Sandbox(Path(sys.argv[1])), sys.argv[2:]
sandbox.up(clusters, bare=True)
try:
    sandbox.add_installation(DEFAULT, [])
    for cluster in clusters:
        sandbox.add_agents([cluster])
except BaseException:
    sandbox.down()
    raise
"""
RANDOM = """\
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-random}
stringData: {token: x{{ randAlpha 12 }}}
"""


def output_of(producer):
    source = {"kind": "HelmRelease", "name": producer, "output": f"{producer}-output"}
    return [source | {"valuesKey": "host", "targetPath": "host"}]


class Installed:
    """What the released version has installed."""

    def __init__(self, sandbox, stack):
        self.sandbox = sandbox
        self.fleet = fleet = Fleet(sandbox, "apps").open()
        self.producers = {cluster: self._producer(cluster) for cluster in CLUSTERS}
        self.consumers = {
            (source, cluster): fleet.release(
                f"{source}-to-{cluster}", cluster, valuesFrom=output_of(f"db-{source}")
            )
            for source in CLUSTERS
            for cluster in CLUSTERS
            if source != cluster
        }
        fleet.east.secret("login", {"values.yaml": "password: hunter2"})
        gate = "{{ if .Values.hook }}\n" + hook("post-upgrade") + "{{ end }}"
        self.drifting = fleet.release(
            "drifting",
            chart=fleet.chart(chart_files(ECHO | {"random.yaml": RANDOM, "gate.yaml": gate})),
            valuesFrom=[{"kind": "Secret", "name": "login"}],
            driftDetection={"mode": "enabled"},
            upgrade=REMEDIATE_AT_ONCE,
        )
        self.suspended = [
            fleet.release(f"still-{c}", c).ready().patch(suspend=True) for c in CLUSTERS
        ]
        self._roll_out_halfway()
        self._plant_thieves(stack)
        children = [
            each.child(c) for each in (self.rolling, self.settled) for c in ("east", "west")
        ]
        self.releases = [*self.producers.values(), *self.consumers.values(), self.drifting]
        self.releases += [*self.suspended, *children]
        self.before = self.footprints()
        self.metrics = {service: self.metric_names(service) for service in ("hub", "agent-east")}

    def _producer(self, cluster):
        produces = [{"kind": "ConfigMap", "name": f"db-{cluster}-output", "as": f"{cluster}-copy"}]
        values = {"output": {"host": "first"}, "workload": "ready"}
        return self.fleet.release(f"db-{cluster}", cluster, produces=produces, values=values)

    def _roll_out_halfway(self):
        fleet = self.fleet
        self.sets = sets = Sets(fleet)
        sets.join("east", ring="canary")
        sets.join("west")
        config, moved = (
            fleet.git(name, {"values.yaml": f"from: {name}"}) for name in ("old", "new")
        )
        fleet.hub.config_map("shared", {"value": "1"})
        reads = {"valuesRef": [config.ref], "valuesFrom": [on_hub("ConfigMap", "shared", "map")]}
        self.settled = sets.create("settled", {"values": {"name": "${cluster.name}"}}).ready(
            ready=2
        )
        self.rolling = sets.create("rolling", reads, rollout=sets.canary()).ready(ready=2)
        self.rolling.patch(rollout=sets.canary(soak="1h")).ready()
        # West stays on the old address only as long as the released seal is good.
        fleet.source("GitRepository", "old", url=moved.url)
        self.rolling.child("east").echoes({"from": "new", "map": 1})
        self.rolling.until(lambda: len(self.rolling.child("east").get()["spec"]["pins"]) == 2)
        self.rolling.child("east").ready()
        self.rolling.wait("Soaking", updated=1)

    def _plant_thieves(self, stack):
        """Tenants' releases that ask for a Secret in `apps`, with the agent of each cluster."""
        tenant = self.fleet.new_namespace()
        self.loot = stack.enter_context(front(tenant, "git", servers.basic_auth))
        login = {"name": "bank", "location": "Target"}
        tenant.source("GitRepository", "own", url=f"{self.loot.url}/own.git", secretRef=login)
        reads = {"valuesRef": [{"kind": "GitRepository", "name": "own"}], "targetNamespace": "apps"}
        self.thieves = {}
        for cluster in ("hub", "west"):
            self.fleet.cluster(cluster).secret("bank", servers.LOGIN)
            confine(tenant, cluster)
            eventually(lambda c=cluster: self._has_seen(c))
            self.thieves[cluster] = tenant.release(f"thief-{cluster}", cluster, **reads)
            self.thieves[cluster].wait("AccessDenied", "forbidden")

    def _has_seen(self, cluster):
        body = self.fleet.hub.get("TargetCluster", cluster)
        return body["status"]["observedGeneration"] == body["metadata"]["generation"]

    def footprints(self):
        return {release.name: footprint(release.reconcile().ready()) for release in self.releases}

    def metric_names(self, service):
        families = scrape(self.sandbox.processes.get(service).url).families
        samples = (s for family in families for s in family.samples)
        return {(s.name, *sorted(s.labels)) for s in samples if s.name.startswith("helmspoke")}

    def upgrade(self, service):
        self.sandbox.stop(service)
        old = self.sandbox.processes.get(service)
        self.sandbox.processes.put(replace(old, argv=[sys.executable, *old.argv[1:]]))
        self.sandbox.start(service)

    @contextlib.contextmanager
    def standby_that_must_not_lead(self, standbys_python):
        """Run a standby hub during the block, and for longer than the Lease lasts."""
        sandbox = self.sandbox
        home = sandbox.cluster("hub").within(DEFAULT.hub_namespace)
        standby = services.replica(sandbox.layout, sandbox.processes.get("hub"), "standby", [])
        sandbox.processes.put(replace(standby, argv=[str(standbys_python), *standby.argv[1:]]))

        def lease():
            return home.get("Lease", "helmspoke-hub")["spec"]

        before = lease()
        sandbox.start("standby")
        try:
            end = datetime.now(UTC) + timedelta(seconds=before["leaseDurationSeconds"] + 3)
            yield
            eventually(lambda: datetime.fromisoformat(lease()["renewTime"]) > end)
            assert lease()["holderIdentity"] == before["holderIdentity"]
            assert scrape(standby.url).value("helmspoke_leader") == 0
        finally:
            sandbox.remove("standby")

    def upgrade_chart(self, cluster, chart, namespace):
        objects = accounts.render(self.sandbox.layout.bin / "helm", chart, namespace)
        accounts.install(self.sandbox.cluster(cluster), namespace, objects)

    def upgrade_agent(self, cluster):
        self.upgrade_chart(cluster, "agent", DEFAULT.agent_namespace)
        self.upgrade(f"agent-{cluster}")
        eventually(lambda: self.agent_version(cluster) == VERSION)

    def agent_version(self, cluster):
        return self.fleet.hub.get("TargetCluster", cluster)["status"]["agents"][0]["version"]

    def feed(self, source, host):
        """Change an output, see it arrive everywhere else, and expect one revision for that."""
        self.producers[source].patch(values={"output": {"host": host}})
        fed = [consumer for (producer, _), consumer in self.consumers.items() if producer == source]
        for consumer in fed:
            consumer.echoes({"host": host})
        for release in (self.producers[source], *fed):
            uids, statuses = self.before[release.name]
            self.before[release.name] = uids, ["superseded", *statuses]

    def assert_nothing_is_stolen(self, cluster):
        thief = self.thieves[cluster].patch(serviceAccountName="other")
        thief.wait("AccessDenied", "remove serviceAccountName").reconcile()
        assert self.loot.requests == []


@pytest.fixture(scope="module")
def installed(released, cluster_programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandbox")
    run(released.python, "-P", "-c", UP, folder, *CLUSTERS)
    with Sandbox(folder).owned() as sandbox, contextlib.ExitStack() as stack:
        Publisher(sandbox).index_chart(ECHO_REPOSITORY, chart_files())
        yield Installed(sandbox, stack)


@pytest.fixture
def new_standby(installed, current):
    with installed.standby_that_must_not_lead(current.python):
        yield


@pytest.fixture
def released_standby(installed, released):
    with installed.standby_that_must_not_lead(released.python):
        yield


def test_the_released_hub_works_with_a_new_agent_and_beside_a_new_standby(installed, new_standby):
    assert installed.agent_version("hub") != VERSION

    installed.upgrade_agent("hub")

    assert installed.footprints() == installed.before
    installed.feed("hub", "from a new agent")
    installed.feed("west", "to a new agent")
    assert installed.footprints() == installed.before
    installed.fleet.release("brief", "hub").ready().delete().gone()
    assert installed.fleet.hub.find("ConfigMap", "brief") is None
    installed.assert_nothing_is_stolen("hub")


def test_upgrading_the_crds_the_hub_and_an_agent_adds_no_revision(installed):
    rolling = installed.rolling
    progress = {
        name: rolling.status[name] for name in ("revision", "lastGoodRevision", "soakingSince")
    }

    installed.upgrade_chart("hub", "hub", DEFAULT.hub_namespace)
    installed.upgrade("hub")
    assert installed.footprints() == installed.before
    installed.upgrade_agent("east")

    assert installed.footprints() == installed.before
    assert installed.agent_version("west") != VERSION
    rolling.wait("Soaking", updated=1, **progress)
    installed.settled.ready(updated=2)


def test_the_rollout_goes_on(installed):
    rolling, west = installed.rolling, installed.rolling.child("west")
    assert west.echoed() == {"from": "old", "map": 1}

    rolling.patch(rollout=installed.sets.canary(soak="1s")).ready(updated=2)

    assert west.echoed() == {"from": "new", "map": 1}
    assert west.statuses() == rolling.child("east").statuses() == ["superseded", "deployed"]


def test_old_and_new_agents_feed_each_other_beside_a_released_standby(installed, released_standby):
    installed.before = installed.footprints()

    installed.feed("east", "from east")
    installed.feed("west", "from west")

    assert installed.footprints() == installed.before


def test_a_revision_of_the_released_agent_is_repaired_and_rolled_back_to(installed):
    drifting, east = installed.drifting, installed.fleet.east
    token = east.data("Secret", "drifting-random")

    east.delete("Secret", "drifting-random")
    drifting.reconcile().wait_condition("Drifted", "False", "DriftCorrected")
    drifting.patch(values={"hook": "fail"}).wait("RollbackSucceeded", "to revision 1")

    assert east.data("Secret", "drifting-random") == token


def test_the_released_agent_reads_nothing_for_a_release_that_the_new_hub_refuses(installed):
    installed.assert_nothing_is_stolen("west")


def test_the_released_agent_takes_a_set_with_pinned_dependencies_and_uninstalls(installed):
    fleet, files = installed.fleet, chart_files({}, name="umbrella")
    library = f"{fleet.publisher.files_url}/{ECHO_REPOSITORY}"
    files["Chart.yaml"] += f"dependencies: [{{name: echo, version: 1.x, repository: '{library}'}}]"
    web = installed.sets.create("web", chart=fleet.chart(files), rollout=installed.sets.canary())

    assert web.ready(ready=2).child("west").get()["spec"]["dependencyPins"]
    web.child("west").wait_condition("AgentOutdated", reason="AgentTooOld")
    assert not web.child("east").condition("AgentOutdated")

    web.delete().gone()
    assert fleet.west.find("ConfigMap", "web") is None


def test_only_a_new_agent_reports_health_and_the_released_one_is_given_no_expression(installed):
    fleet, new, old = installed.fleet, installed.producers["east"], installed.producers["west"]
    checks = [{"apiVersion": "v1", "current": "false"}]

    healthy(new)
    assert not old.condition("Healthy")
    for command in (("wait", old.name, "--for=healthy"), ("why", old.name, "--live")):
        refused = fleet.helmspoke(*command, "-n", fleet.namespace, check=False)
        assert refused.returncode == 1
        assert "upgrade" in (refused.stdout + refused.stderr).lower()
    checked = fleet.release("checked", "west", healthCheckExprs=checks).wait("AgentTooOld")
    assert checked.revisions() == []


def test_a_release_of_the_released_agent_is_unknown_in_a_plan(installed):
    fleet, names = installed.fleet, [installed.producers[each].name for each in ("east", "west")]

    planned = fleet.helmspoke("plan", *names, "-n", fleet.namespace, "-o", "json")

    groups = {group["action"]: group for group in json.loads(planned.stdout)["groups"]}
    assert groups["unknown"]["reason"] == "AgentTooOld"
    assert f"{fleet.namespace}/{names[1]}" in groups["unknown"]["releases"]
    assert groups["none"]["releases"] == [f"{fleet.namespace}/{names[0]}"]


def test_every_released_metric_remains_with_its_labels(installed):
    for service, names in installed.metrics.items():
        eventually(lambda s=service, n=names: n - installed.metric_names(s) == set())
