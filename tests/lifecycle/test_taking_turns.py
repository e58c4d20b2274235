"""A release with thousands of objects doesn't hold up the requests of other releases."""

import asyncio
import dataclasses
import json
from types import SimpleNamespace

import pytest

from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.lifecycle.drift import check_drift
from helmspoke_agent.ownership.inventory import live_metadata
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_agent.settings import AgentSettings
from helmspoke_core.accounts import AgentAccount, ServiceAccount
from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.assignment import Controls
from helmspoke_core.kube.client import connect
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.record import Record
from tests.harness.tenancy import grant

OBJECTS = 400


def drift_check(target):
    bodies = (CONFIG_MAP.body(Key("", f"map-{n}")) for n in range(OBJECTS))
    manifest = "\n---\n".join(map(json.dumps, bodies))
    record = Record(
        {"name": "big", "namespace": target.release.namespace, "manifest": manifest}, {}
    )
    spec = ReleaseSpec.model_validate({"cluster": "east", "driftDetection": {"mode": "warn"}})
    context = SimpleNamespace(target=target, spec=spec, controls=Controls(), secrets=Secrets())
    return check_drift(context, record)


def reading_all(target, api_version="v1"):
    refs = (ObjectRef(api_version, "ConfigMap", target.release.namespace, "a"),) * OBJECTS
    return asyncio.gather(*(live_metadata(target, ref) for ref in refs))


def cluster_on(kube):
    """A cluster that can make requests, and has nothing that runs Helm."""
    fields = (f for f in dataclasses.fields(Cluster) if f.default_factory is dataclasses.MISSING)
    parts = {"_kube": kube, "discovery": Discovery(kube), "settings": AgentSettings()}
    return Cluster(**dict.fromkeys(field.name for field in fields) | parts)


@pytest.mark.parametrize("work", [drift_check, reading_all])
@pytest.mark.parametrize("is_tenant", [True, False])
async def test_a_request_is_behind_only_a_few_of_another_release(fleet, work, is_tenant):
    grant(fleet, "tenant")
    account = ServiceAccount(fleet.namespace, "tenant") if is_tenant else AgentAccount()
    async with connect(fleet.east.kubeconfig) as kube:
        cluster = cluster_on(kube)
        keys = (Key(fleet.namespace, name) for name in ("big", "small"))
        big, small = (cluster.target(key, key, account) for key in keys)
        working = asyncio.ensure_future(work(big))
        while kube.answers.total() < 10:
            await asyncio.sleep(0)

        await small.kube.get(CONFIG_MAP, small.release)

        assert kube.answers.total() < OBJECTS // 2
        await working
        assert kube.answers.total() > OBJECTS


async def test_objects_of_a_kind_that_is_not_served_share_their_discovery_requests(fleet):
    async with connect(fleet.east.kubeconfig) as kube:
        key = Key(fleet.namespace, "big")
        target = cluster_on(kube).target(key, key, AgentAccount())

        assert not any(await reading_all(target, "gone.example.com/v1"))

        assert kube.answers.total() <= 2
