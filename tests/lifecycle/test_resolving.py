"""Resolving and rendering an assignment has no side effect, on a real cluster with real Helm.

The agent's controller runs in this process, so that the tests can see its polls and watches.
"""

import asyncio
import json
from dataclasses import replace

import pytest

from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.kind_watches import Subject
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.cluster.watches import RECORDS, Watched
from helmspoke_agent.controller.accept import apply_order
from helmspoke_agent.controller.controller import ReleaseController
from helmspoke_agent.controller.resolution import resolve_assignment
from helmspoke_agent.helm.program import Helm
from helmspoke_agent.lifecycle.render import render
from helmspoke_agent.ownership.inventory import objects_of
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_agent.settings import AgentSettings
from helmspoke_agent.sources.store import Sources
from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.assignment import Assign, Stamp
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import connect
from helmspoke_helm.storage.drivers import Drivers
from tests.harness import ECHO, chart_files, eventually, hook
from tests.harness.gate import until

PASSWORD = "correct-horse-battery"
LOOKUP = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-found"}
data:
  running: {{ (lookup "v1" "ConfigMap" .Release.Namespace "running").data.chart | quote }}
"""


class Agent:
    """A controller on east with no hub. It has one release, `running`."""

    def __init__(self, fleet, kube, controller):
        self.fleet, self.kube, self.controller = fleet, kube, controller
        self.services = controller.services
        self.reports = []
        controller.send_reports_to(self.reports.append)

    def order(self, name, chart=None, generation=1, account="", **spec):
        """What a hub would send for this release."""
        chart, namespace = chart or self.fleet.echo, self.fleet.namespace
        source_spec = self.fleet.hub.get(chart.source.kind, chart.source.name)["spec"]
        desired = {
            "spec": {"cluster": "east", "interval": "1h", **chart.spec(), **spec},
            "sources": [{**chart.source.ref, "namespace": namespace, "spec": source_spec}],
            "inputs": {},
        }
        stamp = Stamp(f"desired-{generation}", "controls", "uid", generation)
        documents = (json.dumps(part).encode() for part in (desired, {"serviceAccount": account}))
        return Assign(Key(namespace, name), stamp, *documents)

    async def assign(self, order, reason):
        """Give the controller an order, and return its `Ready` condition once it has `reason`."""
        self.controller.accept(order)

        def reported():
            last = self.reports[-1] if self.reports else None
            done = last and (last.key, last.stamp) == (order.key, order.stamp)
            return done and last.findings.ready.reason == reason and not len(self.controller.queue)

        await asyncio.to_thread(eventually, reported, explain=lambda: str(self.reports[-1:]))
        return self.reports[-1].findings.ready

    def resolve(self, order, secrets):
        assignment, refusal = apply_order(None, order)
        assert refusal is None
        return resolve_assignment(assignment, self.services.cluster, self.services.sources, secrets)

    @property
    def watched(self):
        subscriptions = self.services.kind_watches._subscriptions
        listeners = self.services.watches._listeners
        return {release: subscriptions[each].subjects for release, each in listeners.items()}

    def state(self):
        """Everything that resolving and rendering must leave as it is."""
        kinds = ("ConfigMap", "Secret", "Pod", "Deployment")
        return {
            "objects": {
                (kind, body["metadata"]["name"]): body["metadata"]["resourceVersion"]
                for kind in kinds
                for body in self.fleet.east.list(kind)
            },
            "writes": {answer: n for answer, n in self.kube.answers.items() if answer[0] != "GET"},
            "polls": {
                str(poll): (dict(poll.intervals), poll.newest) for poll in self.services.poller
            },
            "watched": self.watched,
            "assignments": self.controller.stamps(),
            "reports": list(self.reports),
        }


@pytest.fixture
async def agent(fleet, tmp_path):
    helm = Helm(tmp_path / "helm", fleet.east.kubeconfig, "secret", busy=2, waiting=2)
    settings = AgentSettings(namespace=fleet.namespace)
    drivers = Drivers("secret", helm.create_sql_tables, settings.helm_limits.max_record_size)
    async with (
        connect(fleet.east.kubeconfig) as kube,
        Sources(tmp_path / "sources") as sources,
    ):
        cluster = Cluster(kube, Discovery(kube), helm, drivers, settings, "in-process")
        controller = ReleaseController(cluster, sources, kube)
        services = controller.services
        queues = (controller.queue, services.poller.queue, services.health.queue)
        tasks = [asyncio.create_task(queue.run()) for queue in queues]
        try:
            started = Agent(fleet, kube, controller)
            await started.assign(started.order("running"), Reason.INSTALL_SUCCEEDED)
            yield started
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def edit_source(fleet, chart, **spec):
    fleet.hub.patch(chart.source.kind, chart.source.name, {"spec": spec})


def target_values(kind, name):
    return {"kind": kind, "name": name, "location": "Target"}


@pytest.mark.concurrent
async def test_an_unassigned_release_is_resolved_and_rendered_and_nothing_changes(fleet, agent):
    templates = ECHO | {"hook.yaml": hook("pre-install"), "lookup.yaml": LOOKUP}
    chart = fleet.chart(chart_files(templates))
    commit = chart.publish(chart_files(templates, version="2.0.0"))
    fleet.east.secret("login", {"values.yaml": f"password: {PASSWORD}"})
    order = agent.order(
        "unassigned",
        chart,
        values={"workload": "ready"},
        valuesFrom=[target_values("Secret", "login")],
        produces=[{"kind": "ConfigMap", "name": "result"}],
        commonMetadata={"labels": {"team": "shop"}},
    )
    before, secrets = agent.state(), Secrets()

    async with agent.resolve(order, secrets) as resolved:
        record = await render(resolved.target, resolved.spec, resolved.inputs)

    assert agent.state() == before
    assert before["polls"] and before["watched"] and before["writes"]  # Those of `running`.
    objects = {(ref.kind, ref.name): body for ref, body in (await objects_of(record)).items()}
    echoed = objects["ConfigMap", "unassigned"]["data"]
    assert json.loads(echoed["values"]) == {"password": PASSWORD, "workload": "ready"}
    assert echoed["chart"] == "echo-2.0.0"
    assert objects["ConfigMap", "unassigned-found"]["data"] == {"running": "echo-1.0.0"}
    assert objects["Deployment", "unassigned"]["metadata"]["labels"]["team"] == "shop"
    assert [each["name"] for each in record.hooks] == ["unassigned-hook"]

    [(source, _)] = resolved.to_poll
    assert source.source.name == chart.source.name
    assert commit in resolved.revisions[source.selector]
    assert set(resolved.to_watch) == {
        Watched(RECORDS, Key(fleet.namespace, "unassigned")),
        Watched("Secret", Key(fleet.namespace, "login")),
        Watched("ConfigMap", Key(fleet.namespace, "result"), is_output=True),
    }

    # Only the caller's redactor has learnt the password. That of `running` lets the word pass.
    assert PASSWORD not in secrets.redact(f"it is {PASSWORD}")
    failing = agent.order("running", generation=2, values={"broken": PASSWORD})
    assert PASSWORD in (await agent.assign(failing, Reason.UPGRADE_FAILED)).message


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("values", "outcome"),
    [({"colour": "blue"}, "blue"), ({"broken": "no such colour"}, "no such colour")],
    ids=["renders", "fails"],
)
async def test_another_spec_for_an_assigned_release_is_rendered_and_nothing_changes(
    agent, values, outcome
):
    order = agent.order("running", generation=2, values=values)
    before = agent.state()

    async with agent.resolve(order, Secrets()) as resolved:
        result = await render(resolved.target, resolved.spec, resolved.inputs)

    assert outcome in (result.text if "broken" in values else result.manifest)
    assert agent.state() == before


@pytest.mark.concurrent
async def test_a_resolution_that_fails_subscribes_only_if_the_release_is_assigned(fleet, agent):
    chart = fleet.chart()
    order = agent.order("web", chart, valuesFrom=[target_values("ConfigMap", "missing")])
    before = agent.state()

    with pytest.raises(Fault, match="missing does not exist"):
        async with agent.resolve(order, Secrets()):
            pass
    with pytest.raises(Fault, match="has no account"):
        async with agent.resolve(agent.order("web", chart, account="no-access"), Secrets()):
            pass
    assert agent.state() == before

    await agent.assign(order, Reason.VALUES_ERROR)

    assert Subject(CONFIG_MAP, fleet.namespace, "missing") in agent.watched[order.key]
    polled = [str(poll) for poll in agent.services.poller if poll.intervals.get(order.key)]
    assert polled == [f"GitRepository {fleet.namespace}/{chart.source.name}"]


@pytest.mark.concurrent
async def test_a_poll_request_is_answered_with_no_request_to_the_cluster(fleet, agent):
    chart = fleet.chart(chart_files(ECHO))
    edit_source(fleet, chart, interval="1h")
    order = agent.order("polled", chart)
    await agent.assign(order, Reason.INSTALL_SUCCEEDED)

    async def answer(order):
        agent.controller.accept(order)
        await until(lambda: agent.reports[-1].findings.looked == order.look)
        return agent.reports[-1].findings

    requests, turns = agent.kube.answers.copy(), agent.controller.queue.turns
    assert not (await answer(replace(order, look=1))).awaiting_admission
    commit = chart.publish(chart_files(ECHO, version="2.0.0"))
    [(selector, newest)] = (await answer(replace(order, look=2))).awaiting_admission.items()

    assert commit in newest
    assert (agent.kube.answers, agent.controller.queue.turns) == (requests, turns)
    await agent.assign(
        replace(order, look=3, admitted={selector: newest}), Reason.UPGRADE_SUCCEEDED
    )
    assert agent.reports[-1].findings.looked == 3


@pytest.mark.concurrent
async def test_a_resumed_source_is_polled_before_the_release_is_ready_again(fleet, agent):
    """The hub may still count an answer that was given while the source was suspended."""
    chart = fleet.chart(chart_files(ECHO))
    edit_source(fleet, chart, interval="1h", suspend=True)
    await agent.assign(agent.order("resumed", chart), Reason.INSTALL_SUCCEEDED)
    chart.publish(chart_files(ECHO, version="2.0.0"))
    edit_source(fleet, chart, suspend=False)

    order = agent.order("resumed", chart)
    order = replace(order, stamp=order.stamp._replace(desired="resumed"))
    await agent.assign(order, Reason.INSTALL_SUCCEEDED)

    assert all(r.findings.awaiting_admission for r in agent.reports if r.stamp == order.stamp)
