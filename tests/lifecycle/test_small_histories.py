"""A small history is read with one request, and the result is that of the longer way."""

import os

import pytest

from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.lifecycle.actions.deploy import history_with
from helmspoke_agent.lifecycle.observe import read_together
from helmspoke_agent.ownership.record import OwnerRecord, write_owner
from helmspoke_agent.ownership.revision_labels import labels_flag
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault
from helmspoke_core.kube.client import KubeError, connect
from helmspoke_helm.storage.drivers import Drivers
from helmspoke_helm.storage.objects import ObjectStorage
from helmspoke_helm.storage.record import Place, Record

pytestmark = pytest.mark.concurrent


@pytest.fixture
async def target(fleet):
    async with connect(fleet.east.kubeconfig) as kube:
        cluster = Cluster(kube, Discovery(kube), None, Drivers("secret", None, 2**22), None, "ours")
        key = Key(fleet.namespace, "web")
        yield cluster.target(key, key, AgentAccount())


@pytest.fixture
async def owner(target):
    new = OwnerRecord(hub_key=target.hub_key, installation="ours", place=target.history_place)
    return await write_owner(target, new, new)


async def store(target, owner, revision, status, place=None, **fields):
    flag = labels_flag(owner, revision, "inputs", reads_secrets=False).removeprefix("--labels=")
    labels = dict(label.split("=") for label in flag.split(","))
    namespace = target.release.namespace
    body = {"name": "web", "namespace": namespace, "version": revision, "info": {"status": status}}
    await target.storage(place).put(namespace, Record(body | fields, labels))


def contents(history):
    return list(history), history.unread, history.resource_version


@pytest.mark.parametrize("driver", ["secret", "configmap"])
async def test_one_request_reads_a_small_history(target, owner, driver):
    place = Place(driver, target.release.namespace)
    for revision in range(1, 7):
        await store(target, owner, revision, "deployed" if revision == 6 else "superseded", place)
    usual, before = await target.history(place), target.kube.answers.total()

    at_once = await target.history(place, small=True)

    assert target.kube.answers.total() == before + 1
    assert contents(at_once) == contents(usual) and at_once.is_small


async def test_a_history_that_has_grown_is_still_read_whole(target, owner):
    for revision in (1, 2):
        await store(target, owner, revision, "failed", manifest=os.urandom(400_000).hex())

    assert await target.storage().listing(*target.release) is None
    history = await target.history(small=True)

    assert [record.revision for record in history] == [2, 1] and not history.is_small


async def test_a_cache_that_lacks_helms_last_write_is_not_believed(target, owner, monkeypatch):
    await store(target, owner, 1, "deployed")
    stale = [await target.storage().listing(*target.release)]
    await store(target, owner, 2, "pending-upgrade")
    stale.append(await target.storage().listing(*target.release))
    await store(target, owner, 1, "superseded")
    await store(target, owner, 2, "deployed")
    current = contents(await target.history())
    assert contents(await history_with(target, owner, 2)) == current

    async def from_cache(*_):
        if not stale:
            raise KubeError(504, "Too large resource version")
        return stale.pop()

    monkeypatch.setattr(ObjectStorage, "listing", from_cache)
    for _ in range(3):
        assert contents(await history_with(target, owner, 2)) == current
    assert not stale


async def test_a_history_counts_only_if_the_owner_record_points_to_it(target, owner):
    await store(target, owner, 1, "deployed", manifest=["damaged"])
    with pytest.raises(Fault, match="damaged"):
        await read_together(target)

    stored = owner
    for other in ({"installation": "theirs"}, {"place": Place("configmap", "elsewhere")}):
        stored = await write_owner(target, stored, owner.copy_with(**other))
        assert await read_together(target) == (stored, None)
