"""A change to an output's object costs a reconciliation only if it changes a field."""

import asyncio

import pytest

from helmspoke_agent.cluster import field_outputs
from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.kind_watches import KindWatches
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.controller import output_follower
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.kube.client import connect
from helmspoke_core.kube.data import decode
from helmspoke_core.report import Findings
from helmspoke_core.service import background
from tests.harness.hub_state import INSTALLED

OUTPUT = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "fields": {"host": "data.host"}}


@pytest.fixture
async def target(fleet):
    async with connect(fleet.east.kubeconfig) as kube:
        cluster = Cluster(kube, Discovery(kube), None, None, None, "helmspoke")
        key = Key(fleet.namespace, "db")
        yield cluster.target(key, key, AgentAccount())
        await cluster.cel.aclose()


async def test_only_a_changed_field_wakes_the_release(fleet, target, monkeypatch):
    readings, woken, read = asyncio.Queue(), asyncio.Event(), field_outputs.read

    async def noted(*arguments):
        readings.put_nowait(data := await read(*arguments))
        return data

    monkeypatch.setattr(field_outputs, "read", noted)
    monkeypatch.setattr(output_follower, "PAUSE_SECONDS", 0)
    watches = KindWatches(target.kube)
    follower = output_follower.OutputFollower(watches, woken.set)
    spec = ReleaseSpec.model_validate({"cluster": "east", "produces": [OUTPUT]})
    fleet.east.config_map("a", {"host": "one"})

    async with background() as start, asyncio.timeout(60):
        start(watches.run())
        found = await follower.complete(Findings(conditions=(INSTALLED,)), target, spec, Secrets())
        assert decode(found.outputs["a"]) == {"host": b"one"}
        for beat in "1234":
            fleet.east.config_map("a", {"host": "one", "heartbeat": beat})
            await readings.get()
        assert not woken.is_set()

        fleet.east.config_map("a", {"host": "two"})

        await woken.wait()
        follower.stop()

        # A field that changes all the time must not have its release reconciled back to back.
        woken.clear()
        monkeypatch.setattr(output_follower, "PAUSE_SECONDS", 3600)
        await follower.complete(Findings(conditions=(INSTALLED,)), target, spec, Secrets())
        fleet.east.config_map("a", {"host": "three"})
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(woken.wait(), 1)
        follower.stop()
