"""One hub leads and one agent is active, whoever else is running."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from helmspoke_core.api.kinds import CONFIG_MAP, LEASE, Key
from helmspoke_core.kube.client import KubeError, connect
from helmspoke_core.kube.lease import Lease
from helmspoke_core.service import background
from tests.faults.lab import exported, footprint
from tests.harness import eventually

LEASE_SECONDS = 60


def leads(lab, service):
    return lab.metric(service, "helmspoke_leader") == 1


def test_a_standby_hub_takes_over_from_one_that_is_killed_or_rolled(lab, fleet):
    web, db = fleet.release("web"), fleet.release("db").ready()
    before = footprint(db)
    web.ready()
    lab.sandbox.add_replica("hub", "standby")  # It returns once the standby is ready.
    try:
        assert not leads(lab, "standby")
        eventually(lambda: "ready to take over" in fleet.logs("standby"))
        with lab.killed("hub"):
            web.patch(values={"by": "standby"}).ready(timeout=60).echoes({"by": "standby"})
        assert not leads(lab, "hub")
        lab.sandbox.stop("standby")
        assert lab.home.get("Lease", "helmspoke-hub")["spec"].get("holderIdentity") != "standby"
    finally:
        lab.sandbox.remove("standby")

    web.patch(values={"by": "hub"}).ready().echoes({"by": "hub"})
    assert footprint(db.reconcile().ready()) == before


def test_a_standby_agent_waits_and_a_cloned_one_is_refused(lab, fleet):
    web = fleet.release("web").ready()
    identity = exported(lab.agent_home("east").get("Secret", "helmspoke-identity"))
    identity["metadata"]["namespace"] = fleet.namespace
    fleet.east.create(identity)
    lab.sandbox.add_replica("agent-east", "clone", [f"--namespace={fleet.namespace}"])
    lab.sandbox.add_replica("agent-east", "spare")
    try:
        eventually(lambda: "another agent of east is connected" in fleet.logs("clone"))
        assert fleet.east.list("Secret", "helmspoke.io/record=assignment") == []
        lab.sandbox.stop("clone", kill=True)
        assert not leads(lab, "spare")

        lab.sandbox.stop("agent-east")
        web.patch(values={"by": "spare"}).ready().echoes({"by": "spare"})
        lab.sandbox.stop("spare")
    finally:
        lab.sandbox.remove("clone", "spare")
        lab.sandbox.start("agent-east")
    lab.wait_connected()
    assert web.statuses() == ["superseded", "deployed"]


class Holder:
    """A process that leads by a Lease. It keeps the client that its work was given."""

    def __init__(self, kube, key, name):
        self.lease = Lease(kube, key, name, LEASE_SECONDS)
        self.started, self.cancelled = asyncio.Event(), asyncio.Event()

    async def run(self):
        await self.lease.lead(self._work, asyncio.Event())

    async def _work(self, kube):
        self.kube = kube
        self.started.set()
        try:
            await asyncio.Future()
        finally:
            self.cancelled.set()


async def test_a_leader_that_wakes_from_a_pause_or_is_deposed_cannot_write(fleet, clock):
    key = Key(fleet.namespace, "lease")
    late = CONFIG_MAP.body(Key(fleet.namespace, "late"))
    async with connect(fleet.hub.kubeconfig) as kube, background() as start, asyncio.timeout(3600):
        start((holder := Holder(kube, key, "one")).run())
        await holder.started.wait()
        clock.jump(LEASE_SECONDS)  # The pause: no task runs, so nothing renews.
        with pytest.raises(KubeError, match="no longer holds"):
            await holder.kube.create(CONFIG_MAP, late)
        holder.started.clear()
        await holder.started.wait()

        holder.cancelled.clear()
        await kube.patch(LEASE, key, {"spec": {"holderIdentity": "two"}})
        await holder.cancelled.wait()
        with pytest.raises(KubeError, match="no longer holds"):
            await holder.kube.create(CONFIG_MAP, late)
    assert fleet.hub.find("ConfigMap", "late") is None


async def test_a_holder_renews_alone_and_beside_a_standby(fleet, clock):
    key = Key(fleet.namespace, "lease")
    async with (
        connect(fleet.hub.kubeconfig) as kube,
        connect(fleet.hub.kubeconfig) as others,
        background() as start,
        asyncio.timeout(3600),
    ):
        holding = asyncio.create_task((holder := Holder(kube, key, "one")).run())
        await asyncio.sleep(5 * LEASE_SECONDS)
        assert holder.lease.leading
        spec = fleet.hub.get("Lease", "lease")["spec"]
        assert spec["renewTime"] > spec["acquireTime"]
        assert datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"]) < timedelta(seconds=16)

        start((standby := Holder(others, key, "two")).run())
        await asyncio.sleep(2 * LEASE_SECONDS)
        assert not standby.started.is_set()
        assert {method for method, _ in others.answers} == {"GET"}

        holding.cancel()  # As a crash would, it leaves the Lease as it is.
        await standby.started.wait()
        lease = fleet.hub.get("Lease", "lease")
    assert lease["spec"]["holderIdentity"] == "two"
    assert lease["spec"]["leaseTransitions"] == 1
    assert "annotations" not in lease["metadata"]


async def test_deleting_the_lease_makes_no_second_leader(fleet, clock):
    key = Key(fleet.namespace, "lease")
    async with (
        connect(fleet.hub.kubeconfig) as kube,
        connect(fleet.hub.kubeconfig) as others,
        background() as start,
        asyncio.timeout(3600),
    ):
        held = {"holderIdentity": "one", "leaseDurationSeconds": 3600}
        await kube.create(LEASE, LEASE.body(key, spec=held))
        start((standby := Holder(others, key, "two")).run())
        await asyncio.sleep(2)

        await kube.delete(LEASE, key)

        await asyncio.sleep(2 * LEASE_SECONDS)
        assert others.answers["GET", 404] > 1
        assert not standby.started.is_set()
