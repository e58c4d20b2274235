"""examples/agents: a set that upgrades the agents that carry it, on real clusters and on 200."""

import json

import pytest
import yaml

from helmspoke_sandbox.nodes import OUTCOME
from helmspoke_sandbox.publish import read_files
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import run
from tests.sets.played_fleet import PlayedFleet, wave
from tests.sets.support import ReleaseSet
from tests.shipping.pages import ROOT

EXAMPLE = ROOT / "examples" / "agents" / "agents.yaml"
RINGS = {"east": "0", "west": "1", "north": "2"}


def save_values(cluster):
    """Run the manual's command, in the test's namespace."""
    page = (ROOT / "docs" / "upgrading.md").read_text()
    command = page[page.index("helm get values") :].partition("```")[0]
    here = command.replace("--namespace helmspoke-agent", f"--namespace {cluster.namespace}")
    run("bash", "-euo", "pipefail", "-c", here, env=cluster.env)


def test_the_agents_keep_their_own_values_through_a_bad_version_and_a_good_one(fleet, sets):
    """No container runs here, so the sandbox's agents work for the Pods that they upgrade."""
    text = EXAMPLE.read_text().replace("${REGISTRY}", fleet.publisher.registry)
    source, manifest = yaml.safe_load_all(text)
    source["spec"]["insecure"] = True
    manifest["spec"]["clusterSelector"] = {"matchLabels": {sets.label: "rest"}}
    template = manifest["spec"]["template"]["spec"]
    template["targetNamespace"] = fleet.namespace
    for each in manifest["spec"]["rollout"]["waves"]:
        each["soak"] = "0s"
    agents = ReleaseSet(fleet, "agents")

    def roll_out(version, outcome="ready", timeout="1m"):
        files = read_files(MANIFESTS / "agent")
        chart = yaml.safe_load(files["Chart.yaml"]) | {"version": version, "appVersion": version}
        values = yaml.safe_load(files["values.yaml"]) | {"podAnnotations": {OUTCOME: outcome}}
        changed = {"Chart.yaml": json.dumps(chart), "values.yaml": json.dumps(values)}
        fleet.publisher.push_chart("helmspoke", files | changed)
        template["chart"]["spec"]["version"], template["upgrade"]["timeout"] = version, timeout
        fleet.hub.apply(manifest)

    def approve():
        agents.wait("AwaitingApproval", wave="all")
        fleet.helmspoke("approve", "set/agents", "-n", fleet.namespace, "--yes")

    def running():
        """The version and the hub's address of each agent."""
        found = (fleet.cluster(name).get("Deployment", "helmspoke-agent") for name in RINGS)
        containers = [each["spec"]["template"]["spec"]["containers"][0] for each in found]
        return [(each["image"].partition(":")[2], each["args"][-1]) for each in containers]

    def on(*versions):
        return [(v, f"--hub-address=from-{n}:1") for n, v in zip(RINGS, versions, strict=True)]

    for name, ring in RINGS.items():
        values = f"--set=token=spent,image.tag=0.9.0,hubAddress=from-{name}:1,rbac.clusterRole="
        fleet.cluster(name).helm("install", "helmspoke-agent", MANIFESTS / "agent", values)
        sets.describe(name, {sets.label: "rest", "ring": ring})
    save_values(fleet.east)
    save_values(fleet.north)
    fleet.hub.apply(source)

    roll_out("1.0.0")
    agents.wait("RolloutFailed", "west", "helmspoke-agent-values")
    assert running() == on("1.0.0", "0.9.0", "0.9.0")
    assert fleet.east.find("Secret", "helmspoke-agent-token") is None
    save_values(fleet.west)
    approve()
    agents.ready(ready=3)
    assert running() == on("1.0.0", "1.0.0", "1.0.0")

    roll_out("1.1.0", "fail", timeout="1s")
    agents.child("east").wait("RollbackSucceeded")
    agents.wait("RolloutFailed", "east")
    assert running() == on("1.0.0", "1.0.0", "1.0.0")
    assert agents.child("west").statuses() == ["superseded", "deployed"]

    agents.delete().gone()
    assert running() == on("1.0.0", "1.0.0", "1.0.0")
    for name in RINGS:  # Its cluster-wide roles would outlive the namespace.
        fleet.cluster(name).helm("uninstall", "helmspoke-agent")


CLUSTERS = [f"c{n:03}" for n in range(200)]
CANARY, EARLY = CLUSTERS[:3], CLUSTERS[3:23]


@pytest.fixture
def played():
    """The example's rollout on 200 clusters that run v1. An agent is gone once it upgrades."""
    _, manifest = yaml.safe_load_all(EXAMPLE.read_text())
    rollout = manifest["spec"]["rollout"]
    for each, members in zip(rollout["waves"], (CANARY, EARLY), strict=False):
        each |= wave(each["name"], *members)
    fleet = PlayedFleet(CLUSTERS, rollout | {"waves": [], "maxUnavailable": "100%"})
    for name in CLUSTERS:
        fleet.join(name)
    assert fleet.run(5).ready.reason == "RolloutSucceeded"
    fleet.spec["rollout"] = rollout
    return fleet.edit("v2")


def upgrade(fleet, lost=()):
    """Play until nothing more changes. Returns the batches of agents that were away together."""
    batches = []
    while True:
        began = []
        fleet.on_change = lambda cluster, _, began=began: began.append(cluster)
        for _ in range(4):
            fleet.run(1)
            if began:
                break
        if not began:
            return batches
        batches.append(began[:])
        for name in began:
            fleet.disconnect(name)
        fleet.run(2)
        assert began == batches[-1], "an agent that is away still counts as unavailable"
        for name in set(began) - set(lost):
            fleet.connect(name)


@pytest.mark.slow
def test_two_hundred_agents_go_in_waves_and_a_tenth_of_a_wave_at_a_time(played):
    assert upgrade(played) == [[name] for name in CANARY]
    played.now += 30 * 60
    assert [len(batch) for batch in upgrade(played)] == [2] * 10
    played.now += 60 * 60
    assert upgrade(played) == []
    assert played.ready.reason == "AwaitingApproval"

    assert [len(batch) for batch in upgrade(played.approve("all"))] == [17] * 10 + [7]
    assert played.ready.reason == "RolloutSucceeded"
    assert played.tags == ["v2"] * 200


@pytest.mark.slow
def test_an_agent_that_never_returns_stops_the_rollout(played):
    assert upgrade(played, lost=CANARY[:1]) == [CANARY[:1]]
    played.now += 24 * 3600
    assert upgrade(played) == []
    assert played.status.silent == tuple(CANARY[:1])
